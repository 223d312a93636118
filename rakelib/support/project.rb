# frozen_string_literal: true

require "rbconfig"

# Where the tasks find and put things.
module Project
  ROOT = File.expand_path("../..", __dir__)

  # Rubies share an extension when these two numbers agree.
  RUBY_SERIES = RUBY_VERSION[/\A\d+\.\d+/]

  module_function

  # The extension's path in the checkout and in the precompiled gem.
  def library(series = RUBY_SERIES) = "lib/sgc/cuda/#{series}/sgc_cuda.so"

  # By default one folder for each Ruby, because cargo would otherwise rebuild the bindings at every switch.
  def target_dir = File.expand_path(ENV.fetch("CARGO_TARGET_DIR", "target/ruby-#{RUBY_SERIES}"), ROOT)

  def cargo = ENV.fetch("CARGO", "cargo")

  def cargo_environment = { "RUBY" => RbConfig.ruby, "CARGO_TARGET_DIR" => target_dir }

  def gemspec = Gem::Specification.load(File.join(ROOT, "sgc-cuda.gemspec")).dup
end
