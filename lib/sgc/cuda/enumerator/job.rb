# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # One call on an enumerator: its launches, and the memory that it needs on the way.
      class Job
        # A block reads these exactly, whatever the bits.
        BITS = { 1 => :int8, 2 => :int16, 4 => :int32, 8 => :int64 }.freeze
        # Only a map of a Range can need more blocks, and then takes a second dimension.
        WIDEST_GRID = 1 << 30

        def self.run(wait, seed)
          job = new(wait, seed)
          result = yield job
          job.finish
          result
        ensure
          job&.release_all
        end

        def self.bits(array) = Native.view(array, BITS[array.element_size], 0, array.size)

        attr_reader :wait

        def initialize(wait, seed)
          @capturing = Native.capturing?
          @wait = wait && !@capturing
          @seed = seed
          @unfinished = false
          @arrays = nil
        end

        # It appends to the arguments. Keywords and splats would cost a tenth of a small call.
        def launch(kernel, arguments, blocks, wait, captures = Pass::NONE, seed = nil) # rubocop:disable Metrics/ParameterLists
          station = Blocks::Station.current
          function = station.kept(kernel) { kernel.load }
          rows = (blocks + WIDEST_GRID - 1) / WIDEST_GRID
          station.run(kernel.program, arguments, captures, wait, seed) do
            function.launch_kernel(rows > 1 ? WIDEST_GRID : blocks, rows, 1, kernel.threads, 1, 1, 0, nil, arguments)
          end
          @unfinished = !wait
        end

        # Each pass counts its elements from zero, so each needs a seed of its own.
        def next_seed = Internal.seed_from(@seed).tap { |seed| @seed &&= Random.new(seed).rand(1 << 64) }

        def needs_host(what)
          return if @wait

          if @capturing
            raise CU::CUStreamCaptureUnsupportedError,
                  "#{what} is needed on the host, which a graph capture cannot wait for; use into or into:, " \
                  "or do it outside the capture"
          end
          raise ArgumentError, "#{what} is needed on the host, so the call must wait; leave out wait: false and into:"
        end

        # Yields a board for a kernel's results.
        def report(what, &)
          needs_host(what)
          Board.lend(&)
        end

        # It is freed with the job, unless that keeps it. In a capture, the graph keeps it alive.
        def array(type, size)
          return Blocks.outside_capture { CU::CUDeviceArray.new(type, size) } if @capturing

          CU::CUDeviceArray.new(type, size).tap { |array| arrays[array] = true }
        end

        def zeros(type, size) = array(type, size).fill(type == :bool ? false : 0)

        def keep(array) = array.tap { arrays.delete(array) }

        def release(*list) = list.each { |array| array.free if arrays.delete(array) }

        def shorten(array, size) = Native.shortened(keep(array), size).tap { |short| arrays[short] = true }

        def copy(from, to)
          to[0, from.size].write(from)
          @unfinished = true
        end

        # What the block gives for each index. It must not raise.
        def tabulate(type, size, &block)
          array(type, size).tap { |out| Output.write(Pass.counting(self, 0, size).map(block), [out], false) }
        end

        # The column's elements at these indices.
        def gather(column, indices)
          from = Job.bits(column)
          array(column.type, indices.size).tap do |out|
            Output.write(Pass.over(self, indices).map(proc { |index| from[index] }), [Job.bits(out)], false)
          end
        end

        def finish = (Native.wait_for_stream if @wait && @unfinished)

        def release_all = @arrays&.each_key(&:free)

        private

        def arrays = @arrays ||= {}.compare_by_identity
      end
    end
  end
end
