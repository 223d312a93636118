# frozen_string_literal: true

require "digest"
require "io/wait"
require "socket"
require_relative "reception"

module SGC
  module Internal
    module Ranks
      # Brings NCCL's id from rank 0 to the others.
      #
      # Each sends a greeting: the magic, its rank and size, and a digest of the job's token. Rank 0 answers with the
      # magic, then "+" and the id or "-" and a reason, and closes.
      class Rendezvous
        MAGIC = "sgc-cuda ranks 1"
        GREETING = "a16NNa32"
        ID_BYTES = 128
        LONGEST_ANSWER = 1024
        RETRY = 0.05
        # What `IO.select` takes, and more than any job lasts.
        LONGEST_WAIT = 1e8

        # The block makes the id.
        def self.share(place, timeout)
          return yield if place.size == 1

          rendezvous = new(place, timeout)
          place.rank.zero? ? Reception.new(rendezvous, place).hand_out(yield) : rendezvous.ask
        end

        attr_reader :timeout

        def initialize(place, timeout)
          @place = place
          @timeout = timeout
          @deadline = now + timeout
        end

        def time_left = (@deadline - now).clamp(0, LONGEST_WAIT)

        def digest = Digest::SHA256.digest(@place.token)

        def ask
          socket = connect
          socket.write([MAGIC, @place.rank, @place.size, digest].pack(GREETING))
          understand(read_answer(socket))
        rescue SystemCallError => e
          fail_with("the connection to rank 0 at #{@place.address} broke: #{e.message}")
        ensure
          socket&.close
        end

        def fail_with(cause)
          raise CU::CUCommunicationError, "rank #{@place.rank} could not join: #{cause}", cause: nil
        end

        private

        def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

        # Rank 0 may start later, and its name may not resolve until then.
        def connect
          unless_looped(Socket.tcp(@place.host, @place.port, connect_timeout: [time_left, RETRY].max))
        rescue SystemCallError, SocketError, IOError => e
          fail_with("rank 0 did not listen at #{@place.address} within #{timeout} s (#{e.message})") if time_left.zero?
          sleep [RETRY, time_left].min
          retry
        end

        # TCP lets a socket connect to itself, if it happens to get the port that nobody listens on yet.
        def unless_looped(socket)
          return socket unless socket.local_address.to_s == socket.remote_address.to_s

          socket.close
          raise Errno::ECONNREFUSED
        end

        def read_answer(socket)
          answer = String.new
          while answer.size < LONGEST_ANSWER && (more = socket.read_nonblock(LONGEST_ANSWER, exception: false))
            next answer << more unless more == :wait_readable

            socket.wait_readable(time_left) or fail_with("not all of the #{@place.size} ranks came within #{timeout} s")
          end
          answer
        end

        def understand(answer)
          magic, verdict, rest = answer.unpack("a16aa*")
          return rest if [magic, verdict, rest.size] == [MAGIC, "+", ID_BYTES]

          fail_with("rank 0 says that #{rest.gsub(/[^ -~]/n, "?")}") if [magic, verdict] == [MAGIC, "-"]
          fail_with(answer.empty? ? "rank 0 has gone" : "what listens at #{@place.address} is no rank 0 of sgc-cuda")
        end
      end
    end
  end
end
