# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUDevicePtr" do
  include DriverHelpers

  let(:pointer) { upload([*0..15].pack("C*")) }

  describe "CUDevice.malloc" do
    it "gives aligned memory of the size asked for" do
      expect(CUDevice.malloc(1000)).to be_a(CUDevicePtr).and have_attributes(nbytes: 1000, freed?: false)
      expect(pointer.address % 256).to eq(0)
    end

    it "comes from cuMemAlloc, and free gives it back", :simulated do
      expect { pointer }.to change { native.calls("cuMemAlloc") }.by(1)
      expect { pointer.free }.to(change { native.calls("cuMemFree") })
    end

    it "refuses a bad size" do
      expect { CUDevice.malloc(0) }.to raise_error(CUInvalidValueError, /0/)
      expect { CUDevice.malloc(2**50) }.to raise_error(CUOutOfMemoryError, /#{2**50}.*free/m)
      expect { CUDevice.malloc((2**64) - 1) }.to raise_error(be_a(CUStandardError) | be_a(RangeError))
      expect_refusal(out_of_range, RangeError) { CUDevice.malloc(_1) }
      expect_refusal(non_integers, TypeError) { CUDevice.malloc(_1) }
    end
  end

  describe "#offset" do
    it "is a new pointer, whose bytes run to the end of the allocation" do
      expect(pointer.offset(12)).to have_attributes(address: pointer.address + 12, nbytes: 4)
      expect(download(pointer.offset(12))).to eq([12, 13, 14, 15])
      expect(pointer.offset(16).nbytes).to eq(0)
    end

    it "may lie anywhere, but be used only within the allocation" do
      [-1, 16, 17, 2**40, -(2**40), 2**62].each do |bytes|
        outside = pointer.offset(bytes)
        expect { download(outside, :uint8, 1) }.to raise_error(CUInvalidValueError, /16/)
        expect(outside.inspect).to start_with("#<CUDevicePtr 0x")
        expect(download(outside.offset(3 - bytes), :uint8, 1)).to eq([3])
      end
    end

    it "does not wrap round into the allocation" do
      expect { download(4.times.reduce(pointer) { |at, _| at.offset(2**62) }, :uint8, 1) }
        .to raise_error(be_a(RangeError) | be_a(CUInvalidValueError))
      expect_refusal([2**64, -(2**70)], RangeError) { pointer.offset(_1) }
      expect_refusal(non_integers, TypeError) { pointer.offset(_1) }
    end
  end

  describe "#free" do
    it "ends every use, through offsets too" do
      inside = pointer.offset(4)
      expect([pointer.free, pointer.free, pointer.freed?, inside.freed?]).to eq([nil, nil, true, true])
      [pointer, inside].each do |freed|
        expect { download(freed, :uint8, 1) }.to raise_error(CUInvalidValueError, /freed/)
        expect { CUMemory.memset(freed, 0, 0) }.to raise_error(CUInvalidValueError, /freed/)
        expect { freed.offset(1) }.to raise_error(CUInvalidValueError, /freed/)
        expect { freed.address }.to raise_error(CUInvalidValueError, /freed/)
        expect_refusal([*CUPointerAttribute.symbols, :NOPE], CUInvalidValueError, /freed/) { freed.attribute(_1) }
        expect(freed.inspect).to include("freed")
      end
    end

    it "leaves alone a later allocation at the same address" do
      pointer.free
      later = upload("x" * 16)
      expect(later).not_to eq(pointer)
      pointer.free
      expect { CUMemory.memset(pointer, 0, 16) }.to raise_error(CUInvalidValueError)
      expect(download(later)).to all(eq("x".ord))
    end

    it "refuses an offset pointer and a module's global" do
      global, = kernels.global("answer")
      expect_refusal([pointer.offset(8), global], CUInvalidValueError, /free/, &:free)
      expect([download(pointer).last, *download(global, :int)]).to eq([15, 42])
    end
  end

  describe "#attribute" do
    it "tells the context, the memory type and the device pointer" do
      inside = pointer.offset(4)
      expect([:CONTEXT, :memory_type, 3].map { inside.attribute(_1) }).to eq([CUContext.current, :DEVICE, inside])
      expect(%i[DEVICE_ORDINAL IS_MANAGED RANGE_START_ADDR].map { inside.attribute(_1) }).to eq([0, 0, pointer.address])
    end

    it "has a host pointer only for memory that the host sees" do
      expect { pointer.attribute(:HOST_POINTER) }.to raise_error(CUInvalidValueError, /host/)
      host = CUDeviceArray.from(:uint8, [7, 8], memory: :managed).pointer.attribute(:HOST_POINTER)
      expect(host).to be_a(MemoryPointer)
      CUMemory.memcpy_htod(pointer, host, 2)
      expect(download(pointer).first(3)).to eq([7, 8, 2])
    end

    it "refuses a bad name" do
      expect_refusal([:NOPE], ArgumentError, /NOPE.*CONTEXT/) { pointer.attribute(_1) }
      expect_refusal([0, 999], CUInvalidValueError) { pointer.attribute(_1) }
      expect_refusal([nil, "CONTEXT", *strangers], TypeError) { pointer.attribute(_1) }
      expect_refusal(out_of_range, RangeError) { pointer.attribute(_1) }
    end
  end

  describe ".wrap" do
    it "uses another owner's memory within the stated size, and never frees it" do
      wrapped = CUDevicePtr.wrap(pointer.address + 4, 4)
      expect(wrapped).to have_attributes(address: pointer.address + 4, nbytes: 4)
      expect(wrapped.attribute(:CONTEXT)).to eq(CUContext.current)
      expect { CUMemory.memset(wrapped, 0, 5) }.to raise_error(CUInvalidValueError)
      expect { wrapped.free }.to raise_error(CUInvalidValueError)
      CUMemory.memset(wrapped, 0, 4)
      expect(download(pointer).first(9)).to eq([0, 1, 2, 3, 0, 0, 0, 0, 8])
    end

    it "refuses bad numbers" do
      expect_refusal(out_of_range, RangeError) { CUDevicePtr.wrap(_1, 4) }
      expect_refusal(out_of_range, RangeError) { CUDevicePtr.wrap(pointer.address, _1) }
      expect_refusal([pointer, *non_integers], TypeError) { CUDevicePtr.wrap(_1, 4) }
      expect { CUDevicePtr.wrap((2**64) - 4, 8) }.to raise_error(be_a(RangeError) | be_a(CUInvalidValueError))
    end
  end

  it "is equal by the place that it stands for" do
    expect({ pointer.offset(4) => :found }[pointer.offset(8).offset(-4)]).to eq(:found)
    expect([pointer.offset(1), pointer.address, nil, *strangers].map { pointer == _1 }).to all(be(false))
    expect(pointer.to_s).to eq("#<CUDevicePtr 0x#{pointer.address.to_s(16)} 16 B>")
  end
end
