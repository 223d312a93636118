# frozen_string_literal: true

RSpec.describe "CUStreamContext" do
  let(:own) { CUStreamContext.create(0) }

  after { own.destroy }

  def defaults = [CUStreamContext.current, CUContext.current, CUStream.current]

  describe ".standard" do
    it "is one for each device, permanent, on the default stream of the primary context" do
      standard = CUStreamContext.standard

      expect([CUStreamContext.standard(0), Thread.new { CUStreamContext.standard(device) }.value]).to all(be(standard))
      expect(standard).to have_attributes(device:, context: device.primary_context, stream: CUStream.default, index: 0)
      expect { standard.destroy }.to raise_error(CUInvalidHandleError, /permanent/)
    end

    it "is of device 0 with no current context, and makes none current", :no_context do
      expect([CUStreamContext.standard.device, CUContext.stack]).to eq([device, []])
    end

    it "is of the current device", :simulated do
      CUDevice.get(1).select

      expect([CUStreamContext.standard, CUStreamContext.local].map { _1.device.ordinal }).to eq([1, 1])
    end

    it "refuses what is no device" do
      expect { CUStreamContext.standard(99) }.to raise_error(CUInvalidDeviceError, /99/)
      expect { CUStreamContext.standard("0") }.to raise_error(TypeError)
    end
  end

  describe ".create" do
    it "makes each part on first use, and once", :simulated do
      makers = %w[cuStreamCreateWithPriority cuEventCreate cuMemHostAlloc]

      expect { own }.not_to(change { makers.map { |name| native.calls(name) } })
      %i[stream aux_stream event page_locked workspace random timer blas sparse].each do |part|
        first = own.public_send(part)
        expect(own.public_send(part)).to be(first)
      end
    end

    it "has streams of its own, which do not wait for the default one" do
      streams = [own.stream, own.aux_stream]
      array = CUDeviceArray.zeros(:int, 1).tap(&:first)
      expect([*streams, CUStream.default].uniq.size).to eq(3)

      busy(CUStream.default) do
        streams.each { |stream| stream.with { array.fill(1) } && stream.synchronize(timeout: 3) }
        expect(own.synchronize(timeout: 3)).to be(own)
        expect(CUStream.default.query).to be(false)
      end
    end

    it "waits for its stream" do
      busy(own.stream) { expect { own.synchronize(timeout: 0.01) }.to raise_error(CUTimeoutError) }
    end

    it "destroys what it made, and refuses later use" do
      parts = [own.stream, own.aux_stream, own.event]
      scratch = own.workspace.fetch(:sums, 1)
      own.destroy

      expect([own, *parts]).to all(be_destroyed)
      expect(scratch).to be_freed
      %i[stream select blas synchronize].each do |name|
        expect { own.public_send(name) }.to raise_error(CUInvalidHandleError, /destroyed/)
      end
    end

    it "never destroys a borrowed stream" do
      [CUStream.create, CUStream.default].each do |stream|
        expect(CUStreamContext.create(0, stream:) { CUStream.current }).to eq(stream)
        expect(stream.synchronize).not_to be_destroyed
      end
    end

    it "borrows no stream of another device", :simulated do
      expect { CUStreamContext.create(1, stream: CUStream.create) }.to raise_error(CUInvalidHandleError, /device 1/)
    end

    it "refuses bad values" do
      [{ stream: 0 }, { seed: "1" }].each do |bad|
        expect do
          CUStreamContext.create(0, **bad)
        end.to raise_error(TypeError)
      end
      expect { CUStreamContext.create(0, allocator: :fast) }.to raise_error(/:plain/)
    end
  end

  describe ".local" do
    it "is one for each Thread and index, shared by its Fibers" do
      first, again, in_fiber, second, listed = Thread.new do
        [CUStreamContext.local(0), CUStreamContext.local(device), Fiber.new { CUStreamContext.local(0) }.resume,
         CUStreamContext.local(0, index: 1), CUStreamContext.locals]
      end.value

      expect([again, in_fiber]).to all(be(first))
      expect([listed, listed.map(&:index)]).to eq([[first, second], [0, 1]])
      expect(CUStreamContext.local(0)).not_to eq(first)
      expect(Thread.new { CUStreamContext.locals }.value).to eq([])
    end

    it "is released after its thread ends, and its arrays stay valid" do
      thread = Thread.new { CUStreamContext.local(0).with { [CUStream.current, CUDeviceArray.fill(:int, 2, 5)] } }
      stream, array = thread.value

      expect([stream.destroyed?, array.to_a]).to eq([true, [5, 5]])
    end

    it "does not pile up behind threads that are killed" do
      streams = Queue.new
      5.times do
        thread = Thread.new { (streams << CUStreamContext.local(0).stream) && sleep }
        eventually { thread.stop? && !streams.empty? }
        thread.kill.join
      end
      Thread.new { CUStreamContext.local(0) }.join

      expect(Array.new(streams.size) { streams.pop }).to all(be_destroyed)
    end
  end

  describe "as the default" do
    it "lasts for the block, however that ends" do
      before = defaults

      expect(own.with { defaults }).to eq([own, own.context, own.stream])
      expect { own.with { raise IOError } }.to raise_error(IOError)
      expect(own.with { CUStreamContext.standard.with { CUStream.current } }).to eq(CUStream.default)
      expect(defaults).to eq(before)
    end

    it "lasts for the thread after select", :no_context do
      expect(own.select).to be(own)
      expect(defaults).to eq([own, own.context, own.stream])
      expect(Thread.new { CUStreamContext.current }.value).to be_nil
    end

    it "gives way to the default stream when it is destroyed" do
      own.select.destroy

      expect([CUStreamContext.current, CUDeviceArray.fill(:int, 1, 2).to_a]).to eq([nil, [2]])
    end

    it "lends new arrays its allocator, unless they name one" do
      CUMemoryPool.create do |pool|
        expect { own.allocator = pool }.to change(own, :allocator).from(CUMemoryPool.default).to(pool)
        arrays = own.with { [nil, :plain].map { |allocator| CUDeviceArray.new(:uint8, 1024, allocator:) } }
        own.allocator = :plain
        arrays << own.with { CUDeviceArray.new(:uint8, 1024) }

        expect([own.allocator, pool.stats[:used]]).to eq([:plain, arrays.first.nbytes])
      end
    end

    it "seeds CUDeviceArray.random when no seed is given" do
      draws = [5, 5, 6].map do |seed|
        CUStreamContext.create(0, seed:) do
          Array.new(2) { CUDeviceArray.random(:long, 2, 0..(2**60)).to_a }
        end
      end

      expect(draws[0]).to eq(draws[1])
      expect(draws.flatten(1).uniq.size).to eq(4)
    end
  end

  describe "parts" do
    it "include a Random from its seed" do
      expect(CUStreamContext.create(0, seed: 5) { |seeded| seeded.random.rand }).to eq(Random.new(5).rand)
    end

    it "include an event with timing off" do
      event = own.event.record(own.stream).synchronize

      expect { CUEvent.elapsed_time(event, event) }.to raise_error(CUStandardError, /timing/i)
    end

    it "include 1,024 pinned ints", :no_context do
      expect(own.page_locked).to have_attributes(type: :int, size: 1024, pinned?: true)
    end

    it "are bound to its stream" do
      expect([own.timer, own.blas, own.sparse].map(&:stream)).to all(eq(own.stream))
    end

    it "include one lock for all threads" do
      expect(CUStreamContext.mutex).to be_a(Mutex).and be(Thread.new { CUStreamContext.mutex }.value)
    end
  end

  describe "#workspace" do
    let(:workspace) { own.workspace }

    it "only grows, in steps of 512 bytes" do
      expect([1, 512, 513, 4, 2048].map { |nbytes| workspace.fetch(:sums, nbytes).nbytes })
        .to eq([512, 512, 1024, 1024, 2048])
    end

    it "keeps its contents until it grows" do
      first = workspace.fetch(:sums, 8)
      CUDeviceArray.view(first, :int, 2).fill(7)
      expect(CUDeviceArray.view(workspace.fetch(:sums, 500), :int, 2).to_a).to eq([7, 7])

      expect { workspace.fetch(:sums, 513) }.to change(first, :freed?).to(true)
    end

    it "keeps names apart, and clears them all", :no_context do
      pointers = [workspace.fetch(:a, 1), workspace.fetch(:b, 600)]
      expect([pointers.uniq.size, workspace.nbytes]).to eq([2, 1536])

      expect([workspace.clear.nbytes, pointers.map(&:freed?)]).to eq([0, [true, true]])
    end

    it "refuses a bad size, and keeps what it had" do
      kept = workspace.fetch(:sums, 1)

      expect { workspace.fetch(:sums, -1) }.to raise_error(/-1/)
      expect { workspace.fetch(:sums, 1.5) }.to raise_error(TypeError)
      expect { workspace.fetch(:sums, 1 << 50) }.to raise_error(CUOutOfMemoryError)
      expect(workspace.fetch(:sums, 1)).to eq(kept)
    end
  end
end
