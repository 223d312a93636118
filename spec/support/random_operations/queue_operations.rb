# frozen_string_literal: true

module RandomOperations
  # Launches, graphs, events and waits.
  module QueueOperations
    # What a replay needs alive, where it writes, and what.
    Effect = Struct.new(:uses, :target, :result)

    CELL = CUStruct.define(:Cell, value: :int32)

    private

    def launch
      function = pick(:function)
      array = pick(:array)
      return :skipped unless at_home?(function) && at_home?(array)

      value = number
      change(array, stored(array, value, function), function.life) do
        # The fill may succeed where the launch is refused.
        array.forget
        fill_and_store(array.object, value, function.object)
      end
    end

    # It writes through a view of structs. The fill orders it, as for a launch.
    def run_block
      array = pick(:array)
      return :skipped if !at_home?(array) || RSpec.configuration.exclusion_filter[:nvrtc]

      value = number
      change(array, Array.new(array.length) { value ^ _1 }) do
        array.forget
        scramble(CUDeviceArray.view(array.object.fill(0), CELL, array.length), value)
      end
    end

    def scramble(cells, value) = CUKernel.times(cells.size) { |index| cells[index].value = value ^ index }

    # The fill is also what orders this kernel after those on other streams.
    def fill_and_store(array, value, function)
      array.fill(value)
      function&.call(array, -value, grid: 1, block: 1)
    end

    def stored(array, value, function) = [function ? -value : value] + ([value] * (array.length - 1))

    def effect_of(array, value, function)
      Effect.new([array.life, *function&.life], array.part(nil, 0, array.length), stored(array, value, function))
    end

    def replay
      graph = pick(:graph)
      stream = pick(:stream)
      effect = graph.effect
      lives = [graph.life, stream.life, *effect.uses]
      call = -> { graph.object.launch(stream: stream.object) }
      return refused(CUInvalidHandleError, *lives, &call) unless stream.home.equal?(graph.home)

      change(effect.target, effect.result, *lives, &call)
    end

    # Work that finishes at once hides a missing order, so this holds up the current stream for a millisecond.
    def stall
      owner = pick(:module)
      return :skipped unless at_home?(owner)

      attempt(owner.life) { owner.object.function("spin").call(2_000_000, grid: 1, block: 1) }
    end

    def record
      event = pick(:event)
      stream = pick(:stream)
      call = -> { event.object.record(stream.object) }
      return refused(CUInvalidHandleError, event.life, stream.life, &call) unless stream.home.equal?(event.home)

      attempt(event.life, stream.life, &call)
    end

    def wait_for_event
      event = pick(:event)
      return attempt(event.life) { event.object.synchronize } if one_in?(2)

      stream = pick(:stream)
      attempt(event.life, stream.life) { stream.object.wait_event(event.object) }
    end

    def order_streams
      first = pick(:stream)
      second = pick(:stream)
      attempt(first.life, second.life) { second.object.wait(first.object) }
    end

    def wait_for_stream
      entry = one_of(%i[stream stream stream_context])
      attempt(entry.life) { entry.object.synchronize }
    end

    def wait_for_context
      context = some_context
      attempt(context.life) { context.object.synchronize }
    end
  end
end
