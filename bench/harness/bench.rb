# frozen_string_literal: true

require "rbconfig"

# The benchmark's harness.
module Bench
  ROOT = File.expand_path("..", __dir__)
  RUBY_WITH_GEM = [RbConfig.ruby, "-I", File.expand_path("../lib", ROOT)].freeze
  PYTHON = ENV.fetch("PYTHON", "python3")
  KIB = 1 << 10
  MIB = 1 << 20
  GIB = 1 << 30

  # A contender could not give a figure.
  class Failure < StandardError; end

  def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def self.median(values) = values.sort.values_at((values.size - 1) / 2, values.size / 2).sum / 2.0

  # The width of a range that holds the true median about 19 times in 20, whatever the distribution.
  def self.uncertainty(values)
    sorted = values.sort
    outside = [((values.size / 2.0) - Math.sqrt(values.size)).floor, 0].max
    sorted[-1 - outside] - sorted[outside]
  end
end
