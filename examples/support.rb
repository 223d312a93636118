# frozen_string_literal: true

# What the examples share that has nothing to do with the GPU.
module Example
  module_function

  # The first argument, which lets an example run small: under compute-sanitizer, say.
  def size(default, usage)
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
