# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about kernels on the simulated driver.
  class Simulation
    include Words

    MILLION = 1_000_000
    # Numba would take minutes for a million threads, so both sides give the threads that they run in a second.
    NUMBA_THREADS = 4096
    RATE = Unit.new({ "threads/s" => 1.0, "k threads/s" => 1e3, "M threads/s" => 1e6 }, 1.0)

    def trials = [saxpy, product, growth, numba, memory]

    private

    def saxpy
      ours = ruby(:saxpy, MILLION, as: "unchecked")
      Trial.new([row("saxpy, a million floats", ours, ruby(:plain_saxpy, MILLION, as: "plain Ruby"), FASTER),
                 row("saxpy, checked", ruby(:checked_saxpy, MILLION), ours, at_most(5))], rounds: 21)
    end

    def product
      ours = ruby(:product, 256, as: "unchecked")
      Trial.new([row("tiled 256 x 256 product", ours, ruby(:plain_product, 256, as: "plain Ruby"), at_most(0.5)),
                 row("tiled product, checked", ruby(:checked_product, 256), ours, at_most(5))], rounds: 11)
    end

    def growth
      large, small = [10, 1].map { |millions| ruby(:saxpy, millions * MILLION, as: "a tenth") }
      Trial.new([row("saxpy, ten million floats", large, small, at_most(11))], rounds: 15)
    end

    def numba
      rival = in_worker(:numba, :saxpy_per_thread, NUMBA_THREADS, as: "Numba's simulator")
      Trial.new([row("saxpy, rate", ruby(:saxpy_per_thread, MILLION), rival, at_least(2000), unit: RATE)], rounds: 5)
    end

    def memory
      large, small = [100, 10].map { |millions| ruby(:peak_memory, millions * MILLION, as: "a tenth") }
      Trial.new([row("a process that runs 100 million threads", large, small, at_most(1.05), unit: MEMORY)], rounds: 1)
    end
  end
end
