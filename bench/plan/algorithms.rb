# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about blocks. Unless a row says otherwise, it has 100 million floats, and waits for its result.
  class Algorithms
    include Words

    SIZE = 100_000_000
    LABELS = { cupy: "CuPy", torch: "PyTorch", numba: "Numba" }.freeze

    def trials = [map, *passes, *orderings, sums_by_key, small_block, *first_runs]

    private

    def map
      large("map two arrays", :map, native(:map, as: "by hand") => at_most(1.05), python(:numba, :map) => nil,
                                    python(:cupy, :map, as: "cupy.fuse") => nil, python(:torch, :map) => nil)
    end

    def passes
      [large("sum", :sum, native(:sum) => at_most(1.1), python(:cupy, :sum) => nil),
       large("select, map, sum", :fused_sum, native(:fused_sum) => at_most(1.15), python(:torch, :fused_sum) => nil,
                                             python(:cupy, :fused_sum) => nil),
       large("select half", :select, native(:select) => at_most(1.25), python(:torch, :select) => nil),
       large("running_sum", :running_sum, native(:running_sum) => at_most(1.15), python(:torch, :running_sum) => nil)]
    end

    def orderings
      [large("sort", :sort, python(:cupy, :sort) => FASTER, native(:sort) => nil),
       large("max(100)", :largest, python(:torch, :largest) => at_most(0.25))]
    end

    def sums_by_key
      million = block(:sum_by_key, as: "a million keys")
      rows = %i[torch cupy].map { row("sum_by_key, a million keys", million, python(_1, :sum_by_key), FASTER) }
      rows << row("sum_by_key, ten keys", block(:sum_by_ten_keys), million, at_most(1.5))
      rows << row("sum_by_key, ten keys of a million", block(:sum_by_ten_of_many_keys), million, at_most(1.5))
      Trial.new(rows, rounds: 15, batch: 5)
    end

    def small_block
      waited, queued = %i[small small_queued].map { block(_1, 1000) }
      jit_waited, jit_queued = [waited, queued].map { in_worker(:ruby_with_jit, _1.name, 1000) }
      latency([row("1,000 elements, with the wait", waited, nil, at_most(2e-5)),
               row("1,000 elements, with the wait, YJIT", jit_waited, nil, at_most(2e-5)),
               row("1,000 elements, wait: false", queued, nil, at_most(8e-6)),
               row("1,000 elements, wait: false, YJIT", jit_queued, nil, at_most(8e-6)),
               row("1,000 elements, wait: false", queued, python(:numba, :small_queued, 1000))], batch: 200)
    end

    def first_runs
      fresh = block(:first_run, 1000)
      rivals = [python(:numba, :first_run, 1000), python(:cupy, :first_run, 1000, as: "cupy.fuse")]
      [Trial.new([row("first run", fresh, nil, at_most(0.15)), *rivals.map { row("first run", fresh, _1) }], rounds: 7),
       Trial.new([row("first run, from the disk cache", block(:cached_run, 1000), nil, at_most(0.015))], rounds: 5)]
    end

    def row(work, ...) = super("block: #{work}", ...)

    def large(work, name, rivals)
      Trial.new(rivals.map { |rival, target| row(work, block(name), rival, target) }, rounds: 15, batch: 10)
    end

    def block(name, size = SIZE, as: "gem") = ruby(:"block_#{name}", size, as:)

    def native(name, as: "CUB") = in_worker(:cub, name, SIZE, as:)

    def python(peer, name, size = SIZE, as: LABELS.fetch(peer))
      in_worker(:python_arrays, "#{peer == :cupy ? :cupy_arrays : peer}.#{name}", size, as:)
    end
  end
end
