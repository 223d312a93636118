# frozen_string_literal: true

require "open3"
require_relative "support/project"

desc "Run rustfmt, RuboCop and clippy"
task lint: %w[lint:rustfmt lint:rubocop lint:clippy]

namespace :lint do
  desc "Check the Rust code's format"
  task :rustfmt do
    # A fuzz crate is a workspace of its own.
    ["Cargo.toml", *Dir["ext/**/fuzz/Cargo.toml"]].each do |manifest|
      sh Project.cargo, "fmt", "--all", "--check", "--manifest-path", manifest
    end
  end

  desc "Run RuboCop"
  task :rubocop do
    sh "rubocop"
  end

  desc "Run clippy, with warnings as errors"
  task :clippy do
    sh Project.cargo_environment, Project.cargo, *%w[clippy --locked --workspace --all-targets -- -D warnings]
  end
end

desc "Validate the signatures in sig/"
task :rbs do
  output, errors, status = Open3.capture3(RbConfig.ruby, Gem.bin_path("rbs", "rbs"), "-I", "sig", "validate")
  # Older versions of rbs name every type as they go, which buries the error.
  abort [*output.lines.grep_v(/\AValidating /), errors].join unless status.success?
  puts "The signatures in sig/ are valid."
end
