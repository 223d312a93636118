# frozen_string_literal: true

# The other tasks are in rakelib/. `rake -T` lists them.

desc "Run the specs, the Rust tests, the linters and the RBS check"
task check: %i[spec cargo_test lint rbs]

task default: :spec
