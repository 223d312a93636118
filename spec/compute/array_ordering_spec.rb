# frozen_string_literal: true

RSpec.describe "An array's order across streams" do
  let!(:array) { CUDeviceArray.zeros(:int, 4) }
  let!(:slow) { CUStream.create(:NON_BLOCKING) }
  let!(:fast) { CUStream.create(:NON_BLOCKING) }
  let!(:host) { Buffer.from(:int, [1] * 4, pinned: true) }

  # Queues `earlier` on a busy stream and the block on an idle one, which must then wait.
  def behind(earlier, &later)
    CUContext.synchronize
    busy(slow) do
      slow.with { earlier.call }
      fast.with { later.call }.tap { expect { fast.synchronize(timeout: 0.005) }.to raise_error(CUTimeoutError) }
    end
  end

  # The driver's own order between these two does not keep it from reading a small pinned source early.
  { "the default stream to a blocking one" => 0, "a blocking stream to the default one" => 1 }.each do |way, turn|
    context "through pinned memory, from #{way}" do
      let!(:streams) { [CUStream.default, CUStream.create].rotate(turn) }

      def uploaded_after
        CUContext.synchronize
        busy(streams.first) do
          streams.first.with { yield host }
          array.write(host, stream: streams.last)
        end
        array.to_a
      end

      it "holds for an upload of what a download brings" do
        source = CUDeviceArray.fill(:int, 4, 7)

        expect(uploaded_after { source.read(into: _1) }).to eq([7] * 4)
      end

      it "holds for an upload of what a kernel writes" do
        store = kernels.function("store(int*, int)")

        expect(uploaded_after { store.call(_1, 7, grid: 1, block: 1) }).to eq([7, 1, 1, 1])
      end
    end
  end

  {
    "a fill" => -> { -> { array.fill(1) } },
    "a fill of a view" => -> { -> { array[0, 2].fill(1) && array[2, 2].fill(1) } },
    "a small upload" => -> { -> { array.write([1] * 4) } },
    "a pinned upload" => -> { -> { array.write(host) } },
    "a graph" => -> { CUGraph.capture { array.fill(1) }.method(:launch) }
  }.each do |name, prepare|
    context "with #{name} queued" do
      let!(:earlier) { instance_exec(&prepare) }

      it "holds for a fill" do
        behind(earlier) { array[1, 2].fill(2) }

        expect(array.to_a).to eq([1, 2, 2, 1])
      end

      it "holds for a write" do
        behind(earlier) { array.write([2], at: 3) }

        expect(array.to_a).to eq([1, 1, 1, 2])
      end

      it "holds for a read" do
        result = Buffer.new(:int, 4, pinned: true)
        behind(earlier) { array.read(into: result) }

        expect(result.to_a).to eq([1] * 4)
      end

      it "holds for a copy" do
        expect(behind(earlier) { array.copy }.to_a).to eq([1] * 4)
      end
    end
  end

  it "does not overwrite what a queued copy has yet to read" do
    other = CUDeviceArray.fill(:int, 4, 9)
    behind(-> { other.write(array) }) { array.fill(2) }

    expect([other.to_a, array.to_a]).to eq([[0] * 4, [2] * 4])
  end

  it "makes a download wait" do
    reader = busy(slow) do
      slow.with { array.fill(1) }
      Thread.new { fast.with { array.to_a } }.tap { |thread| expect(thread.join(0.02)).to be_nil }
    end

    expect(reader.value).to eq([1] * 4)
  end

  it "comes after its allocation" do
    made = nil
    behind(-> { made = CUDeviceArray.new(:int, 4) }) { made.fill(3) }

    expect(made.to_a).to eq([3] * 4)
  end

  it "does not reuse freed memory while another stream still uses it" do
    successors = busy(slow) do
      slow.with { array.fill(1) }
      array.free
      Array.new(4) { CUDeviceArray.fill(:int, 4, 2) }
    end
    CUContext.synchronize

    expect(successors.map(&:to_a)).to all(eq([2] * 4))
  end

  it "does not hold up another array", :simulated do
    busy(slow) do
      slow.with { array.fill(1) }

      expect(fast.with { CUDeviceArray.fill(:int, 2, 5).to_a }).to eq([5, 5])
    end
  end

  describe "with kernels" do
    let!(:add) { kernels.function("math::add") }
    let!(:ones) { CUDeviceArray.fill(:int, 4, 1) }

    def increment = add.call(array, ones, array, 4, threads: 4)

    it "puts a launch after the array's own operation" do
      behind(-> { array.fill(10) }) { increment }

      expect(array.to_a).to eq([11] * 4)
    end

    it "puts the array's own operation after a launch" do
      behind(-> { increment }) { array.fill(10) }

      expect(array.to_a).to eq([10] * 4)
    end

    it "leaves the order of two kernels to the program", :simulated do
      busy(slow) do
        slow.with { increment }
        fast.with { increment }

        expect(fast.query).to be(true)
      end
    end
  end
end
