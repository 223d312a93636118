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
  sh RbConfig.ruby, "-rrspec/core", "-e", "RSpec::Core::Runner.invoke", "--", *ENV.fetch("SPEC", "spec").shellsplit
end

desc "Run the Rust tests"
task cargo_test: :nvrtc do
  sh Project.cargo, "test", "--locked", "--workspace", "--exclude", "sgc_cuda"
end
