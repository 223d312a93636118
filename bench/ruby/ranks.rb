# frozen_string_literal: true

require "rbconfig"
require_relative "group"

module Cases
  # An all-reduce with another process, over loopback, as if that were on another machine. Run as a program, this file
  # is that process. python/with_nccl.py has the same.
  class Ranks < Group
    def all_reduce
      peer.puts "#{count} #{size}"
      peer.flush
      reduce
    end

    def serve(id)
      @world = join(id, 1)
      $stdin.each_line { |line| run(:reduce, *line.split.map(&:to_i)) }
    end

    # The untimed first call brings the two ranks into step.
    def reduce
      input, output = kept(:arrays) { Array.new(2) { CUDeviceArray.fill(:float, size / 4, 1.5) } }
      stream.with do
        @world.all_reduce(input, into: output)
        clock { |left| left.times { @world.all_reduce(input, into: output) } && stream.synchronize }
      end
      expect(output.last, 3)
    end

    private

    def peer
      @peer ||= begin
        ENV.update("NCCL_SOCKET_IFNAME" => "lo", "NCCL_IB_DISABLE" => "1", "NCCL_HOSTID" => "rank0")
        id = CUCommunicator.unique_id
        command = [RbConfig.ruby, "-I", File.expand_path("../../lib", __dir__), __FILE__, id.unpack1("H*")]
        IO.popen({ "NCCL_HOSTID" => "rank1" }, command, "w").tap { @world = join(id, 0) }
      end
    end

    def join(id, rank) = CUDevice.get(0).select && CUCommunicator.create(id, rank:, size: 2, timeout: 30)
  end
end

Cases::Ranks.new.serve([ARGV.first].pack("H*")) if $PROGRAM_NAME == __FILE__
