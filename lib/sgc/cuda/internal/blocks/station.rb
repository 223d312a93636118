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
          @kept = {}
          @spare_alarms = []
          @stream_alarms = {}
        end

        def kept(key) = @kept[key] || store(@kept, key, yield, MOST_KEPT)

        def take_alarm
          @spare_alarms.pop || Blocks.outside_capture { Alarm.several(ALARMS_AT_ONCE) }.then do |first, *others|
            @spare_alarms.concat(others)
            first
          end
        end

        # Only one that no kernel can still ring.
        def return_alarm(alarm) = @spare_alarms << alarm

        def alarm_of_stream
          serial = Native.stream_serial
          @stream_alarms[serial] || store(@stream_alarms, serial, take_alarm, MOST_STREAMS)
        end

        private

        def store(table, key, value, most)
          table.shift if table.size >= most
          table[key] = value
        end
      end
    end
  end
end
