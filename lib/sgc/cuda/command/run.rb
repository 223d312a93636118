# frozen_string_literal: true

require "securerandom"
require "socket"

module SGC
  module Internal
    module Command
      # `sgc-cuda run`: some ranks on this machine, which end together.
      class Run
        LOOPBACK = "127.0.0.1"
        # The seconds that a rank gets to end by itself.
        GRACE = 5

        def initialize(command, size)
          @command = command
          @size = size
          @ranks = {}
        end

        # Returns 0, or the exit status of the first rank that failed.
        def run
          job = variables
          @size.times { |rank| Thread.handle_interrupt(Object => :never) { start(rank, job) } }
          until @ranks.empty?
            pid, status = Process.wait2
            rank = @ranks.delete(pid)
            return failure(rank, status) if rank && !status.success?
          end
          0
        ensure
          stop
        end

        private

        def variables
          { "WORLD_SIZE" => @size.to_s, "LOCAL_WORLD_SIZE" => @size.to_s, "MASTER_ADDR" => LOOPBACK,
            "MASTER_PORT" => TCPServer.open(LOOPBACK, 0) { _1.addr[1] }.to_s, "TORCHELASTIC_RUN_ID" => nil,
            "SGC_CUDA_JOB_TOKEN" => ENV.fetch("SGC_CUDA_JOB_TOKEN") { SecureRandom.hex } }
        end

        def start(rank, job)
          own = { "RANK" => rank.to_s, "LOCAL_RANK" => rank.to_s }
          @ranks[Process.spawn(job.merge(own), *@command, in: rank.zero? ? :in : File::NULL)] = rank
        end

        def failure(rank, status)
          signal = status.termsig && Signal.signame(status.termsig)
          ending = signal ? "was ended by SIG#{signal}" : "exited with #{status.exitstatus}"
          $stderr.write("sgc-cuda: rank #{rank} #{ending}#{", so the others are ended too" if @ranks.any?}\n")
          status.exitstatus || (128 + status.termsig)
        end

        def stop
          deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + GRACE
          @ranks.each_key { Process.kill("TERM", _1) }
          until @ranks.empty? || Process.clock_gettime(Process::CLOCK_MONOTONIC) > deadline
            sleep 0.01 unless @ranks.delete(Process.wait(-1, Process::WNOHANG))
          end
        ensure
          @ranks.each_key { Process.kill("KILL", _1) && Process.wait(_1) }
        end
      end
    end
  end
end
