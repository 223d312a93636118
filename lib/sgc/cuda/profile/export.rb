# frozen_string_literal: true

require "json"

module SGC
  module Internal
    module Profiling
      # A profile as a file's text.
      module Export
        PAGE = "#{__dir__}/timeline.html".freeze

        class << self
          # The Trace Event Format, whose times are microseconds.
          def json(profile) = JSON.generate(trace(profile))

          # Escaped so, no name can end the element that holds the data.
          def html(profile)
            data = JSON.generate({ **trace(profile), duration: profile.duration * 1e6, table: profile.to_s })
            File.read(PAGE, encoding: "UTF-8").sub("{}</script>") { "#{data.gsub("<") { "\\u003c" }}</script>" }
          end

          private

          def trace(profile)
            lanes = profile.events.group_by { [_1.device || -1, _1.stream] }.sort_by(&:first)
            events = lanes.each_with_index.flat_map do |((device, stream), members), lane|
              name = stream ? "Device #{device}, stream #{stream}" : "Ranges"
              [{ name: "thread_name", ph: "M", pid: 1, tid: lane, args: { name: } }, *members.map { entry(_1, lane) }]
            end
            { traceEvents: events, displayTimeUnit: "ns" }
          end

          def entry(event, lane)
            start, duration = [event.start, event.duration].map { (_1 * 1e6).round(3) }
            { name: event.name, cat: event.kind, ph: "X", ts: start, dur: duration, pid: 1, tid: lane,
              args: event.to_h.slice(:location, :grid, :block, :registers, :nbytes).compact }
          end
        end
      end
    end
  end
end
