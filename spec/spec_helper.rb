# frozen_string_literal: true

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__))
require "sgc/cuda"
require "sgc/cuda/simulator"
require "English"
require "fileutils"
require "timeout"
require "tmpdir"

# One suite runs on both drivers: the real one if there is a GPU, unless SGC_CUDA_DRIVER says otherwise.
ENV["SGC_CUDA_DRIVER"] ||= "simulated" unless SGC::CU.available?
ENV["SGC_CUDA_CACHE_DIR"] = Dir.mktmpdir("sgc-cuda-cache")

include SGC::CU # rubocop:disable Style/MixinUsage

Dir["#{__dir__}/support/*.rb"].each { |file| require file }

RSpec.configure do |config|
  # RSpec only falls back on this folder when its executable is named exactly `rspec`.
  config.files_or_directories_to_run = __dir__ if config.files_to_run.empty?
  config.disable_monkey_patching!
  config.order = :random
  Kernel.srand(config.seed)
  config.include Drivers
  config.include Subprocess

  config.filter_run_excluding(SGC::CU.simulated? ? :gpu : :simulated)
  # Where the variable names NVRTC, its absence is a failure.
  config.filter_run_excluding(:nvrtc) unless ENV["SGC_CUDA_NVRTC"] || SGC::CU.libraries[:nvrtc]
  %i[cupti nvml nccl].each { config.filter_run_excluding(_1) unless SGC::CU.simulated? || SGC::CU.libraries[_1] }

  config.before(:suite) { puts "Driver: #{CUDevice.get(0).name}, Ruby #{RUBY_VERSION}" }
  config.after(:suite) { FileUtils.rm_rf(ENV.fetch("SGC_CUDA_CACHE_DIR")) }

  # An example starts on device 0's primary context, or with an empty stack if it is tagged :no_context.
  config.around do |example|
    CUDevice.get(0).select unless example.metadata[:no_context]
    Timeout.timeout(Drivers::PATIENCE) { example.run }
  ensure
    CUContext.pop_current until CUContext.stack.empty?
  end

  config.after do
    # A kernel that nobody waited for would run on into the next example, and hold up its work.
    CUDevice.get(0).primary_context.synchronize
    expect(native.misuses).to be_empty if SGC::CU.simulated?
  end
end
