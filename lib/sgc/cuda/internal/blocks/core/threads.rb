# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # What `CUKernel.launch` yields.
        module Threads
          include Basics

          def x = __pure(:integer, :thread_place, 0)
          def y = __pure(:integer, :thread_place, 1)
          def z = __pure(:integer, :thread_place, 2)
          def block_x = __pure(:integer, :block_place, 0)
          def block_y = __pure(:integer, :block_place, 1)
          def block_z = __pure(:integer, :block_place, 2)
          def block_size_x = __pure(:integer, :block_size, 0)
          def block_size_y = __pure(:integer, :block_size, 1)
          def block_size_z = __pure(:integer, :block_size, 2)
          def grid_size_x = __pure(:integer, :grid_size, 0)
          def grid_size_y = __pure(:integer, :grid_size, 1)
          def grid_size_z = __pure(:integer, :grid_size, 2)
          def index = __pure(:integer, :thread_index)
          def lane = __pure(:integer, :lane)

          def shared(type, *shape) = __storage(:shared, type, shape)

          def local(type, size)
            array = __storage(:local, type, [size])
            size.times { |index| __store(__parts(array).first, index, 0) }
            array
          end

          def sync = stop_if(__effect(:boolean, :meet_block))

          # An Integer is added in halves, which cannot overflow.
          def warp_sum(value)
            lanes = warp
            return __effect(:float, :warp_sum, lanes, value) if kind?(number(value), :float)

            low = __effect(:integer, :warp_sum, lanes, value & 0xffff_ffff)
            high = __effect(:integer, :warp_sum, lanes, value >> 32) + (low >> 32)
            (high << 32) | (low & 0xffff_ffff)
          end

          def shuffle(value, lane)
            lanes = warp
            raise IndexError, "lane %<detail>d of the warp has no running thread", lane if lanes[integer(lane)].zero?

            __effect(__kind(kind?(value, :boolean) ? value : number(value)), :shuffle, lanes, value, lane)
          end

          private

          def warp
            lanes = __effect(:integer, :meet_warp)
            stop_if(lanes.zero?)
            lanes
          end

          # The kernel does not report this error, but the one that caused it.
          def stop_if(another_has_raised)
            raise "another thread has raised" if another_has_raised
          end
        end
      end
    end
  end
end
