# frozen_string_literal: true

require_relative "stalls"

module Server
  # Collects signs of progress from every thread, and ticks between them.
  #
  # A ticking thread's own lateness would mostly measure Ruby's time slices. So every thread leaves a mark before and
  # after each operation, and only a stretch without any mark counts. Marks take no lock, which would change the
  # scheduling; the ticker sorts them.
  class Watch
    TICK = 0.001

    # `operation` is what the thread does from here on. `cpu` is its own time, and `gc` the collector's so far.
    Mark = Struct.new(:time, :gc, :cpu, :thread, :operation)

    attr_reader :stalls

    def initialize
      @marks = []
      @stalls = Stalls.new
    end

    # Looks for stalls while the block runs.
    def over
      watching = true
      ticker = Thread.new { tick while watching }
      ticker.abort_on_exception = true
      mark(nil)
      yield
      watching = false
      ticker.join
      note_marks
      @stalls.finish
    end

    def doing(operation)
      outer = Thread.current[:operation]
      mark(operation)
      yield
    ensure
      mark(outer)
    end

    private

    def tick
      sleep TICK
      note_marks
    end

    def note_marks
      mark(nil)
      @marks.shift(@marks.size).sort_by!(&:time).each_with_index do |earlier, index|
        mark(nil) if index % 256 == 255
        @stalls.note(earlier)
      end
    end

    def mark(operation)
      Thread.current[:operation] = operation
      collected = GC.total_time
      time = Server.now
      # Another thread ran between the readings, so they do not belong together.
      return mark(operation) unless GC.total_time == collected

      cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
      @marks << Mark.new(time, collected / 1e9, cpu, Thread.current, operation)
    end
  end
end
