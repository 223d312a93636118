# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUStream" do
  include DriverHelpers

  let!(:stream) { CUStream.create }
  let!(:independent) { CUStream.create(:NON_BLOCKING) }

  describe ".create" do
    it "gives an idle stream of the current context" do
      expect(stream).to have_attributes(query: true, synchronize: be(stream), context: CUContext.current)
      expect([stream, independent, CUStream.create(1), CUStream.create([:non_blocking])].map(&:address).uniq)
        .to all(be_positive).and have_attributes(size: 4)
    end

    it "destroys it after a block, and returns the block's value" do
      expect(CUStream.create { [_1, _1.query] }).to match([be_destroyed, true])
    end

    it "takes a priority within the device's range" do
      expect([0, -1].map { CUStream.create(priority: _1, &:query) }).to all(be(true))
      expect_refusal([1, -100], RangeError, /priority.*-\d/) { CUStream.create(priority: _1) }
      expect_refusal([2**32, -(2**70)], RangeError) { CUStream.create(priority: _1) }
      expect_refusal([0.0, :high, *strangers], TypeError) { CUStream.create(priority: _1) }
    end

    it "refuses bad flags" do
      expect_refusal([:FAST], ArgumentError, /NON_BLOCKING/) { CUStream.create(_1) }
      expect_refusal([999], CUInvalidValueError, /999|0x3e7/) { CUStream.create(_1) }
      expect_refusal(out_of_range, RangeError) { CUStream.create(_1) }
      expect_refusal([nil, "0", *strangers], TypeError) { CUStream.create(_1) }
    end
  end

  it "is busy until its work is done" do
    busy(stream) do
      expect([stream.query, independent.query]).to eq([false, true])
      expect { stream.synchronize(timeout: 0.01) }.to raise_error(CUTimeoutError)
    end
    expect(stream.synchronize.query).to be(true)
  end

  it "refuses every use once destroyed" do
    event = CUEvent.create
    pointer = CUDevice.malloc(4)
    empty = kernels.function("empty")
    expect([stream.destroy, stream.destroy, stream.destroyed?]).to eq([nil, nil, true])
    calls = [[stream, :query], [stream, :synchronize], [stream, :address], [stream, :wait_event, event],
             [stream, :wait, independent], [independent, :wait, stream], [event, :record, stream],
             [CUMemory, :memset_async, pointer, 0, 4, stream], [CUMemory, :memcpy_async, pointer, "1234", 4, stream],
             [empty, :launch_grid_async, 1, stream], [empty, :launch_kernel, 1, 1, 1, 1, 1, 1, 0, stream, []]]
    expect_refusal(calls, CUInvalidHandleError, /destroyed/) { |to, *call| to.public_send(*call) }
    expect { stream.with { :never } }.to raise_error(CUInvalidHandleError)
    expect(stream.inspect).to match(/\A#<CUStream #\d+ destroyed>\z/)
  end

  describe "#with" do
    include_context "with a second context"

    it "makes it current for the block, however that ends" do
      expect(stream.with { [_1, CUStream.current, independent.with { CUStream.current }, CUStream.current] })
        .to eq([stream, stream, independent, stream])
      expect { stream.with { raise IOError } }.to raise_error(IOError)
      expect(CUStream.current).to eq(CUStream.default)
    end

    it "makes its context current too" do
      there = second.with { CUStream.create }
      expect(there.with { [CUContext.current, CUStream.current] }).to eq([second, there])
      expect(CUContext.stack).to eq([device.primary_context])
      expect(second.with { CUStream.default }).not_to eq(CUStream.default)
    end
  end

  describe "ordering" do
    let!(:other) { CUStream.create(:NON_BLOCKING) }
    let!(:later) { CUEvent.create }

    it "waits for what another stream has queued" do
      busy(other) do
        expect(independent.wait(other)).to be(independent)
        expect { later.record(independent).synchronize(timeout: 0.02) }.to raise_error(CUTimeoutError)
      end
      expect(independent.synchronize.query).to be(true)
    end

    it "waits for an event" do
      event = CUEvent.create
      busy(other) do
        expect(independent.wait_event(event.record(other), 0)).to be(independent)
        expect { later.record(independent).synchronize(timeout: 0.02) }.to raise_error(CUTimeoutError)
      end
      independent.synchronize
      expect(event.query).to be(true)
    end

    it "makes the current stream wait, through the class" do
      event = CUEvent.create
      busy(other) do
        expect(independent.with { CUStream.wait_event(event.record(other)) }).to be_nil
        expect { later.record(independent).synchronize(timeout: 0.02) }.to raise_error(CUTimeoutError)
      end
    end

    it "waits for nothing in an event that was never recorded, or in itself" do
      expect(stream.wait_event(CUEvent.create).wait(stream).synchronize.query).to be(true)
    end

    it "refuses bad arguments" do
      event = CUEvent.create
      expect_refusal([nil, 0, stream, *strangers], TypeError, /CUEvent/) { stream.wait_event(_1) }
      expect_refusal([event, 0, *strangers], TypeError, /CUStream/) { stream.wait(_1) }
      expect_refusal([999], CUInvalidValueError) { stream.wait_event(event, _1) }
      expect_refusal(out_of_range, RangeError) { stream.wait_event(event, _1) }
    end
  end

  describe ".default" do
    let!(:pointer) { upload("\0" * 4) }

    it "is one stream with the address 0, which cannot be destroyed" do
      expect(CUStream.default).to eq(CUStream.default).and have_attributes(address: 0, hash: CUStream.default.hash)
      expect { CUStream.default.destroy }.to raise_error(CUParameterError, /default/)
      expect(CUStream.default.synchronize.query).to be(true)
    end

    it "does not wait for a non-blocking stream" do
      download(pointer)
      busy(independent) do
        CUStream.default.synchronize(timeout: 2)
        expect([download(pointer), independent.query]).to eq([[0] * 4, false])
      end
    end

    it "waits for a busy blocking stream in synchronize" do
      default = CUStream.default
      waiter = busy(stream) { blocked { default.synchronize && stream.query } }
      expect(waiter.value).to be(true)
    end

    # The write goes through a wrapped pointer, so only the streams can order it before the download.
    { "waits for a busy blocking stream in a download" => %i[blocking default],
      "holds up a download on a blocking stream while it is busy" => %i[default blocking] }.each do |title, roles|
      it title do
        writing, reading = { default: CUStream.default, blocking: stream }.values_at(*roles)
        source = Buffer.from(:uint8, [1, 2, 3, 4], pinned: true)
        target = pointer
        download(target)
        reader = busy(writing) do
          CUMemory.memcpy_htod_async(CUDevicePtr.wrap(target.address, 4), source, 4, writing)
          blocked { reading.with { download(target) } }
        end
        expect(reader.value).to eq([1, 2, 3, 4])
      end
    end

    it "holds up later work on a blocking stream while it is busy" do
      source = Buffer.new(:uint8, 4, pinned: true)
      blocking = stream
      busy(CUStream.default) do
        CUMemory.memcpy_htod_async(pointer, source, 4, blocking)
        expect { blocking.synchronize(timeout: 0.05) }.to raise_error(CUTimeoutError)
      end
      expect(blocking.synchronize.query).to be(true)
    end
  end
end
