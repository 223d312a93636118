# frozen_string_literal: true

require "timeout"
require_relative "group"

module Cases
  # What Ruby can do while a long kernel runs.
  class LongKernels < Group
    THREAD_KERNEL_NS = 30_000_000
    # Long enough that a Timeout which misses its target still finds the kernel running.
    TIMEOUT_KERNEL_NS = 200_000_000
    DEADLINE = 0.02

    def threads
      spin = kernels.function("spin")
      owners = kept(:stream_contexts) { Array.new(size) { CUStreamContext.create } }
      clock do |left|
        left.times { owners.map { |owner| Thread.new { spin_in(owner, spin) } }.each(&:join) }
      end
    end

    def wait
      spin = kernels.function("spin")
      clock { |left| left.times { spin.call(size, grid: 1, block: 1, stream:) && stream.synchronize } }
    end

    def wait_beside_thread
      idle = Thread.new { sleep }
      Thread.pass until idle.stop?
      wait
    ensure
      idle.kill.join
    end

    def timeout
      @total = Array.new(count) { while_busy { lateness } }.sum
      stream.synchronize
    end

    private

    def spin_in(owner, spin)
      owner.with { spin.call(THREAD_KERNEL_NS, grid: 1, block: 1) }
      owner.synchronize
    end

    def while_busy
      kernels.function("spin").call(TIMEOUT_KERNEL_NS, grid: 1, block: 1, stream:)
      yield
    end

    def lateness
      started = now
      Timeout.timeout(DEADLINE) { stream.synchronize }
      raise "the wait ended before the Timeout"
    rescue Timeout::Error
      now - started - DEADLINE
    end
  end
end
