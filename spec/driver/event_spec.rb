# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUEvent" do
  include DriverHelpers

  let!(:event) { CUEvent.create }
  let!(:stream) { CUStream.create(:NON_BLOCKING) }

  it "takes any number of flags" do
    flags = [[], [0], [:DEFAULT], %i[blocking_sync DISABLE_TIMING], [[:DISABLE_TIMING, 1]]]
    expect(flags.map { CUEvent.create(*_1).record.synchronize.query }).to all(be(true))
  end

  it "refuses bad flags" do
    expect_refusal([:FAST], ArgumentError, /DISABLE_TIMING/) { CUEvent.create(_1) }
    expect_refusal([:INTERPROCESS, 999], CUInvalidValueError, /flags/) { CUEvent.create(_1) }
    expect_refusal(out_of_range, RangeError) { CUEvent.create(_1) }
    expect_refusal([nil, "0", *strangers], TypeError) { CUEvent.create(_1) }
  end

  it "is destroyed after a block, whose value it returns" do
    expect(CUEvent.create { [_1, _1.query] }).to match([be_destroyed, true])
  end

  it "counts as complete before it is recorded" do
    expect(event).to have_attributes(query: true, synchronize: be(event), inspect: "#<CUEvent unrecorded>")
  end

  it "completes with the work before it" do
    earlier = CUEvent.create.record(stream).synchronize
    busy(stream) do
      expect(event.record(stream)).to be(event)
      expect([earlier.query, event.query]).to eq([true, false])
      expect { event.synchronize(timeout: 0.01) }.to raise_error(CUTimeoutError)
    end
    expect(event.synchronize).to be(event).and have_attributes(query: true)
  end

  it "is recorded on the current stream for nil, and on the default one for 0" do
    on_default = CUEvent.create
    busy(stream) do
      stream.with { [event.record, on_default.record(0)] }
      expect([on_default.synchronize(timeout: 2).query, event.query]).to eq([true, false])
    end
  end

  it "outlives the stream that it was recorded on" do
    busy(stream) { event.record(stream) }
    stream.destroy
    expect(event.synchronize.query).to be(true)
  end

  it "refuses every use once destroyed" do
    other = CUEvent.create.record.synchronize
    expect([event.record.destroy, event.destroy, event.destroyed?]).to eq([nil, nil, true])
    calls = [[event, :query], [event, :record], [event, :synchronize], [stream, :wait_event, event],
             [CUStream, :wait_event, event], [CUEvent, :elapsed_time, event, other],
             [CUEvent, :elapsed_time, other, event]]
    expect_refusal(calls, CUInvalidHandleError, /destroyed/) { |to, *call| to.public_send(*call) }
    expect(event.to_s).to eq("#<CUEvent destroyed>")
  end

  describe "of another context" do
    include_context "with a second context"

    it "can be waited for, but not recorded here" do
      foreign = second.with { CUEvent.create.record }
      expect(stream.wait_event(foreign).synchronize.query).to be(true)
      expect { foreign.record(stream) }.to raise_error(CUStandardError, /context/)
    end
  end

  describe ".elapsed_time" do
    it "is in milliseconds" do
      start = CUEvent.create.record(stream).synchronize
      sleep 0.02
      elapsed = CUEvent.elapsed_time(start, event.record(stream).synchronize)
      expect(elapsed).to be_a(Float).and be_between(10, Drivers::PATIENCE * 1000)
      expect(CUEvent.elapsed_time(start, start)).to eq(0)
    end

    it "says why it cannot be known" do
      done = CUEvent.create.record(stream).synchronize
      untimed = CUEvent.create(:DISABLE_TIMING).record.synchronize
      expect { CUEvent.elapsed_time(event, done) }.to raise_error(CUInvalidHandleError, /start.*recorded/)
      expect { CUEvent.elapsed_time(done, untimed) }.to raise_error(CUInvalidHandleError, /stop.*DISABLE_TIMING/)
      busy(stream) do
        expect { CUEvent.elapsed_time(done, event.record(stream)) }.to raise_error(CUNotReadyError, /complete/)
      end
    end

    it "takes only events" do
      expect_refusal([nil, 0, stream, *strangers], TypeError, /CUEvent/) { CUEvent.elapsed_time(event, _1) }
    end
  end
end
