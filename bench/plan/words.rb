# frozen_string_literal: true

require_relative "../harness/trial"

module Bench
  # The words in which the plan says what is measured, against whom, and with what target.
  module Words
    TIME = Unit.new({ "ns" => 1e-9, "us" => 1e-6, "ms" => 1e-3, "s" => 1.0 })
    MEMORY = Unit.new({ "MiB" => MIB.to_f })
    OBJECTS = Unit.new({ "objects" => 1.0 })
    FASTER = Target.new(:<, 1)

    def row(work, ours, rival, target = nil, unit: TIME) = Row.new(work, unit, ours, rival, target)

    # A row whose ratio may exceed the baseline row's by 0.03.
    def row_like(baseline, work, ours, rival) = Row.new(work, TIME, ours, rival, at_most(0.03), baseline)

    def in_worker(worker, name, amount = 0, as: "gem") = Contender.new(as, worker, name, amount)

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
end
