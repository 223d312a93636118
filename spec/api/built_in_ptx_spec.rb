# frozen_string_literal: true

require "digest"

RSpec.describe "The built-in kernels" do
  # Each kernel's name, with the types of its parameters.
  def entries(ptx) = ptx.scan(/\.entry (\w+)\((.*?)\)/m).to_h.transform_values { _1.scan(/\.param \.(\w+)/).flatten }

  { "condition" => "test_flag", "generators" => "ascending", "strided" => "copy_strided" }.each do |name, kernel|
    describe "in #{name}.ptx" do
      let(:source) { File.read(File.join(Subprocess::ROOT, "ext/driver/kernels/#{name}.cu")) }
      let(:shipped) { File.read(File.join(Subprocess::ROOT, "ext/driver/kernels/#{name}.ptx")) }

      it "were made from this source" do
        expect(shipped[/SHA-256 of #{name}.cu: (\h+)/, 1])
          .to eq(Digest::SHA256.hexdigest(source)), "#{name}.cu has changed: run `rake ptx`"
      end

      it "ask for no more than CUDA 12.0 and its oldest GPU" do
        expect(shipped.scan(/^\.(?:version|target) .*/)).to eq([".version 8.0", ".target sm_50"])
      end

      it "have the source's names and signatures", :nvrtc do
        program = CUProgram.compile(source, arch: "compute_75", name: "#{name}.cu", cache: false)

        expect(entries(shipped)).to eq(entries(program.ptx))
        expect(entries(shipped).keys).to match_array(program.function_names).and include(kernel)
      end
    end
  end

  it "are in the gem, with their source and the command" do
    gemspec = Gem::Specification.load(File.join(Subprocess::ROOT, "sgc-cuda.gemspec"))
    kernels = %w[condition generators strided].product(%w[cu ptx]).map { "ext/driver/kernels/#{_1.join(".")}" }

    expect(gemspec.files).to include(*kernels, "exe/sgc-cuda", "lib/sgc/cuda/command/doctor.rb")
    expect(gemspec.executables).to eq(["sgc-cuda"])
  end
end
