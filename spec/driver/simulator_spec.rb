# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "The simulated driver" do
  include DriverHelpers

  it "is told from the real one" do
    expect(SGC::CU.simulated?).to be(device.name.start_with?("Simulated"))
  end

  it "has controls that refuse to work on a real driver", :gpu do
    calls = [[:record], [:check], [:fail_next, "cuInit", 1], [:hide, "cuInit"], [:hold]]
    expect_refusal(calls, CUNotSupportedError, /SGC_CUDA_DRIVER=simulated/) { CUSimulator.public_send(*_1) { nil } }
  end

  describe "itself", :simulated do
    def with_settings(code, **settings)
      output_of(code, env: settings.transform_keys { "SGC_CUDA_SIMULATED_#{_1.upcase}" })
    end

    it "has two distinct devices of 1 GiB, with an H200's attributes" do
      expect(CUDevice.all).to all(have_attributes(total_mem: 1 << 30, compute_capability: { major: 9, minor: 0 }))
      expect(%i[uuid pci_bus_id].map { CUDevice.all.map(&_1).uniq.size }).to eq([2, 2])
      expect(device.attributes).to include(MULTIPROCESSOR_COUNT: 132, CLOCK_RATE: 1_980_000, L2_CACHE_SIZE: 62_914_560,
                                           MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: 232_448, NUMA_ID: -1)
      expect(driver_version).to eq(13_000)
    end

    it "takes the number of devices and their memory from the environment" do
      expect(with_settings(<<~RUBY, devices: "16", memory: "8")).to eq("16 8388608 SGC::CU::Error::CUOutOfMemoryError")
        print CUDevice.count, " ", CUDevice.get(15).select.device.total_mem, " ", (CUDevice.malloc(9 << 20) rescue $!.class)
      RUBY
    end

    it "can have no device" do
      expect(with_settings("print SGC::CU.available?, (CUDevice.count rescue $!.name)", devices: "0"))
        .to eq("falseERROR_NO_DEVICE")
    end

    it "names a bad setting" do
      [{ devices: "17" }, { devices: "-1" }, { devices: "two" }, { memory: "0" }, { memory: "1G" }].each do |setting|
        expect(with_settings("print SGC::CU.available?, (CUDevice.count rescue $!.message)", **setting))
          .to start_with("false").and include(setting.keys.first.upcase.to_s, setting.values.first)
      end
    end

    it "runs the PTX of any NVRTC 13, though it is newer than the driver" do
      out = CUDeviceArray.zeros(:int, 1)
      newer = File.read(fixture("kernels.ptx")).sub(".version 8.0", ".version 9.5")
      CUModule.load_data(newer).function("read_answer").call(out, threads: 1)

      expect(out.to_a).to eq([42])
    end

    it "refuses a cubin" do
      expect { CUModule.load(fixture("kernels.sm_90.cubin")) }.to raise_error(CUNoBinaryForGPUError)
    end

    it "offers CUSimulator only to those who require it" do
      expect(ruby("-rsgc/cuda", "-e", "print SGC::CU.const_defined?(:CUSimulator)").out).to eq("false")
    end
  end

  describe "CUSimulator.record", :simulated do
    let(:greet) { kernels.function("greet") }

    def answer_read
      CUDeviceArray.zeros(:int, 1).tap { kernels.function("read_answer").call(_1, threads: 1) }.first
    end

    def recorded(run)
      value = nil
      expect(CUSimulator.record(run:) { value = yield }.map(&:name)).to eq(["read_answer"])
      value
    end

    it "returns each launch's name, shape, stream and argument bytes, in order" do
      stream = CUStream.create
      launches = CUSimulator.record do
        greet.call(7, grid: [2, 3], block: [4, 5, 6], shared: 16, stream:)
        kernels.function("empty").call(grid: 1, block: 1)
      end
      expect(launches).to match [
        have_attributes(name: "greet", grid: [2, 3, 1], block: [4, 5, 6], shared: 16, stream: stream.address,
                        arguments: [7].pack("l")),
        have_attributes(name: "empty", stream: 0, arguments: "")
      ]
    end

    it "nests" do
      inner = nil
      outer = CUSimulator.record do
        greet.call(1, threads: 1)
        inner = CUSimulator.record { greet.call(2, threads: 1) }
        greet.call(3, threads: 1)
      end
      expect([outer, inner].map { |all| all.map { _1.arguments.unpack1("l") } }).to eq([[1, 2, 3], [2]])
    end

    it "ends with its block, however that ends" do
      expect { CUSimulator.record { raise IOError } }.to raise_error(IOError)
      expect { CUSimulator.record }.to raise_error(ArgumentError, /block/)
      expect(answer_read).to eq(42)
    end

    it "runs no kernel, unless it and every recording around it is told to" do
      answers = [[false], [true], [false, true], [true, false]].map do |runs|
        runs.reduce(method(:answer_read)) { |inner, run| -> { recorded(run, &inner) } }.call
      end
      expect(answers).to eq([0, 42, 0, 0])
    end
  end

  describe "CUSimulator.fail_next", :simulated do
    it "fails one call for each request, in order" do
      CUSimulator.fail_next("cuMemGetInfo", :error_not_permitted)
      CUSimulator.fail_next(:cuMemGetInfo_v2, 304)
      expect { CUMemory.mem_info }.to raise_error(CUNotPermittedError)
      expect { CUMemory.mem_info }.to raise_error(CUOperatingSystemError)
      expect(CUMemory.mem_info).to include(total: 1 << 30)
    end

    it "refuses what it cannot do" do
      expect_refusal(["cuNope", ""], ArgumentError, /entry point/) { CUSimulator.fail_next(_1, 1) }
      expect_refusal([nil, 1, *strangers], TypeError) { CUSimulator.fail_next(_1, 1) }
      expect_refusal([0, :SUCCESS, :NOPE], ArgumentError) { CUSimulator.fail_next("cuMemGetInfo", _1) }
      expect_refusal(out_of_range, RangeError) { CUSimulator.fail_next("cuMemGetInfo", _1) }
      expect(CUMemory.mem_info).to include(:free)
    end
  end

  describe "CUSimulator.hide", :simulated do
    it "nests, returns the block's value, and ends however the block does" do
      CUSimulator.hide("cuMemGetInfo") do
        expect(CUSimulator.hide(:cuMemGetInfo) { :value }).to eq(:value)
        expect { CUMemory.mem_info }.to raise_error(CUNotSupportedError)
      end
      expect { CUSimulator.hide("cuMemGetInfo") { raise IOError } }.to raise_error(IOError)
      expect(CUMemory.mem_info).to include(:free)
    end

    it "names an unknown entry point" do
      expect { CUSimulator.hide("cuNope") { nil } }.to raise_error(ArgumentError, /cuNope/)
    end
  end

  describe "CUSimulator.hold", :simulated do
    it "keeps one stream busy, and ends however the block does" do
      held, other = Array.new(2) { CUStream.create(:NON_BLOCKING) }
      expect(CUSimulator.hold(held) { [held.query, other.query] }).to eq([false, true])
      expect { CUSimulator.hold(held) { raise IOError } }.to raise_error(IOError)
      expect(held.query).to be(true)
    end

    it "refuses what is no live stream" do
      expect_refusal([:stream, *strangers], TypeError, /CUStream/) { CUSimulator.hold(_1) { nil } }
      expect { CUSimulator.hold(CUStream.create(&:itself)) { nil } }.to raise_error(CUInvalidHandleError)
    end
  end
end
