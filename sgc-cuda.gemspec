# frozen_string_literal: true

require_relative "lib/sgc/cuda/version"

Gem::Specification.new do |spec|
  spec.name = "sgc-cuda"
  spec.version = SGC::VERSION
  spec.authors = ["The sgc-cuda authors"]
  spec.license = "MIT"
  spec.summary = "CUDA for Ruby: contexts, memory, kernels, streams and graphs"
  spec.description = <<~TEXT
    Runs NVIDIA GPUs from Ruby through a Rust extension over the CUDA driver API. Compiles kernels at run time,
    checks each launch, and has a simulated driver that runs them with no GPU. Needs no CUDA toolkit to build.
  TEXT
  spec.required_ruby_version = ">= 3.1"
  spec.metadata["rubygems_mfa_required"] = "true"

  patterns = %w[lib/**/*.{rb,ptx,cuh,html} exe/* sig/**/* docs/**/* README.md CHANGELOG.md LICENSE.txt
                .yardopts Cargo.{toml,lock} ext/**/*]
  spec.files = Dir.glob(patterns, base: __dir__)
                  .grep_v(%r{\Aext/.*/(fuzz|tests|fixtures|target)/|/Makefile\z|\.so\z})
                  .select { |path| File.file?(File.join(__dir__, path)) }
  spec.bindir = "exe"
  spec.executables = Dir.glob("*", base: File.join(__dir__, "exe"))
  spec.extensions = ["ext/sgc_cuda/extconf.rb"]
end
