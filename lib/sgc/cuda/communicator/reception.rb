# frozen_string_literal: true

module SGC
  module Internal
    module Ranks
      # Rank 0's side of the {Rendezvous}. No connection can hold up or spoil the others.
      class Reception
        GREETING_BYTES = 56
        MOST_STRANGERS = 64

        def initialize(rendezvous, place)
          @rendezvous = rendezvous
          @place = place
          @greetings = {}
          @joined = {}
        end

        def hand_out(id)
          server = listen
          serve(server) until missing.empty?
          # First, so that a rank which joins again at once cannot reach this listener.
          server.close
          @joined.each_value { answer(_1, "+#{id}") }
          id
        ensure
          [server, *@greetings.keys, *@joined.values].compact.each(&:close)
        end

        private

        def listen
          TCPServer.new(@place.host, @place.port)
        rescue SystemCallError, SocketError => e
          @rendezvous.fail_with("it cannot listen at #{@place.address}: #{e.message}")
        end

        def missing = (1...@place.size).reject { @joined.key?(_1) }

        def serve(server)
          give_up if @rendezvous.time_left.zero?
          ready, = IO.select([*@joined.values, *@greetings.keys, server], nil, nil, @rendezvous.time_left)
          ready&.each do |socket|
            next admit(server) if socket == server

            # A rank that has greeted says no more, so it has gone, and may come again.
            @greetings.key?(socket) ? hear(socket) : @joined.delete(@joined.key(socket)).close
          end
        end

        def give_up
          cause = "the ranks #{Internal.list(missing, 8)} did not come within #{@rendezvous.timeout} s"
          @joined.each_value { answer(_1, "-#{cause}") }
          @rendezvous.fail_with(cause)
        end

        def admit(server)
          socket = server.accept_nonblock(exception: false)
          return if socket == :wait_readable

          @greetings.shift.first.close if @greetings.size >= @place.size + MOST_STRANGERS
          @greetings[socket] = String.new
        rescue Errno::ECONNABORTED
          nil
        end

        def hear(socket)
          greeting = @greetings[socket]
          more = socket.read_nonblock(GREETING_BYTES - greeting.size, exception: false) or raise Errno::ECONNRESET
          greeting << more unless more == :wait_readable
          judge(socket, *@greetings.delete(socket).unpack(Rendezvous::GREETING)) if greeting.size == GREETING_BYTES
        rescue SystemCallError
          @greetings.delete(socket)
          socket.close
        end

        def judge(socket, magic, rank, size, digest)
          objection = magic == Rendezvous::MAGIC ? objection_to(rank, size, digest) : "this is a rendezvous of sgc-cuda"
          objection ? answer(socket, "-#{objection}") : @joined[rank] = socket
        end

        def objection_to(rank, size, digest)
          return "SGC_CUDA_JOB_TOKEN differs, so it belongs to another job" unless digest == @rendezvous.digest
          return "the job has #{@place.size} ranks, not #{size}" unless size == @place.size
          return "the job has no rank #{rank}" if rank >= size

          "rank #{rank} has already joined" if rank.zero? || @joined.key?(rank)
        end

        def answer(socket, text)
          socket.write(Rendezvous::MAGIC + text)
        rescue SystemCallError
          # The rank has gone, which NCCL's own meeting then finds.
          nil
        ensure
          socket.close
        end
      end
    end
  end
end
