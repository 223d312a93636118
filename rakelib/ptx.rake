# frozen_string_literal: true

require "digest"
require_relative "support/project"

desc "Regenerate the PTX in ext/driver/kernels from the sources beside it"
task ptx: %i[compile nvrtc] do
  # For the simulated driver, NVRTC would add line information.
  ENV.delete("SGC_CUDA_DRIVER")
  require_relative "../lib/sgc/cuda"

  Dir[File.join(Project::ROOT, "ext/driver/kernels/*.cu")].each do |path|
    name = File.basename(path)
    source = File.read(path)
    ptx = SGC::CU::CUProgram.compile(source, arch: "compute_75", name:, cache: false).ptx
    # NVRTC 13 writes nothing older than compute_75. The kernels use nothing newer than sm_50, so relabelling them
    # lets every CUDA 12.0 driver and GPU load them.
    portable = ptx.sub(/^\.version .*/, ".version 8.0").sub(/^\.target .*/, ".target sm_50")
    File.write(path.sub(/cu\z/, "ptx"), <<~TEXT + portable)
      // Made by `rake ptx`. Do not edit.
      // SHA-256 of #{name}: #{Digest::SHA256.hexdigest(source)}
    TEXT
  end
end
