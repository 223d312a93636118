# frozen_string_literal: true

require "shellwords"
require_relative "support/project"

# Finds the NVRTC and the nvJitLink that bin/setup installed, when rake is run by hand.
task :nvrtc do
  %w[nvrtc nvjitlink].each do |tool|
    installed = File.join(Project::ROOT, ".tools/#{tool}/nvidia/cu13/lib")
    ENV["SGC_CUDA_#{tool.upcase}"] ||= installed if Dir.exist?(installed)
  end
end

desc "Run the specs (SPEC names files, SPEC_OPTS gives RSpec's options)"
task spec: %i[compile nvrtc] do
  paths = ENV.fetch("SPEC", "spec").shellsplit
  rspec = %w[-rrspec/core -e RSpec::Core::Runner.invoke --]
  # Some specs fill a GPU's memory, but each process has a simulated driver of its own.
  has_gpu = system(RbConfig.ruby, "-Ilib", "-rsgc/cuda", "-e", "exit SGC::CU.available? && !SGC::CU.simulated?")
  next sh(RbConfig.ruby, *rspec, *paths) if has_gpu || !paths.all? { File.exist?(_1) }

  # Files take unequal times, which spare processes even out.
  sh({ "PARALLEL_TESTS_EXECUTABLE" => RbConfig.ruby }, RbConfig.ruby, "-rparallel_tests", "-rparallel_tests/cli", "-e",
     "ParallelTests::CLI.new.run(ARGV)", "--", "--type", "rspec", "--serialize-stdout", "--combine-stderr",
     "--multiply-processes", "1.5", "--test-options", rspec.shelljoin, *paths)
end

desc "Run the Rust tests"
task cargo_test: :nvrtc do
  sh Project.cargo_environment, Project.cargo, "test", "--locked", "--workspace", "--exclude", "sgc_cuda"
end
