# frozen_string_literal: true

require "etc"
require "rbconfig"
require_relative "machine"

module Server
  # Finds, among a Watch's marks, the stretches in which no Ruby thread made progress, and operations that hang.
  #
  # The collector's time is taken off. So is time in which an idle process stood still too, which is the host's doing.
  # A thread that holds the GVL and waits for a core cannot be told from a stall, so the host needs cores to spare.
  class Stalls
    LIMIT = 0.02
    PATIENCE = 5
    BYSTANDER = <<~RUBY
      now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC) }
      pauses = []
      last = now.call
      until IO.select([$stdin], nil, nil, 0.001)
        previous, last = last, now.call
        pauses << "\#{previous + 0.001} \#{last}" if last - previous > 0.005
      end
      puts pauses
    RUBY

    # A call that held the GVL is the one that began just before, or ended just after, or spun meanwhile.
    Stall = Struct.new(:from, :to, :seconds, :collecting, :began, :ended, :spun, :spun_for) do
      def suspect = (spun if spun_for > seconds / 2) || began || ended

      def to_s
        ["#{(seconds * 1000).round} ms, beside #{(collecting * 1000).round} ms of collecting",
         "last begun: #{began || "none"}", "first ended: #{ended || "none"}",
         "most CPU: #{spun || "none"} (#{(spun_for * 1000).round} ms)"].join("; ")
      end
    end

    def initialize
      @bystander = IO.popen([RbConfig.ruby, "--disable-gems", "-e", BYSTANDER], "r+")
      @latest = {}
      @found = []
      @slowest = Hash.new(0)
      @longest_short = @longest_collection = 0
    end

    def note(mark)
      own = @latest[mark.thread]
      @latest[mark.thread] = mark
      note_gap(@last, mark, own) if @last && mark.time > @last.time
      @last = mark unless @last && mark.time < @last.time
      note_operation(own, mark) if own&.operation
    end

    def finish
      @latest.each_value { |mark| note_duration(mark.operation, Server.now - mark.time) if mark.operation }
      @bystander.close_write
      pauses = @bystander.readlines.map { |line| line.split.map(&:to_f) }
      @bystander.close
      @found.each { |stall| stall.seconds -= pauses.sum { |from, to| overlap(stall, from, to) } }
    end

    def summary
      operation, seconds = @slowest.max_by(&:last)
      ["Longest stall: #{milliseconds([@longest_short, *@found.map(&:seconds)].max)}",
       "Longest pause for collecting: #{milliseconds(@longest_collection)}",
       "Slowest operation: #{milliseconds(seconds)} (#{operation})",
       "The host's load: #{File.read("/proc/loadavg").to_f} on #{Etc.nprocessors} cores"]
    end

    def failures
      hung = @slowest.select { |_, seconds| seconds > PATIENCE }
      hung.map { |operation, seconds| "#{operation} took #{seconds.round(1)} s" } + stall_failures
    end

    private

    def note_gap(last, mark, own)
      collecting = [mark.gc - last.gc, mark.time - last.time].min
      seconds = mark.time - last.time - collecting
      @longest_collection = [@longest_collection, collecting].max
      return @longest_short = [@longest_short, seconds].max if seconds <= LIMIT

      @found << Stall.new(last.time, mark.time, seconds, collecting, last.operation, own&.operation, nil, 0)
    end

    def note_operation(start, finish)
      note_duration(start.operation, finish.time - start.time)
      cpu = finish.cpu - start.cpu
      @found.reverse_each do |stall|
        break if stall.from < start.time
        next if cpu <= stall.spun_for

        stall.spun = start.operation
        stall.spun_for = cpu
      end
    end

    def note_duration(operation, seconds) = @slowest[operation] = [@slowest[operation], seconds].max

    def overlap(stall, from, to) = [[stall.to, to].min - [stall.from, from].max, 0].max

    # The worst stall for each suspect, and how many it had.
    def stall_failures
      worst_first = @found.select { |stall| stall.seconds > LIMIT }.sort_by(&:seconds).reverse
      worst_first.group_by(&:suspect).map do |suspect, stalls|
        "Stalls at #{suspect || "no operation"}: #{stalls.size}, at worst #{stalls.first}"
      end
    end

    def milliseconds(seconds) = "#{(seconds * 1000).round(1)} ms"
  end
end
