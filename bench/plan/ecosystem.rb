# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about the profiler, two ranks, and a whole model.
  class Ecosystem
    include Words

    def trials = [*profiling, all_reduce("16 MiB", 16 * MIB, 10), all_reduce("4 B", 4, 20), embedding]

    private

    # A profile may leave a cost behind, so it has a process of its own.
    def profiling
      plain = row("profile: a launch before one", ruby(:call_grid), cpp(:launch))
      ours = in_worker(:ruby_profiled, :call_after_profile)
      after = row_like(plain, "profile: a launch after one", ours, plain.rival)
      inside = row("profile: more for each launch", in_worker(:ruby_profiled, :profile_overhead), nil, at_most(3e-6))
      [latency([plain, after], batch: 500), Trial.new([inside], rounds: 15, batch: 20_000)]
    end

    def all_reduce(title, bytes, batch)
      ours = in_worker(:ruby_ranks, :all_reduce, bytes)
      theirs = in_worker(:python_ranks, "nccl.all_reduce", bytes, as: "CuPy")
      Trial.new([row("all-reduce of #{title}, two ranks", ours, theirs, at_most(1.05))], rounds: 21, batch:)
    end

    def embedding
      rival = in_worker(:python_arrays, "minilm.embed", as: "eager PyTorch")
      latency([row("embed one sentence", ruby(:embed), rival, FASTER)], batch: 50, rounds: 21)
    end
  end
end
