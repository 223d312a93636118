# frozen_string_literal: true

require "zlib"

RSpec.describe "the examples" do
  def example_path(name) = File.join(Subprocess::ROOT, "examples", "#{name}.rb")

  it "runs the demo, with the README's kernel", :nvrtc do
    result = ruby(example_path("demo"))
    kernel = /^ *__global__.*?^  }$/m

    expect([result.err, result.status.exitstatus]).to eq(["", 0])
    expect(result.out).to include("STACK_SIZE", "Copied there and back   [1, 2, 3, 4, 5, 6, 7, 8]",
                                  "1.0, 3.0, 5.0 ... 1999999.0", "Matches the CPU: all 1000000 values")
    expect(File.binread(example_path("demo"))).to include(File.binread("#{Subprocess::ROOT}/README.md")[kernel])
  end

  # For each: its checks, and a size for the simulated driver that takes several blocks. A GPU runs the default size.
  others = { "cosine_search" => [2, 1100], "mandelbrot" => [1, 70], "pipeline" => [2, 1100], "nbody" => [1, 70],
             "conjugate_gradients" => [1, 20], "worker" => [1, 20], "sales_report" => [5, 9000],
             "heat" => [1, 20], "option_price" => [1, 2000], "sales_by_ranks" => [5, 9000] }

  it "knows every example" do
    expect(Dir[example_path("*")])
      .to match_array(["demo", "support", "semantic_search", *others.keys].map { example_path(_1) })
  end

  others.each do |name, (checks, size)|
    it "gets the CPU's answer from #{name}", :nvrtc do
      Dir.mktmpdir do |folder|
        result = ruby(example_path(name), *(size.to_s if SGC::CU.simulated?), env: { "TMPDIR" => folder })

        expect([result.err, result.status.exitstatus, result.out.scan("Matches the CPU").size]).to eq(["", 0, checks])
      end
    end
  end

  it "saves a well-formed picture from mandelbrot", :nvrtc do
    Dir.mktmpdir do |folder|
      result = ruby(example_path("mandelbrot"), "20", "#{folder}/set.png")
      picture = File.binread("#{folder}/set.png")

      expect([result.err, result.status.exitstatus]).to eq(["", 0])
      expect(picture.unpack("xa3x8a4N2C2")).to eq(["PNG", "IHDR", 20, 15, 8, 2])
      parts = picture.scan(/(....)IDAT(?=(.*))/mn).map { |length, rest| rest[0, length.unpack1("N")] }
      expect(Zlib.inflate(parts.join).bytesize).to eq((1 + (20 * 3)) * 15)
    end
  end

  it "runs with no driver chosen, whether or not there is a GPU", :nvrtc do
    result = ruby(example_path("worker"), "3", env: { "SGC_CUDA_DRIVER" => nil })

    expect([result.err, result.status.exitstatus, result.out]).to match(["", 0, include("Matches the CPU")])
  end

  # A recording runs no kernel, so each program must notice that its result is wrong.
  describe "when no kernel runs", :nvrtc, :simulated do
    %w[demo cosine_search mandelbrot heat option_price pipeline nbody].each do |name|
      it "reports a mismatch from #{name}" do
        program = "$0 = ARGV.shift; SGC::CU::CUSimulator.record { load $0 }"
        # Twenty paths scatter so widely that any price would do.
        size = name == "option_price" ? "2000" : "20"
        result = Dir.mktmpdir do |folder|
          ruby("-rsgc/cuda/simulator", "-e", program, example_path(name), size, env: { "TMPDIR" => folder })
        end

        expect([result.err, result.status.exitstatus]).to match([/\AMISMATCH in /, 1])
      end
    end

    it "gets every reply from the forked worker, and reports a mismatch" do
      # Recording would initialise the driver, so it starts in the child.
      program = "def fork(&) = Process.fork { SGC::CU::CUSimulator.record { yield } }; $0 = ARGV.shift; load $0"
      result = ruby("-rsgc/cuda/simulator", "-e", program, example_path("worker"), "20")

      expect([result.err, result.status.exitstatus]).to match([/\AMISMATCH in all 20 replies: value \d+ is 0 /, 1])
    end
  end

  it "shows its usage for a size that is no positive number" do
    result = ruby(example_path("nbody"), "many")

    expect([result.err, result.status.exitstatus]).to match([/\Ausage: .*nbody.rb \[BODIES\]$/, 1])
  end
end
