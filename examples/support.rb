# frozen_string_literal: true

require "sgc/cuda"

# What the examples share: a driver, a size, and checks of their results.
module Example
  module_function

  # The first argument. Without one, the simulated driver gets a size that suits a CPU.
  def size(usage, gpu:, simulated:)
    default = SGC::CU.simulated? ? simulated : gpu
    size = Integer(ARGV.fetch(0, default).to_s, 10, exception: false)
    size&.positive? ? size : abort("usage: ruby #{$PROGRAM_NAME} #{usage}")
  end

  # Ends the program unless each of the GPU's numbers is within `tolerance` of the CPU's. NaN is within nothing.
  def check(what, gpu, cpu, tolerance: 0)
    abort "MISMATCH in #{what}: #{gpu.size} values, not #{cpu.size}" if gpu.size != cpu.size
    gpu.zip(cpu).each_with_index do |(got, expected), index|
      next if (got - expected).abs <= tolerance

      abort "MISMATCH in #{what}: value #{index} is #{got} on the GPU and #{expected} on the CPU"
    end
    puts "Matches the CPU: #{what}"
  end

  # The same indices on every run, the first and the last among them.
  def sample(size, count)
    random = Random.new(size)
    [0, size - 1, *Array.new(count) { random.rand(size) }].uniq
  end

  # Runs the block, says how long it took, and returns its value.
  def timed(what)
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    result = yield
    milliseconds = (Process.clock_gettime(Process::CLOCK_MONOTONIC) - start) * 1000
    puts "#{what.ljust(32)}#{format("%9.2f", milliseconds)} ms"
    result
  end
end

$stdout.sync = true

# Asking leaves the driver uninitialised, so a program may still fork.
unless ENV.key?("SGC_CUDA_DRIVER") || SGC::CU.available?
  puts "No GPU was found, so this runs on the simulated driver."
  ENV["SGC_CUDA_DRIVER"] = "simulated"
end
