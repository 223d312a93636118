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
end
