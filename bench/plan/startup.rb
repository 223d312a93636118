# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about loading code and starting a process.
  class Startup
    include Words

    def trials = [reader, *loading, first_result]

    private

    def reader
      large, small = [2000, 200].map { |kernels| Contender.new("a tenth of it", :simulated, :load_ptx, kernels) }
      Trial.new([row("load PTX of 2,000 kernels", large, small, at_most(12))], rounds: 11)
    end

    def loading
      { time: TIME, memory: MEMORY }.map do |what, unit|
        bare = process("bare_#{what}", as: "ruby -e 1")
        Trial.new([row("require, #{what}", process("require_#{what}"), bare, at_most(1.5), unit:)],
                  rounds: what == :time ? 61 : 3)
      end
    end

    def first_result
      rival = process(:cupy_first_result, as: "CuPy")
      Trial.new([row("process start to first result", process(:gem_first_result), rival, at_most(0.5))], rounds: 3)
    end
  end
end
