# frozen_string_literal: true

require "zlib"

RSpec.describe "the examples" do
  def example_path(name) = File.join(Subprocess::ROOT, "examples", "#{name}.rb")

  it "runs the demo" do
    result = ruby(example_path("demo"))

    expect([result.err, result.status.exitstatus]).to eq(["", 0])
    expect(result.out).to include("STACK_SIZE", "Copied there and back   [1, 2, 3, 4, 5, 6, 7, 8]")
    expect(result.out).to include(SGC::CU.simulated? ? "left out" : "[1, 4, 9, 16, 25, 36, 49, 64]")
  end

  it "gets the CPU's answer from each of the others", :gpu, :nvrtc do
    checks = { "cosine_search" => 2, "mandelbrot" => 1, "pipeline" => 2, "nbody" => 1, "conjugate_gradients" => 1,
               "worker" => 1 }
    Dir.mktmpdir do |folder|
      runs = checks.keys.to_h { |name| [name, Thread.new { ruby(example_path(name), env: { "TMPDIR" => folder }) }] }
      outcomes = runs.transform_values(&:value).transform_values do |result|
        [result.err, result.status.exitstatus, result.out.scan("Matches the CPU").size]
      end

      expect(outcomes).to eq(checks.transform_values { |count| ["", 0, count] })
    end
  end

  # The simulated driver accepts these programs' launches and runs none, so each must notice that its result is wrong.
  describe "when no kernel runs", :nvrtc, :simulated do
    def dry_run(name, *arguments)
      program = "$0 = ARGV.shift; SGC::CU::CUSimulator.record { load $0 }"
      ruby("-rsgc/cuda/simulator", "-e", program, example_path(name), *arguments)
    end

    %w[cosine_search pipeline nbody].each do |name|
      it "reports a mismatch from #{name}" do
        result = dry_run(name, "20")

        expect([result.err, result.status.exitstatus]).to match([/\AMISMATCH in /, 1])
      end
    end

    it "saves a well-formed picture from mandelbrot, and reports a mismatch" do
      Dir.mktmpdir do |folder|
        result = dry_run("mandelbrot", "20", "#{folder}/set.png")
        picture = File.binread("#{folder}/set.png")

        expect([result.err, result.status.exitstatus]).to match([/\AMISMATCH in /, 1])
        expect(picture.unpack("xa3x8a4N2")).to eq(["PNG", "IHDR", 20, 15])
        expect(Zlib.inflate(picture[(picture.index("IDAT") + 4)...-16]).bytesize).to eq(21 * 15)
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
