# frozen_string_literal: true

RSpec.describe "A program written for sgc-ruby-cuda", :no_context do
  def program(name) = File.join(__dir__, "programs", "#{name}.rb")

  def run(*arguments) = ruby("-w", *arguments).then { [_1.out, _1.err, _1.status.exitstatus] }

  it "surveys a device, copies memory and rescues an error" do
    expect(run(program("survey"))).to eq([<<~TEXT, "", 0])
      warp 32, recent true
      stack 2048, cache PREFER_EQUAL
      numbers 3 4 3 4 via DEVICE
      CUFileNotFoundError
    TEXT
  end

  it "computes with each kind of launch" do
    expect(run(program("saxpy"))).to eq(["1111.0 2222.0 3333.0 4444.0\nFloat\n", "", 0])
  end

  it "hands each kind of launch to the driver", :simulated do
    recording = <<~RUBY
      launches = SGC::CU::CUSimulator.record { load ARGV.first }
      p launches.map { [_1.grid.first, _1.block.first, *_1.arguments.unpack("fx20l")] }
    RUBY
    expect(run("-rsgc/cuda/simulator", "-e", recording, program("saxpy")))
      .to eq(["1.0 2.0 3.0 4.0\nFloat\n[[1, 4, 10.0, 4], [2, 2, 100.0, 4], [1, 4, 1000.0, 4]]\n", "", 0])
  end
end
