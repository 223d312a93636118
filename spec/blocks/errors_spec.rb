# frozen_string_literal: true

RSpec.describe "An error in a block", :nvrtc do
  include Blocks

  let(:data) { CUDeviceArray.ascending(:int32, 1000) }
  let(:stream) { CUStream.create(:NON_BLOCKING) }

  # Reads past the end of the data from element `first` on.
  def fail_from(first, **options)
    array = data
    CUKernel.times(1000, **options) { |i| array[i + 1000 - first] }
  end

  it "is Ruby's own, names the lowest index, and leaves the context healthy" do
    expect { fail_from(300) }.to raise_error(IndexError, "index 1000 is outside the array (at index 300)")
    expect([fail_from(1000), SGC::CU.healthy?, data.last]).to eq([nil, true, 999])
  end

  it "is the lowest element's, whatever the others raise" do
    expect { CUKernel.times(600) { |i| i > 400 ? Math.sqrt(-i) : 1 / (i - 77) } }
      .to raise_error(ZeroDivisionError, "divided by 0 (at index 77)")
  end

  it "starts its backtrace at the block's line" do
    divide = ->(a) { 10 / a }
    line = __LINE__

    expect { CUKernel.times(1) { divide.call(_1) } }.to raise_error(ZeroDivisionError) do |error|
      expect(error.backtrace.first(3).map { _1[/\A.*?:\d+/] }).to eq([-1, 2, 2].map { "#{__FILE__}:#{line + _1}" })
    end
  end

  it "gives an index for each dimension, and a negative number whole" do
    array = data

    expect { CUKernel.times(3, 4, 5) { |i, j, k| array[-(2**40)] if i + j + k >= 8 } }
      .to raise_error(IndexError, "index -1099511627776 is outside the array (at index [1, 3, 4])")
  end

  it "can be the program's own" do
    stub_const("TooDear", Class.new(StandardError) { def initialize(message = "too dear") = super })

    expect { CUKernel.times(9) { raise TooDear, "over 5" if _1 > 5 } }.to raise_error(TooDear, "over 5 (at index 6)")
    expect { CUKernel.times(9) { raise TooDear if _1 < 9 } }.to raise_error(TooDear, "too dear (at index 0)")
  end

  it "is not raised for an overflow or an index under check: false" do
    array = CUDeviceArray.zeros(:int8, 2)
    view = array[0, 1]
    CUKernel.times(1, check: false) { view[1] = ((2**62) * 4) + 300 }

    expect(array.to_a).to eq([0, 44])
  end

  it "stays with the thread whose block raised" do
    context = CUContext.current
    data
    outcomes = [1000, 5, 1000, 7].map do |first|
      Thread.new { context.with { Array.new(10) { fail_from(first) rescue $ERROR_INFO.message[/\d+\)/] }.uniq } } # rubocop:disable Style/RescueModifier
    end

    expect(outcomes.map(&:value)).to eq([[nil], ["5)"], [nil], ["7)"]])
  end

  describe "that was only queued" do
    let!(:pinned) { Buffer.new(:int32, 1000, pinned: true) }

    before { data.context.synchronize }

    {
      "the stream's synchronize" => -> { stream.synchronize },
      "the context's" => -> { CUContext.synchronize },
      "an event's" => -> { CUEvent.create.record(stream).synchronize },
      "a download" => -> { stream.with { data.to_a } },
      "one into pinned memory" => -> { stream.with { CUMemory.memcpy_dtoh(pinned, data, 4) } },
      "a read of one element" => -> { stream.with { data[0] } },
      "the next block that waits" => -> { stream.with { fail_from(1000) } }
    }.each do |name, wait|
      it "is raised once, by #{name}" do
        stream.with { fail_from(12, wait: false) }

        expect { instance_exec(&wait) }.to raise_error(IndexError, /at index 12/)
        expect { instance_exec(&wait) }.not_to raise_error
      end
    end

    it "is not raised by another stream's wait" do
      stream.with { fail_from(12, wait: false) }
      eventually { stream.query }

      expect { CUStream.default.synchronize }.not_to raise_error
      expect { stream.synchronize }.to raise_error(IndexError)
    end

    it "is each stream's own" do
      stream.with { fail_from(12, wait: false) }
      fail_from(34, wait: false)

      expect { stream.synchronize }.to raise_error(IndexError, /at index 12/)
      expect { CUStream.default.synchronize }.to raise_error(IndexError, /at index 34/)
    end

    it "is raised while the current stream is busy" do
      stream.with { fail_from(12, wait: false) }

      busy { expect { Timeout.timeout(2) { stream.synchronize } }.to raise_error(IndexError, /at index 12/) }
    end

    it "is the first launch's, and later ones are seen after it" do
      [500, 3].each { fail_from(_1, wait: false) }
      expect { CUContext.synchronize }.to raise_error(IndexError, /at index 500/)

      fail_from(9, wait: false)
      expect { CUContext.synchronize }.to raise_error(IndexError, /at index 9/)
    end

    it "outlives its stream" do
      CUStream.create { |own| own.with { fail_from(12, wait: false) } }

      expect { CUContext.synchronize }.to raise_error(IndexError, /at index 12/)
    end
  end

  describe "in a graph" do
    it "is raised after each replay that fails, on the stream of that replay" do
      limit = CUDeviceArray.from(:int32, [100])
      graph = CUGraph.capture { CUKernel.times(10) { |i| raise "late" if i >= limit[0] } }
      graph.launch(stream:)
      stream.synchronize

      [4, 6].each do |first|
        limit.fill(first)
        graph.launch(stream:)
        expect { stream.synchronize }.to raise_error(RuntimeError, "late (at index #{first})")
      end
    end
  end

  it "names a hazard by the block's own lines and variables", :simulated do
    totals = CUDeviceArray.zeros(:int, 8)
    unset = CUDeviceArray.new(:int, 2)
    first = __LINE__ + 2
    run = lambda do
      CUKernel.times(2) do |i|
        value = unset[i]
        totals[i / 2] = value + i
      end
    end

    expect { CUSimulator.check(&run) }.to raise_error(CUSimulator::HazardError) do |error|
      expect(error.hazards.map { [_1.kind, _1.kernel, _1.memory, _1.accesses.first.file, _1.accesses.first.line] })
        .to contain_exactly([:unset_read, "block at #{__FILE__}:#{first}", "`unset`", __FILE__, first + 1],
                            [:race, "block at #{__FILE__}:#{first}", "`totals`", __FILE__, first + 2])
      expect(error.message).to include("of `totals` races with a write (#{__FILE__}:#{first + 2})")
    end
  end
end
