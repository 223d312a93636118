# frozen_string_literal: true

require_relative "trial"

module Bench
  # What is measured, against whom, and with what target.
  module Plan
    TIME = Unit.new({ "ns" => 1e-9, "us" => 1e-6, "ms" => 1e-3, "s" => 1.0 })
    MEMORY = Unit.new({ "MiB" => MIB.to_f })
    OBJECTS = Unit.new({ "objects" => 1.0 })
    FASTER = Target.new(:<, 1)
    LARGE = 512 * MIB
    COPY_BATCHES = {
      "4 B" => [4, 100], "4 KiB" => [4 * KIB, 100], "64 KiB" => [64 * KIB, 100], "256 KiB" => [256 * KIB, 40],
      "1 MiB" => [MIB, 20], "2 MiB" => [2 * MIB, 10], "4 MiB" => [4 * MIB, 6], "16 MiB" => [16 * MIB, 3],
      "64 MiB" => [64 * MIB, 2]
    }.freeze

    # The words that the plan is written in.
    module Words
      def row(work, ours, rival, target = nil, unit: TIME) = Row.new(work, unit, ours, rival, target)

      def ruby(name, amount = 0, as: "gem") = Contender.new(as, :ruby, name, amount)

      def cpp(name, amount = 0, as: "C++") = Contender.new(as, :cpp, name, amount)

      def cupy(name, amount = 0, as: "CuPy") = Contender.new(as, :python, "cupy.#{name}", amount)

      def core(name) = Contender.new("cuda.core", :python, "core.#{name}", 0)

      def bindings(name) = Contender.new("cuda.bindings", :python, "bindings.#{name}", 0)

      def process(name, as: "gem") = Contender.new(as, :process, name, 0)

      def at_most(bound) = Target.new(:<=, bound)

      def at_least(bound) = Target.new(:>=, bound)

      def bandwidth(bytes) = Unit.new({ "GB/s" => 1e9 }, bytes)

      def flops(operations) = Unit.new({ "GFLOP/s" => 1e9, "TFLOP/s" => 1e12 }, operations)

      def latency(rows, batch:, rounds: 61) = Trial.new(rows, rounds:, batch:, one_core: true)
    end
    extend Words

    class << self
      def trials
        [
          context_calls, context_objects, buffer_elements, launches, waits, graph, allocation, pinned_copies,
          *string_transfers, *copies, conversions, *generators, gemm, spmv, axpy, threads, timeout, reader,
          *loading, first_result
        ]
      end

      private

      def context_work = { current: "CUContext.current", limit: "CUContext.limit", push_pop: "push and pop" }

      def context_calls
        latency(context_work.map { |name, work| row(work, ruby(name), bindings(name), FASTER) }, batch: 2000)
      end

      def context_objects
        rows = context_work.map do |name, work|
          row("#{work}, allocated", ruby("#{name}_objects"), nil, Target.new(:==, 0), unit: OBJECTS)
        end
        Trial.new(rows, rounds: 3, batch: 1000)
      end

      def buffer_elements
        current = ruby(:current, as: "CUContext.current")
        latency([row("Buffer#[]", ruby(:buffer_get), current, at_most(2)),
                 row("Buffer#[]=", ruby(:buffer_set), current, at_most(2))], batch: 5000)
      end

      def launches
        calls = { "call, grid: and block:" => :call_grid, "call, threads:" => :call_threads }.flat_map do |work, name|
          [row(work, ruby(name), cpp(:launch), at_most(1.15)),
           *[cupy(:launch), core(:launch)].map { |peer| row(work, ruby(name), peer, FASTER) }]
        end
        latency([row("launch_kernel", ruby(:launch_kernel), cpp(:launch), at_most(1.1)), *calls], batch: 500)
      end

      def waits
        work = "launch, CUStream#synchronize"
        latency([row(work, ruby(:launch_sync), cpp(:launch_sync), at_most(1.1)),
                 *[cupy(:launch_sync), core(:launch_sync)].map { |peer| row(work, ruby(:launch_sync), peer) },
                 row("launch, CUContext.synchronize", ruby(:launch_context_sync), cpp(:launch_context_sync),
                     at_most(1.1))], batch: 200)
      end

      def graph
        latency([row("replay a graph of 100, wait", ruby(:graph, 100), cpp(:graph, 100), at_most(1.02))], batch: 20)
      end

      def allocation
        work = "array new and free, 1 MiB"
        ours = ruby(:allocate, MIB, as: "pool allocation")
        latency([row(work, ours, cupy(:allocate, MIB, as: "cupy.empty"), at_most(1 / 1.7)),
                 row(work, ours, cpp(:allocate, MIB, as: "C++ pool")),
                 row("workspace hit", ruby(:workspace_hit, MIB), ours, FASTER)], batch: 500)
      end

      def pinned_copies
        rows = %w[upload download].map do |way|
          name = "#{way}_pinned"
          row("pinned #{way}, 512 MiB", ruby(name, LARGE), cpp(name, LARGE), at_least(0.97), unit: bandwidth(LARGE))
        end
        Trial.new(rows, rounds: 7, batch: 2)
      end

      def string_transfers
        [string_transfer("upload a 512 MiB String", :upload, at_least(4), at_least(0.9)),
         string_transfer("download 512 MiB, same String", :download, at_least(2.3), at_least(0.9)),
         string_transfer("download 512 MiB, new String", :download_new, at_least(4), nil)]
      end

      def string_transfer(work, name, against_cupy, against_cpp)
        rivals = { cupy(name, LARGE) => against_cupy, cpp("#{name}_staged", LARGE, as: "staged C++") => against_cpp }
        rows = rivals.map { |rival, target| row(work, ruby(name, LARGE), rival, target, unit: bandwidth(LARGE)) }
        Trial.new(rows, rounds: 7)
      end

      def copies
        %w[upload download].product(COPY_BATCHES.to_a).map do |way, (size, (bytes, batch))|
          rows = [row("copy: #{way} #{size}", ruby(way, bytes), cpp(way, bytes), at_most(1.15))]
          bytes <= 64 * KIB ? latency(rows, batch:, rounds: 31) : Trial.new(rows, rounds: 13, batch:)
        end
      end

      def conversions
        size = 1_000_000
        Trial.new([row("from, a million Floats", ruby(:from, size), ruby(:pack, size, as: "pack, copy"), FASTER),
                   row("to_a, a million Floats", ruby(:to_floats, size), ruby(:unpack, size, as: "copy, unpack"),
                       FASTER)], rounds: 9, batch: 2)
      end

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

      def axpy = latency([row("axpy, 1,000 elements", ruby(:axpy, 1000), cupy(:axpy, 1000), FASTER)], batch: 200)

      def threads
        one = ruby(:threads, 1, as: "one thread")
        Trial.new([row("eight threads, eight kernels", ruby(:threads, 8), one, at_most(1.2))], rounds: 7)
      end

      def timeout = Trial.new([row("Timeout ends a wait, late by", ruby(:timeout), nil, at_most(0.05))], rounds: 3)

      def reader
        large, small = [2000, 200].map { |kernels| Contender.new("a tenth of it", :simulated, :load_ptx, kernels) }
        Trial.new([row("load PTX of 2,000 kernels", large, small, at_most(12))], rounds: 11)
      end

      def loading
        { time: TIME, memory: MEMORY }.map do |what, unit|
          bare = process("bare_#{what}", as: "ruby -e 1")
          Trial.new([row("require, #{what}", process("require_#{what}"), bare, at_most(1.5), unit:)],
                    rounds: what == :time ? 11 : 3)
        end
      end

      def first_result
        rival = process(:cupy_first_result, as: "CuPy")
        Trial.new([row("process start to first result", process(:gem_first_result), rival, at_most(0.5))], rounds: 3)
      end
    end
  end
end
