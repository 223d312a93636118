# frozen_string_literal: true

require_relative "group"

module Cases
  # Launches, and waiting for them.
  class Launches < Group
    Saxpy = CUStruct.define(:Saxpy, a: :float, x: :pointer, y: :pointer, n: :int)
    OF_A_STRUCT = <<~CUDA
      struct Saxpy { float a; const float* x; float* y; int n; };
      __global__ void saxpy(Saxpy s) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < s.n) s.y[i] += s.a * s.x[i];
      }
    CUDA

    # The C++ side builds its argument list once too.
    def launch_kernel
      with_saxpy do |saxpy, x, y, stream|
        arguments = [2.0, x, y, 256]
        clock { |left| saxpy.launch_kernel(1, 1, 1, 256, 1, 1, 0, stream, arguments) while (left -= 1) >= 0 }
      end
    end

    def call_grid
      with_saxpy do |saxpy, x, y, stream|
        clock { |left| saxpy.call(2.0, x, y, 256, grid: 1, block: 256, stream:) while (left -= 1) >= 0 }
      end
    end

    def call_after_profile = kept(:profile) { SGC::CU.profile { call_grid } } && call_grid

    def profile_overhead
      call_grid
      outside = @total
      recorded = SGC::CU.profile { call_grid }.totals.max_by(&:calls)
      expect(recorded.calls, count)
      @total -= outside
    end

    def call_threads
      with_saxpy do |saxpy, x, y, stream|
        clock { |left| saxpy.call(2.0, x, y, 256, threads: 256, stream:) while (left -= 1) >= 0 }
      end
    end

    def call_scalar
      factor = CUScalar.new(:float, 2)
      with_saxpy do |saxpy, x, y, stream|
        clock { |left| saxpy.call(factor, x, y, 256, grid: 1, block: 256, stream:) while (left -= 1) >= 0 }
      end
    end

    def call_struct
      with_saxpy do |_, x, y, stream|
        saxpy = of_a_struct
        value = Saxpy.new(a: 2.0, x:, y:, n: 256)
        clock { |left| saxpy.call(value, grid: 1, block: 256, stream:) while (left -= 1) >= 0 }
      end
    end

    def call_hash
      with_saxpy do |_, x, y, stream|
        saxpy = of_a_struct
        clock { |left| saxpy.call({ a: 2.0, x:, y:, n: 256 }, grid: 1, block: 256, stream:) while (left -= 1) >= 0 }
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

    private

    def of_a_struct = @of_a_struct ||= CUModule.compile(OF_A_STRUCT, structs: Saxpy).function("saxpy")

    def with_saxpy(launches = count)
      x, y = @vectors ||= stream.with { Array.new(2) { CUDeviceArray.fill(:float, 256, 1) } }
      stream.with { y.fill(1) }
      yield kernels.function("saxpy"), x, y, stream
      expect(stream.with { y.last }, 1 + (2 * launches))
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
  end
end
