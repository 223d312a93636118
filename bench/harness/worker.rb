# frozen_string_literal: true

require "io/wait"
require_relative "bench"

module Bench
  # A long-lived process that does work on request.
  #
  # It greets with `ok DESCRIPTION`. To each `CASE COUNT SIZE` it answers `ok TOTAL`, the seconds (or objects) that
  # COUNT repeats took, or `error MESSAGE`.
  class Worker
    PATIENCE = 60

    attr_reader :description

    # The block builds whatever is needed, and returns the arguments for `IO.popen`.
    def initialize
      @command = yield
      start
    rescue Failure, SystemCallError => e
      @description = @missing = "not available: #{e.message}"
    end

    def pid = @pipe&.pid

    def measure(name, count, size)
      raise Failure, @missing if @missing

      # A case that kills the process must not take the later ones with it.
      start unless @pipe
      @pipe.puts "#{name} #{count} #{size}"
      Float(answer) / count
    rescue Errno::EPIPE
      lost("ended")
    end

    def stop
      @pipe&.close
      @pipe = nil
    end

    private

    def start
      @pipe = IO.popen(@command, "r+")
      @description = answer
    end

    def answer
      loop do
        lost("gave no answer in #{PATIENCE} s") unless @pipe.wait_readable(PATIENCE)
        case line = @pipe.gets&.scrub || lost("ended")
        when /\Aok (.*)/ then return Regexp.last_match(1)
        when /\Aerror (.*)/ then raise Failure, Regexp.last_match(1)
        else warn line
        end
      end
    end

    def lost(how)
      Process.kill(:KILL, pid)
      stop
      raise Failure, "the worker #{how}"
    end
  end
end
