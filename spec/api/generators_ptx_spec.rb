# frozen_string_literal: true

require "digest"

RSpec.describe "The shipped generators.ptx" do
  let(:source) { File.read(File.join(Subprocess::ROOT, "ext/driver/kernels/generators.cu")) }
  let(:shipped) { File.read(File.join(Subprocess::ROOT, "ext/driver/kernels/generators.ptx")) }

  # Each kernel's name, with the types of its parameters.
  def entries(ptx) = ptx.scan(/\.entry (\w+)\((.*?)\)/m).to_h.transform_values { _1.scan(/\.param \.(\w+)/).flatten }

  it "was made from this source" do
    expect(shipped[/SHA-256 of generators.cu: (\h+)/, 1])
      .to eq(Digest::SHA256.hexdigest(source)), "generators.cu has changed: run `rake ptx`"
  end

  it "asks for no more than CUDA 12.0 and its oldest GPU" do
    expect(shipped.scan(/^\.(?:version|target) .*/)).to eq([".version 8.0", ".target sm_50"])
  end

  it "has the source's kernels and signatures", :nvrtc do
    program = CUProgram.compile(source, arch: "compute_75", name: "generators.cu", cache: false)

    expect(entries(shipped)).to eq(entries(program.ptx))
    expect(entries(shipped).keys).to match_array(program.function_names).and include("ascending")
  end

  it "is in the gem, with its source and the command" do
    gemspec = Gem::Specification.load(File.join(Subprocess::ROOT, "sgc-cuda.gemspec"))

    expect(gemspec.files).to include("ext/driver/kernels/generators.cu", "ext/driver/kernels/generators.ptx",
                                     "exe/sgc-cuda", "lib/sgc/cuda/command/doctor.rb")
    expect(gemspec.executables).to eq(["sgc-cuda"])
  end
end
