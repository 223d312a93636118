# frozen_string_literal: true

require "digest"
require_relative "support/project"

desc "Regenerate ext/driver/kernels/generators.ptx from generators.cu"
task ptx: %i[compile nvrtc] do
  require_relative "../lib/sgc/cuda"

  folder = File.join(Project::ROOT, "ext/driver/kernels")
  source = File.read(File.join(folder, "generators.cu"))
  ptx = SGC::CU::CUProgram.compile(source, arch: "compute_75", name: "generators.cu", cache: false).ptx
  # NVRTC 13 writes nothing older than compute_75. The kernels use nothing newer than sm_50, so relabelling them
  # lets every CUDA 12.0 driver and GPU load them.
  portable = ptx.sub(/^\.version .*/, ".version 8.0").sub(/^\.target .*/, ".target sm_50")
  File.write(File.join(folder, "generators.ptx"), <<~TEXT + portable)
    // Made by `rake ptx`. Do not edit.
    // SHA-256 of generators.cu: #{Digest::SHA256.hexdigest(source)}
  TEXT
end
