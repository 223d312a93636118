# frozen_string_literal: true

# The Ruby side of bench/simulator.rb. harness/worker.rb describes the protocol. Every case checks its result.

require "sgc/cuda"
require "sgc/cuda/simulator"
require_relative "../harness/bench"
require_relative "../harness/requests"

# Each public method does its work once, and gives its figure.
class Simulated
  include SGC::CU

  # Prints the peak memory of a process in which all of a grid's threads but the first fall outside the array.
  PEAK = <<~RUBY.freeze
    include SGC::CU
    CUDevice.get(0).select
    x = CUDeviceArray.fill(:float, 1, 1)
    CUModule.compile_file(#{"#{__dir__}/kernels.cu".dump}).function("saxpy").call(2, x, x, 1, threads: Integer(ARGV[0]))
    print File.read("/proc/self/status")[/^VmHWM:\\s*(\\d+)/, 1] if x.first == 3
  RUBY

  def initialize
    CUDevice.get(0).select
    @kernels = CUModule.compile_file("#{__dir__}/kernels.cu")
  end

  def saxpy(size)
    x, y = [3, 1].map { |value| CUDeviceArray.fill(:float, size, value) }
    timed(-> { y[size - 1] }, 7) { @kernels.function("saxpy").call(2, x, y, size, threads: size) }
  ensure
    [x, y].each(&:free)
  end

  def saxpy_per_thread(size) = saxpy(size) / size

  def checked_saxpy(size) = CUSimulator.check { saxpy(size) }

  def plain_saxpy(size)
    x, y = [3.0, 1.0].map { |value| Array.new(size, value) }
    timed(-> { y.last }, 7) do
      i = -1
      y[i] += 2.0 * x[i] while (i += 1) < size
    end
  end

  def product(size)
    a, b, c = [2, 3, 0].map { |value| CUDeviceArray.fill(:float, size * size, value) }
    timed(-> { c[c.size - 1] }, 6 * size) do
      @kernels.function("product").call(a, b, c, size, grid: [size / 16] * 2, block: [16, 16])
    end
  end

  def checked_product(size) = CUSimulator.check { product(size) }

  # With `while`, which is Ruby's fastest loop.
  def plain_product(size)
    a, b, c = [2.0, 3.0, 0.0].map { |value| Array.new(size * size, value) }
    timed(-> { c.last }, 6 * size) do
      size.times { |row| size.times { |column| c[(row * size) + column] = dot(a, row * size, b, column, size) } }
    end
  end

  def peak_memory(threads)
    Float(IO.popen([*Bench::RUBY_WITH_GEM, "-rsgc/cuda", "-e", PEAK, threads.to_s], &:read)) * Bench::KIB
  end

  private

  def dot(left, start, right, column, size)
    sum = 0.0
    k = -1
    sum += left[start + k] * right[(k * size) + column] while (k += 1) < size
    sum
  end

  # The CPU time of all threads, so it counts the one that waits for a kernel too.
  def timed(result, expected)
    started = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
    yield
    raise "wrong result" unless result.call == expected

    Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) - started
  end
end

cases = nil
Bench::Requests.greet { (cases = Simulated.new) && SGC::CU::CUDevice.get(0).name }
Bench::Requests.serve { |name, count, size| Array.new(count) { cases.public_send(name, size) }.sum }
