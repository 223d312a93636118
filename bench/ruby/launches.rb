# frozen_string_literal: true

require "timeout"
require_relative "group"

module Cases
  # Launches, and waiting for them.
  class Launches < Group
    THREAD_KERNEL_NS = 30_000_000
    # Long enough that a Timeout which misses its target still finds the kernel running.
    TIMEOUT_KERNEL_NS = 200_000_000
    DEADLINE = 0.02

    # The C++ side builds its argument list once too.
    def launch_kernel
      with_saxpy do |saxpy, x, y, stream|
        arguments = [2.0, x, y, 256]
        clock { |left| saxpy.launch_kernel(1, 1, 1, 256, 1, 1, 0, stream, arguments) while (left -= 1) >= 0 }
      end
    end

    # No launch has the memory of the one before, so each is checked in full.
    def launch_other_arrays
      with_saxpy do |saxpy, x, y, stream|
        lists = [[2.0, x, y, 256], [2.0, x[0..], y[0..], 256]]
        clock { |left| saxpy.launch_kernel(1, 1, 1, 256, 1, 1, 0, stream, lists[left & 1]) while (left -= 1) >= 0 }
      end
    end

    def launch_new_list
      with_saxpy do |saxpy, x, y, stream|
        clock { |left| saxpy.launch_kernel(1, 1, 1, 256, 1, 1, 0, stream, [2.0, x, y, 256]) while (left -= 1) >= 0 }
      end
    end

    def call_grid
      with_saxpy do |saxpy, x, y, stream|
        clock { |left| saxpy.call(2.0, x, y, 256, grid: 1, block: 256, stream:) while (left -= 1) >= 0 }
      end
    end

    def call_threads
      with_saxpy do |saxpy, x, y, stream|
        clock { |left| saxpy.call(2.0, x, y, 256, threads: 256, stream:) while (left -= 1) >= 0 }
      end
    end

    def launch_sync = with_saxpy { |saxpy, x, y, stream| launch_and_wait(saxpy, x, y, stream, stream) }

    def launch_context_sync = with_saxpy { |saxpy, x, y, stream| launch_and_wait(saxpy, x, y, stream, CUContext) }

    def graph
      with_saxpy(count * size) do |saxpy, x, y, stream|
        graph = kept(:graph) { CUGraph.capture { size.times { saxpy.call(2.0, x, y, 256, grid: 1, block: 256) } } }
        clock do |left|
          while (left -= 1) >= 0
            graph.launch(stream:)
            stream.synchronize
          end
        end
      end
    end

    def threads
      spin = kernels.function("spin")
      owners = kept(:stream_contexts) { Array.new(size) { CUStreamContext.create } }
      clock do |left|
        left.times { owners.map { |owner| Thread.new { spin_in(owner, spin) } }.each(&:join) }
      end
    end

    def timeout
      @total = Array.new(count) { while_busy { lateness } }.sum
      stream.synchronize
    end

    private

    def kernels = @kernels ||= CUModule.compile_file(File.expand_path("../kernels.cu", __dir__))

    def with_saxpy(launches = count)
      x, y = @vectors ||= stream.with { Array.new(2) { CUDeviceArray.fill(:float, 256, 1) } }
      stream.with { y.fill(1) }
      yield kernels.function("saxpy"), x, y, stream
      expect_computed(stream.with { y.last }, 1 + (2 * launches))
    end

    def launch_and_wait(saxpy, x, y, stream, awaited)
      arguments = [2.0, x, y, 256]
      clock do |left|
        while (left -= 1) >= 0
          saxpy.launch_kernel(1, 1, 1, 256, 1, 1, 0, stream, arguments)
          awaited.synchronize
        end
      end
    end

    def spin_in(owner, spin)
      owner.with { spin.call(THREAD_KERNEL_NS, grid: 1, block: 1) }
      owner.synchronize
    end

    def while_busy(&)
      return CUSimulator.hold(stream, &) if SGC::CU.simulated?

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
