# frozen_string_literal: true

require_relative "bench"

module Bench
  # The cases that need a new process for each figure. It answers as a Worker does.
  class Processes
    BARE = [RbConfig.ruby, "-e", "1"].freeze
    REQUIRE = [*RUBY_WITH_GEM, "-e", 'require "sgc/cuda"'].freeze

    def measure(name, count, _size)
      Array.new(count) { public_send(name) }.sum / count
    rescue SystemCallError => e
      raise Failure, "not available: #{e.message}"
    end

    def stop = nil

    def bare_time = time_to_exit(BARE)

    def require_time = time_to_exit(REQUIRE)

    def bare_memory = peak_memory(BARE)

    def require_memory = peak_memory(REQUIRE)

    def gem_first_result = time_to_result([*RUBY_WITH_GEM, "#{ROOT}/ruby/first_result.rb"])

    def cupy_first_result = time_to_result([PYTHON, "#{ROOT}/python/first_result.py"])

    private

    def time_to_exit(command)
      started = Bench.now
      run(command, &:read)
      Bench.now - started
    end

    def time_to_result(command)
      started = Bench.now
      line, arrived = run(command) { |pipe| [pipe.gets, Bench.now] }
      raise Failure, "wrong result: #{line.inspect}" unless line == "3.0\n"

      arrived - started
    end

    # Some sandboxes keep no high-water mark; there the size at exit stands in.
    def peak_memory(command)
      status = run([*command, "-e", 'print File.read("/proc/self/status")'], &:read)
      Float(status[/^VmHWM:\s*(\d+)/, 1] || status[/^VmRSS:\s*(\d+)/, 1]) * KIB
    end

    def run(command, &)
      result = IO.popen(command, &)
      status = Process.last_status
      status.success? ? result : raise(Failure, "#{File.basename(command.last)} failed: #{status}")
    end
  end
end
