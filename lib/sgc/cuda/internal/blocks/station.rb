# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # What blocks keep for one context: its loaded kernels and its alarms. That keeps the context too, so each list
      # has a limit.
      class Station
        MOST_CONTEXTS = 16
        MOST_KEPT = 1024
        MOST_STREAMS = 64
        ALARMS_AT_ONCE = 128

        @stations = {}

        def self.current
          @stations[Native.context_serial] || begin
            @stations = @stations.reject { |_, station| station.context.destroyed? }.to_a.last(MOST_CONTEXTS - 1).to_h
            @stations[Native.context_serial] = new(CU::CUContext.current)
          end
        end

        attr_reader :context

        def initialize(context)
          @context = context
          @kept = {}.compare_by_identity
          @spare_alarms = []
          @stream_alarms = {}
        end

        # What the block makes for this context, once for each key.
        def kept(key) = @kept[key] || store(@kept, key, yield, MOST_KEPT)

        # Completes a kernel's `arguments` with an alarm's and the captured values, and yields to launch it. Then it
        # raises what the kernel has raised. Without `wait` and in a capture, that is left to the stream's next wait.
        def run(program, arguments, captures, wait, seed, &)
          waits = wait && !Native.capturing?
          alarm = waits ? take_alarm : alarm_of_stream
          alarm.arm(arguments, program, seed).concat(captures)
          return alarm.watch(&) unless waits

          alarm.await(&)
          # After an interrupt it is not lent again, since its kernel may still ring it.
          @spare_alarms << alarm
        end

        private

        def take_alarm
          @spare_alarms.pop || Blocks.outside_capture { Alarm.several(ALARMS_AT_ONCE) }.then do |first, *others|
            @spare_alarms.concat(others)
            first
          end
        end

        def alarm_of_stream
          serial = Native.stream_serial
          @stream_alarms[serial] || store(@stream_alarms, serial, take_alarm, MOST_STREAMS)
        end

        def store(table, key, value, most)
          table.shift if table.size >= most
          table[key] = value
        end
      end
    end
  end
end
