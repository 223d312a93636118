# frozen_string_literal: true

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
