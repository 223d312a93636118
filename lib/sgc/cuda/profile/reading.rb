# frozen_string_literal: true

module SGC
  module Internal
    module Profiling
      # Turns the extension's report, whose times are nanoseconds, into a `CUProfile`.
      class Reading
        Profile = CU::CUProfile

        def initialize(report, spans, dropped_spans)
          @figures, @names, lines, @totals, @activities = report
          @lines = lines.to_h.transform_values { text(_1) }
          @spans = spans
          @dropped_spans = dropped_spans
          @subjects = {}
        end

        def profile(result)
          events = [*@activities.map { event(_1) }, *@spans.map { range(_1) }].sort_by { [_1.start, -_1.duration] }
          Profile.__send__(:new, result:, events:, totals: @totals.map { total(_1) }.sort_by { -_1.duration }, figures:)
        end

        private

        def figures
          duration, busy, waiting, compiling, dropped, lost = @figures
          times = [duration, (duration - busy).clamp(0..), waiting, compiling].map { _1 / 1e9 }
          [*times, dropped + @dropped_spans, lost]
        end

        def event((about, start, duration, device, stream, nbytes, launch))
          grid, block, registers = launch
          Profile::Event.new(**subject(about), start: start / 1e9, duration: duration / 1e9, device:, stream:, nbytes:,
                                               grid: grid&.freeze, block: block&.freeze, registers:).freeze
        end

        # One that another thread still has open ends with the profile.
        def range(span)
          duration = ((span.finish || @figures.first) - span.start).clamp(0..)
          Profile::Event.new(name: text(span.name), kind: :range, location: span.location && text(span.location),
                             start: span.start / 1e9, duration: duration / 1e9).freeze
        end

        def total((about, calls, *times, nbytes))
          duration, least, most = times.map { _1 / 1e9 }
          Profile::Total.new(**subject(about), calls:, duration:, least:, most:, nbytes:).freeze
        end

        def subject(about)
          @subjects[about] ||= begin
            kind, name, line = about
            { kind:, name: text(title(@names[name], @lines[line])), location: @lines[line] }
          end
        end

        def title(name, location) = Internal.autoload?(:Blocks) ? name : Blocks::Places.title(name, location)

        def text(bytes) = -Internal.legible(bytes)
      end
    end
  end
end
