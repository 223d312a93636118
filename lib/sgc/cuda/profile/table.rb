# frozen_string_literal: true

module SGC
  module Internal
    module Profiling
      # A profile as text.
      class Table
        HEADINGS = ["Share", "Total", "Calls", "Mean", "Least", "Most", "GB/s", "Name", "Queued at"].freeze
        NUMBERS = 7
        # A library's kernel may have a name of hundreds of letters.
        WIDEST_NAME = 60

        def initialize(profile)
          @profile = profile
          @here = %r{(?<![^ ])#{Regexp.escape(Internal.legible(Dir.pwd))}/}
          @busy = profile.totals.sum(&:duration)
        end

        def text = [*(@profile.totals.empty? ? "No work ran on a device." : rows), "", summary, *omissions].join("\n")

        private

        def rows
          cells = [HEADINGS, *@profile.totals.map { [*numbers(_1), *words(_1)] }]
          widths = cells.transpose.map { |column| column.map(&:size).max }
          cells.map { line(_1, widths) }
        end

        def line(cells, widths)
          Array.new(cells.size) { _1 < NUMBERS ? cells[_1].rjust(widths[_1]) : cells[_1].ljust(widths[_1]) }
               .join("  ").rstrip
        end

        def numbers(total)
          time = total.duration
          [percent(time, @busy), Units.seconds(time), total.calls.to_s,
           *[time / total.calls, total.least, total.most].map { Units.seconds(_1) },
           total.nbytes && time.positive? ? format("%.1f", total.nbytes / time / 1e9) : ""]
        end

        def words(total)
          name, location = [total.name, total.location.to_s].map { _1.gsub(@here, "").gsub(/[[:cntrl:]]/, "?") }
          [name.size > WIDEST_NAME ? "#{name[0, WIDEST_NAME - 3]}..." : name, location]
        end

        def percent(part, whole) = format("%.1f%%", whole.zero? ? 0 : 100 * part / whole)

        def summary
          all, idle, waiting, compiling = %i[duration idle waiting compiling].map { Units.seconds(@profile.send(_1)) }
          "In #{all}, the device was idle for #{idle} (#{percent(@profile.idle, @profile.duration)}). " \
            "Ruby waited for #{waiting} and compiled for #{compiling}."
        end

        def omissions
          dropped, lost = [@profile.dropped, @profile.lost].map(&:nonzero?)
          [("#{dropped} events came after the limit, and were dropped. The totals count them." if dropped),
           ("#{lost} events were unfinished or got no record. The totals lack them." if lost),
           ("These times are the simulated driver's, and say nothing of a GPU." if CU.simulated?)].compact
        end
      end
    end
  end
end
