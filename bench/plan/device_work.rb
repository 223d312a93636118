# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about work that keeps the device busy.
  class DeviceWork
    include Words

    def trials = [*generators, gemm, spmv, fft, axpy, threads, idle_thread, timeout]

    private

    def generators
      [generator("fill :float", :fill_float, fill_float: "cupy.full"),
       generator("fill :double", :fill_double, fill_double: "cupy.full"),
       generator("ascending", :ascending, ascending: "cupy.arange"),
       generator("random", :random, random: "cupy.random", random_generator: "CuPy's Generator")]
    end

    def generator(work, name, rivals)
      rows = rivals.map do |rival, label|
        row("#{work}, 1 GiB", ruby(name, GIB), cupy(rival, GIB, as: label), at_least(1), unit: bandwidth(GIB))
      end
      Trial.new(rows, rounds: 11, batch: 5)
    end

    def gemm(side = 8192)
      Trial.new([row("gemm, #{side} cubed, :float", ruby(:gemm, side), cupy(:gemm, side), at_least(0.97),
                     unit: flops(2 * (side**3)))], rounds: 7, batch: 2)
    end

    def spmv(entries = 10_000_000)
      Trial.new([row("spmv, ten million entries", ruby(:spmv, entries), cupy(:spmv, entries), at_least(0.97),
                     unit: flops(2 * entries))], rounds: 15, batch: 50)
    end

    def fft(side = 4096)
      rows = [row("fft, #{side} by #{side}, :complex64", ruby(:fft, side), cupy(:fft, side), at_least(0.97),
                  unit: bandwidth(16 * side * side))]
      Trial.new(rows, rounds: 15, batch: 20)
    end

    def axpy = latency([row("axpy, 1,000 elements", ruby(:axpy, 1000), cupy(:axpy, 1000), FASTER)], batch: 200)

    def threads
      one = ruby(:threads, 1, as: "one thread")
      Trial.new([row("eight threads, eight kernels", ruby(:threads, 8), one, at_most(1.2))], rounds: 7)
    end

    def idle_thread(nanoseconds = 300_000)
      alone = in_worker(:ruby_apart, :wait, nanoseconds, as: "no other thread")
      ours = ruby(:wait_beside_thread, nanoseconds)
      Trial.new([row("wait for 300 us, beside an idle thread", ours, alone, at_most(1.02))], rounds: 15, batch: 20)
    end

    def timeout = Trial.new([row("Timeout ends a wait, late by", ruby(:timeout), nil, at_most(0.05))], rounds: 3)
  end
end
