# frozen_string_literal: true

RSpec.describe "CUTimer" do
  let(:stream) { CUStream.create(:NON_BLOCKING) }
  let(:timer) { CUTimer.new(stream) }

  # Occupies the stream for at least 20 ms.
  def work(on = stream) = busy(on) { sleep 0.025 }

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  it "is on the current stream by default" do
    expect([CUTimer.new.stream, stream.with { CUTimer.new.stream }]).to eq([CUStream.default, stream])
  end

  it "splits in seconds since the last start or split" do
    timer.start
    2.times do
      started = now
      timer.split
      work

      expect(timer.split).to be_between(0.015, now - started + 0.001)
    end
  end

  it "starts afresh" do
    timer.start
    work
    stream.synchronize
    started = now

    expect(timer.start.split).to be <= now - started + 0.001
  end

  it "gives items a second over one split" do
    started = now
    timer.start
    work

    expect(timer.throughput(1000, 3)).to be_between(3000 / (now - started + 0.001), 3000 / 0.015)
  end

  it "measures a block" do
    started = now

    expect(CUTimer.measure { work(CUStream.current) }).to be_between(0.015, now - started + 0.001)
  end

  it "refuses misuse" do
    expect { timer.split }.to raise_error(CUStandardError, /start/)
    expect { timer.start.throughput("5") }.to raise_error(TypeError)
    expect { CUTimer.new(0) }.to raise_error(TypeError)
    expect { CUTimer.measure }.to raise_error(ArgumentError, /block/)
  end
end
