# frozen_string_literal: true

RSpec.describe "The :bool element type" do
  [CUDeviceArray, Buffer].each do |kind|
    describe "in a #{kind}" do
      let(:flags) { kind.from(:bool, [true, false, true]) }

      it "is one byte, and true or false" do
        expect([flags.type, flags.element_size, flags.to_binary]).to eq([:bool, 1, "\1\0\1"])
        expect([flags.to_a, flags[0], flags[1], flags.count(true)]).to eq([[true, false, true], true, false, 2])
        expect(flags.inspect).to end_with("bool[3] [true, false, true]>")
      end

      it "is set and filled" do
        flags[0] = false
        expect(flags.to_a).to eq([false, false, true])
        expect(flags.fill(true).to_a).to all(be(true))
      end

      it "reads any byte but zero as true" do
        expect(kind.from(:bool, "\0\2\xff").to_a).to eq([false, true, true])
      end

      it "takes nothing else, and goes nowhere else" do
        [0, 1, nil, 1.0].each { |value| expect { flags.fill(value) }.to raise_error(TypeError, /true or false/) }
        expect { kind.from(:bool, [true, 1]) }.to raise_error(TypeError, /element 1: expected true or false, not 1/)
        expect { kind.from(:uint8, [true]) }.to raise_error(TypeError, /a real number, not true/)
        expect { kind.from(:uint8, flags) }.to raise_error(TypeError, /:uint8, not of :bool/)
      end
    end
  end

  it "is made by zeros, fill and generate, but not from a range of numbers" do
    expect(CUDeviceArray.zeros(:bool, 2).to_a).to eq([false, false])
    expect(CUDeviceArray.fill(:bool, 2, true).to_a).to eq([true, true])
    expect(CUDeviceArray.generate(:bool, 3, &:odd?).to_a).to eq([false, true, false])
    expect { CUDeviceArray.ascending(:bool, 2) }.to raise_error(TypeError, /true and false/)
    expect { CUDeviceArray.random(:bool, 2, 0..1) }.to raise_error(TypeError, /true and false/)
  end

  it "goes to kernels, as an array and as a CUScalar", :nvrtc do
    flip = CUModule.compile(<<~CUDA).function("flip")
      __global__ void flip(bool* flags, bool by, unsigned char* unused) { flags[threadIdx.x] ^= by; }
    CUDA
    flags = CUDeviceArray.from(:bool, [true, false])
    flip.call(flags, CUScalar.new(:bool, true), nil, grid: 1, block: 2)

    expect([flags.to_a, CUScalar.new(:bool, false).value]).to eq([[false, true], false])
    expect { flip.call(flags, true, flags, grid: 1, block: 2) }.to raise_error(TypeError, /uint8, not of bool/)
  end
end
