# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Copies and fills" do
  include DriverHelpers

  def place(kind, bytes)
    kind == :device ? upload(bytes.pack("C*")) : Buffer.from(:uint8, bytes, pinned: kind == :pinned)
  end

  def contents(place) = place.is_a?(Buffer) ? place.to_a : download(place)

  let(:pointer) { place(:device, [0] * 8) }
  let(:stream) { CUStream.create(:NON_BLOCKING) }

  %i[device pageable pinned].repeated_permutation(2) do |from_kind, to_kind|
    direction = [from_kind, to_kind].map { _1 == :device ? "d" : "h" }.join("to")
    names = ["memcpy", *("memcpy_#{direction}" unless direction == "htoh")]

    describe "from #{from_kind} to #{to_kind} memory" do
      let(:from) { place(from_kind, [*1..8]) }

      it "copy just the bytes asked for" do
        names.each do |name|
          to = place(to_kind, [0] * 8)
          expect(CUMemory.public_send(name, to, from, 2)).to be_nil
          expect(CUMemory.public_send("#{name}_async", to.offset(5), from.offset(6), 2, stream)).to be_nil
          expect(CUMemory.public_send(name, to.offset(8), from, 0)).to be_nil
          stream.synchronize
          expect(contents(to)).to eq([1, 2, 0, 0, 0, 7, 8, 0])
        end
      end

      it "check both ends, give both sizes and change nothing" do
        to = place(to_kind, [0] * 8)
        names.flat_map { [_1, "#{_1}_async"] }.each do |name|
          [[to.offset(3), from], [to, from.offset(3)]].each do |ends|
            expect { CUMemory.public_send(name, *ends, 7) }.to raise_error(CUInvalidValueError, /\b7\b.*\b[58]\b/)
          end
          expect { CUMemory.public_send(name, to, from.offset(-1), 1) }.to raise_error(CUInvalidValueError)
          expect { CUMemory.public_send(name, to.offset(1), from, (2**64) - 1) }.to raise_error(CUInvalidValueError)
        end
        expect(contents(to)).to all(eq(0))
      end
    end
  end

  it "take a String as a source, by its bytes" do
    CUMemory.memcpy_htod(pointer, "é\0z", 4)
    CUMemory.memcpy(pointer.offset(4), "abcdef", 4)
    expect(download(pointer)).to eq("é\0zabcd".bytes)
    expect { CUMemory.memcpy_htod(pointer, "abc", 4) }.to raise_error(CUInvalidValueError, /\b4\b.*\b3\b/)
    expect { CUMemory.memcpy_dtoh(+"abcd", pointer, 4) }.to raise_error(TypeError, /String/)
  end

  it "let a String change as soon as the call returns" do
    [8, 1 << 20, 24 << 20].each do |size|
      text = "a" * size
      target = CUDevice.malloc(size)
      CUMemory.memcpy_htod_async(target, text, size, stream)
      [0, size - 1].each { text.setbyte(_1, 0) }
      stream.synchronize
      expect([0, size - 1].flat_map { download(target.offset(_1), :uint8, 1) }).to eq("aa".bytes)
    end
  end

  it "move a large, odd number of bytes between odd addresses" do
    bytes = Random.new(1).bytes((20 << 20) + 13)
    size = bytes.bytesize
    target = CUDevice.malloc(size + 3).offset(3)
    back = Buffer.new(:uint8, size + 1)
    CUMemory.memcpy_htod(target, bytes, size)
    CUMemory.memcpy_dtoh(back.offset(1), target, size)
    expect(back.to_binary.eql?("\0".b + bytes)).to be(true)
  end

  it "queue the work of pinned and device memory, and return" do
    from = place(:pinned, [*1..8])
    to = place(:pinned, [0] * 8)
    middle = CUDevice.malloc(8)
    # The driver loads its own kernels at their first use, which may wait for the device.
    CUMemory.memset(pointer, 0, 2)
    CUMemory.memcpy_dtod(middle, pointer, 8)
    busy(stream) do
      CUMemory.memcpy_htod_async(pointer, from, 8, stream)
      CUMemory.memset_async(pointer, 9, 2, stream)
      stream.with { CUMemory.memcpy_dtod_async(middle, pointer, 8, nil) }
      CUMemory.memcpy_dtoh_async(to, middle, 8, stream)
      expect(stream.query).to be(false)
    end
    expect(to.to_a).to eq([9, 9, 3, 4, 5, 6, 7, 8])
  end

  it "take 0, or any other non-stream, as the default stream" do
    [0, :default, "stream", *strangers].each_with_index do |given, index|
      CUMemory.memcpy_htod_async(pointer.offset(index), "\1", 1, given)
    end
    expect(download(pointer)).to eq([1, 1, 1, 1, 1, 1, 0, 0])
  end

  it "refuse ends of the wrong kind" do
    host = Buffer.new(:uint8, 8)
    wrong = [[:memcpy_htod, host, host], [:memcpy_htod, pointer, pointer], [:memcpy_dtoh, pointer, pointer],
             [:memcpy_dtoh, host, host], [:memcpy_dtod, pointer, host], [:memcpy_dtod, pointer, "12345678"]]
    expect_refusal(wrong, TypeError, /host|device/) { CUMemory.public_send(*_1, 8) }
    expect_refusal([nil, pointer.address, [1], *strangers], TypeError) { CUMemory.memcpy(_1, host, 1) }
    expect_refusal([nil, pointer.address, [1], *strangers], TypeError) { CUMemory.memcpy(host, _1, 1) }
  end

  it "refuse a bad count" do
    expect_refusal(out_of_range, RangeError) { CUMemory.memcpy(pointer, "12345678", _1) }
    expect_refusal(non_integers, TypeError) { CUMemory.memcpy(pointer, "12345678", _1) }
    expect(download(pointer)).to all(eq(0))
  end

  describe "memset" do
    it "fills just the bytes asked for, in every kind of memory" do
      %i[device pageable pinned].each do |kind|
        target = place(kind, [0] * 8)
        expect(CUMemory.memset(target.offset(1), 255, 3)).to be_nil
        expect(CUMemory.memset_async(target.offset(6), 7, 2, stream)).to be_nil
        stream.synchronize
        expect(contents(target)).to eq([0, 255, 255, 255, 0, 0, 7, 7])
      end
    end

    it "changes nothing when an argument is bad" do
      expect { CUMemory.memset(pointer, 1, 9) }.to raise_error(CUInvalidValueError, /\b9\b.*\b8\b/)
      expect { CUMemory.memset_async(pointer.offset(-1), 1, 2) }.to raise_error(CUInvalidValueError)
      expect_refusal([256, *out_of_range], RangeError) { CUMemory.memset(pointer, _1, 8) }
      expect_refusal(out_of_range, RangeError) { CUMemory.memset(pointer, 1, _1) }
      expect_refusal(non_integers, TypeError) { CUMemory.memset(pointer, _1, 8) }
      expect_refusal([nil, +"text", *strangers], TypeError) { CUMemory.memset(_1, 1, 1) }
      expect(download(pointer)).to all(eq(0))
    end
  end

  describe "across contexts" do
    include_context "with a second context"

    it "work on a stream of either, and leave the stack as it was" do
      there, stream_there = second.with { [upload("abcdefgh"), CUStream.create] }
      CUMemory.memcpy_dtod(pointer, there, 4)
      CUMemory.memcpy_dtod_async(pointer.offset(4), there.offset(4), 4, stream_there)
      stream_there.synchronize
      expect(download(pointer)).to eq("abcdefgh".bytes)
      expect(there.attribute(:CONTEXT)).to eq(second)
      expect(CUContext.stack).to eq([device.primary_context])
    end

    it "need no current context" do
      target = pointer
      CUContext.pop_current
      CUMemory.memset(target, 3, 8)
      expect([download(target).uniq, CUContext.current]).to eq([[3], nil])
    end
  end

  it "are module functions" do
    names = %w[memcpy memcpy_htod memcpy_dtoh memcpy_dtod memset].flat_map { [_1.to_sym, :"#{_1}_async"] }
    expect(CUMemory.private_instance_methods).to contain_exactly(*names, :mem_info)
    Object.new.extend(CUMemory).instance_exec(pointer) { memcpy_htod(_1, "x", 1) }
    expect(download(pointer).first).to eq("x".ord)
  end

  it "come with the device's free and total memory" do
    expect(CUMemory.mem_info).to match(free: be_between(1, device.total_mem), total: device.total_mem)
  end
end
