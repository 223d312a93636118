# frozen_string_literal: true

require "stringio"
require_relative "helpers"

RSpec.describe "Buffer" do
  include DriverHelpers

  { int: "l", long: "q", int8: "c", int16: "s", int32: "l", int64: "q",
    uint8: "C", uint16: "S", uint32: "L", uint64: "Q" }.each do |type, directive|
    it "holds the whole range of #{type}, and nothing else", :no_context do
      bits = [0].pack(directive).bytesize * 8
      least, most = type.start_with?("u") ? [0, (2**bits) - 1] : [-(2**(bits - 1)), (2**(bits - 1)) - 1]
      buffer = Buffer.new(type, 3)
      buffer[0] = least
      buffer[2] = most
      expect_refusal([least - 1, most + 1, 10**40], RangeError) { buffer[1] = _1 }
      expect_refusal([1.0, 1r / 2, *non_integers], TypeError) { buffer[1] = _1 }
      expect([buffer[0], buffer[1], buffer[2]]).to eq([least, 0, most])
      expect(buffer).to have_attributes(size: 3, type:, element_size: bits / 8, nbytes: 3 * bits / 8,
                                        to_binary: [least, 0, most].pack("#{directive}*"))
      expect(Buffer.element_size(type)).to eq(bits / 8)
    end
  end

  { %i[half float16] => [0x2e66].pack("S"), %i[bfloat16] => [0x3dcd].pack("S"), %i[float float32] => [0.1].pack("f"),
    %i[double float64] => [0.1].pack("d") }.each do |types, tenth|
    it "holds any real number as the nearest #{types.first}", :no_context do
      types.each do |type|
        expect(Buffer.from(type, [0.1]).to_binary).to eq(tenth)
        buffer = Buffer.from(type, [3, 1r / 4, -Float::INFINITY, Float::NAN, -0.0])
        expect_refusal([nil, "1", 1i, true, *strangers], TypeError) { buffer[0] = _1 }
        expect_refusal([10**400], RangeError) { buffer[0] = _1 }
        expect(buffer.map(&:to_s)).to eq(%w[3.0 0.25 -Infinity NaN -0.0])
      end
    end
  end

  it "does not turn a finite number into an infinity" do
    { half: 70_000, bfloat16: 1e39, float: -1e39 }.each do |type, value|
      expect { Buffer.new(type, 1)[0] = value }.to raise_error(RangeError, /#{type}/)
    end
  end

  it "refuses a bad type or size" do
    expect_refusal([:quad], ArgumentError, /quad.*float/) { Buffer.new(_1, 1) }
    expect_refusal([:quad], ArgumentError, /quad.*float/) { Buffer.element_size(_1) }
    expect_refusal([nil, 4, *strangers], TypeError) { Buffer.new(_1, 1) }
    expect_refusal(non_integers, TypeError) { Buffer.new(:int, _1) }
    expect_refusal([*out_of_range, 2**62], be_a(RangeError) | be_a(ArgumentError)) { Buffer.new(:int64, _1) }
  end

  it "reports a size that the host cannot give with an error that a plain rescue catches" do
    expect { Buffer.new(:uint8, 2**60) }.to raise_error(CUOutOfMemoryError, /#{2**60}/)
    expect { Buffer.new(:uint8, 2**60, pinned: true) }.to raise_error(CUStandardError, /#{2**60}/)
  end

  [false, true].each do |pinned|
    describe(pinned ? "pinned" : "pageable") do
      let(:buffer) { Buffer.from(:int, 10..15, pinned:) }

      it "is zeroed, even where other values were" do
        Buffer.new(:int, 1000, pinned:).fill(-1).free
        expect(Buffer.new(:int, 1000, pinned:)).to have_attributes(pinned?: pinned, size: 1000, uniq: [0])
      end

      it "may be empty" do
        expect(Buffer.new(:float, 0, pinned:)).to have_attributes(to_a: [], to_binary: "", nbytes: 0, free: nil)
      end

      it "raises for an index outside 0...size" do
        expect_refusal([-1, 6, 2**32, 2**64, -(2**70)], IndexError) { buffer[_1] }
        expect_refusal([-1, 6, 2**32, 2**64, -(2**70)], IndexError) { buffer[_1] = 0 }
        expect_refusal(non_integers, TypeError) { buffer[_1] }
        expect_refusal(non_integers, TypeError) { buffer[_1] = 0 }
        expect(buffer.to_a).to eq([*10..15])
      end

      it "is Enumerable" do
        expect(buffer).to have_attributes(sum: 75, minmax: [10, 15], first: 10, last: 15)
        expect([buffer.each.size, buffer.select(&:even?)]).to eq([6, [10, 12, 14]])
      end

      it "gives views that share its memory, for the ranges that an Array takes" do
        [1..3, 1...3, (4..), (..1), -2..-1, 4..99, 6..7, 7..8, -9..2].each do |range|
          expect(buffer[range]&.to_a).to eq([*10..15][range])
        end
        view = buffer[2, 2]
        view[1] = 0
        expect { view[2] = 0 }.to raise_error(IndexError)
        expect(buffer.to_a).to eq([10, 11, 12, 0, 14, 15])
      end

      it "is written at an index, and read into a String, an IO or a buffer" do
        expect(buffer.write([1, 2], at: 1).write([7].pack("l"), at: 5)).to be(buffer)
        bytes = [10, 1, 2, 13, 14, 7].pack("l*")
        expect(buffer.read).to eq(bytes).and have_attributes(encoding: Encoding::BINARY)
        expect(buffer.read(into: StringIO.new(String.new)).string).to eq(bytes)
        expect(buffer.read(into: Buffer.new(:int, 6))).to eq(buffer)
      end

      it "is unchanged by a write that does not fit" do
        expect { buffer.write([1, 2], at: 5) }.to raise_error(be_a(IndexError) | be_a(CUInvalidValueError))
        expect { buffer.write([1, 2**40]) }.to raise_error(RangeError)
        expect { buffer.write([1, nil]) }.to raise_error(TypeError)
        expect { buffer.write("12345") }.to raise_error(ArgumentError, /5/)
        expect { buffer.write(Buffer.new(:float, 1)) }.to raise_error(TypeError, /float/)
        expect(buffer.to_a).to eq([*10..15])
      end

      it "is freed once, with its views and pointers" do
        view = buffer[1..]
        pointer = buffer.offset(1)
        expect { view.free }.to raise_error(CUInvalidValueError)
        expect([buffer.free, buffer.free, buffer.freed?, view.freed?]).to eq([nil, nil, true, true])
        calls = [[buffer, :[], 0], [buffer, :[]=, 0, 1], [buffer, :to_a], [buffer, :to_binary], [view, :[], 0],
                 [CUMemory, :memcpy, pointer, "abcd", 4]]
        expect_refusal(calls, CUInvalidValueError, /freed/) { |to, *call| to.public_send(*call) }
        expect(buffer.inspect).to include("freed")
      end
    end
  end

  it "waits, when touched, for a queued copy that uses it" do
    source = upload([1, 2].pack("l*"))
    buffer = Buffer.new(:int, 2, pinned: true)
    stream = CUStream.create(:NON_BLOCKING)
    reader = busy(stream) do
      CUMemory.memcpy_dtoh_async(buffer, source, 8, stream)
      blocked { buffer[1] }
    end
    expect(reader.value).to eq(2)
  end

  it "shows a few elements" do
    expect(Buffer.from(:int, 1..1000).inspect).to eq("#<Buffer int[1000] [1, 2, 3, 4, ..., 1000]>")
  end

  describe "#offset" do
    let(:buffer) { Buffer.from(:int16, 0..7) }

    it "counts elements, and the MemoryPointer's own counts bytes" do
      pointer = buffer.offset(3)
      expect(pointer).to be_a(MemoryPointer).and eq(buffer.offset(0).offset(6)).and eql(buffer.offset(4).offset(-2))
      expect(pointer).not_to eq(buffer.offset(2))
      CUMemory.memset(pointer.offset(2), 0, 4)
      expect(buffer.to_a).to eq([0, 1, 2, 3, 0, 0, 6, 7])
    end

    it "refuses what is no Integer" do
      expect_refusal(non_integers, TypeError) { buffer.offset(_1) }
      expect_refusal(non_integers, TypeError) { buffer.offset(0).offset(_1) }
    end
  end
end
