# frozen_string_literal: true

require_relative "group"

module Cases
  # Calls that leave the device idle.
  class Calls < Group
    def current = clock { |left| CUContext.current while (left -= 1) >= 0 }

    def limit = clock { |left| CUContext.limit(:STACK_SIZE) while (left -= 1) >= 0 }

    def push_pop
      context = CUContext.current
      clock do |left|
        while (left -= 1) >= 0
          context.push_current
          CUContext.pop_current
        end
      end
    end

    def current_objects = count_objects { current }

    def limit_objects = count_objects { limit }

    def push_pop_objects = count_objects { push_pop }

    def buffer_get
      buffer = floats
      clock { |left| buffer[left] while (left -= 1) >= 0 }
    end

    def buffer_set
      buffer = floats
      clock { |left| buffer[left] = 1.5 while (left -= 1) >= 0 }
      expect(buffer[0], 1.5)
    end

    def workspace_hit
      workspace = kept(:stream_context) { CUStreamContext.create }.workspace
      bytes = workspace.fetch(:scratch, size).nbytes
      clock { |left| workspace.fetch(:scratch, bytes) while (left -= 1) >= 0 }
    end

    def load_ptx
      ptx = kept(:ptx) { ".version 8.0\n.target sm_50\n.address_size 64\n#{Array.new(size) { kernel_text(_1) }.join}" }
      loaded = []
      clock { |left| loaded << CUModule.load_data(ptx) while (left -= 1) >= 0 }
      expect(loaded.last.function_names.size, size)
      loaded.each(&:unload)
    end

    private

    def floats = kept([:floats, count]) { Buffer.from(:float, Array.new(count) { rand + 2 }) }

    # The objects of an empty loop are the harness's own.
    def count_objects(&)
      repeats = count
      idle, busy = [0, repeats].map do |times|
        @count = times
        objects_allocated(&)
      end
      @total = busy - idle
    end

    def objects_allocated
      before = GC.stat(:total_allocated_objects)
      yield
      GC.stat(:total_allocated_objects) - before
    end

    def kernel_text(index)
      <<~PTX
        .visible .entry add#{index}(.param .u64 out, .param .f32 step) {
          .reg .f32 %sum, %step; .reg .b64 %out;
          ld.param.u64 %out, [out];
          ld.param.f32 %step, [step];
          ld.f32 %sum, [%out];
          #{"add.f32 %sum, %sum, %step;\n" * 20}
          st.f32 [%out], %sum;
          ret;
        }
      PTX
    end
  end
end
