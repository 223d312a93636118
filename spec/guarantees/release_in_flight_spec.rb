# frozen_string_literal: true

RSpec.describe "A release" do
  include Guarantees

  let!(:stream) { CUStream.create(:NON_BLOCKING) }
  let!(:array) { CUDeviceArray.from(:int, 1..4) }

  describe "while another thread is in mid-call" do
    # The call must have ended while the work that it waited for is still held.
    def expect_woken(error, call, &)
      event = CUEvent.create
      releasing = held(stream) do
        stream.with { array.fill(7) && event.record }
        waiting = waiter(&call)
        Thread.new(&).tap { expect([waiting.value, event.query]).to match([be_an_instance_of(error), false]) }
      end
      releasing.join
    end

    it "wakes a wait for a stream" do
      expect_woken(CUInvalidHandleError, -> { stream.synchronize }) { stream.destroy }
    end

    it "wakes a wait for an event" do
      event = CUEvent.create
      expect_woken(CUInvalidHandleError, -> { event.record(stream).synchronize }) { event.destroy }
    end

    it "wakes a wait for a stream context" do
      owner = CUStreamContext.create.tap(&:stream)
      expect_woken(CUInvalidHandleError, -> { owner.stream.wait(stream) && owner.synchronize }) { owner.destroy }
    end

    it "wakes a read of an array" do
      expect_woken(CUInvalidValueError, -> { array.to_a }) { array.free }
    end

    it "wakes a copy from a pointer" do
      pointer = CUDevice.malloc(16)
      copy = -> { stream.with { CUMemory.memcpy_dtoh(Buffer.new(:int, 4), pointer, 16) } }
      expect_woken(CUInvalidValueError, copy) { pointer.free }
    end

    it "wakes a copy into a buffer" do
      buffer = Buffer.new(:int, 4)
      expect_woken(CUInvalidValueError, -> { array.read(into: buffer) }) { buffer.free }
    end

    it "wakes a read of a pinned buffer" do
      pinned = Buffer.new(:int, 4, pinned: true)
      expect_woken(CUInvalidValueError, -> { array.read(into: pinned, stream:)[0] }) { pinned.free }
    end

    it "wakes every wait in a context", :simulated do
      context = CUContext.create(device)
      inner = CUStream.create
      waits = [-> { context.synchronize }, -> { inner.synchronize }, lambda {
                                                                       context.with do
                                                                         CUEvent.create.record(inner).synchronize
                                                                       end
                                                                     }]
      destroying = busy(inner) do
        threads = waits.map { |wait| waiter(&wait) }
        waiter { context.destroy }.tap { expect(threads.map(&:value)).to all(be_a(CUContextIsDestroyedError)) }
      end

      expect(destroying.value).to be_nil
    end

    %i[device host].each do |side|
      it "stops a large copy whose #{side} memory it frees" do
        ends = { device: CUDeviceArray.zeros(:uint8, 64 << 20, allocator: :plain), host: Buffer.new(:uint8, 64 << 20) }
        ends[:device].read(into: ends[:host])
        copying = waiter { loop { ends[:device].read(into: ends[:host]) } }
        ends[side].free

        expect(copying.value).to be_a(CUInvalidValueError)
      end
    end

    it "stops a large copy whose context it destroys" do
      copying = CUContext.create(device) do
        large = CUDeviceArray.zeros(:uint8, 64 << 20).tap(&:to_binary)
        waiter { loop { large.to_binary } }
      end

      expect(copying.value).to be_a(CUContextIsDestroyedError)
    end
  end

  describe "while queued work uses the object" do
    let!(:result) { CUDeviceArray.zeros(:int, 4) }

    # Takes and overwrites whatever memory the pool is willing to hand out.
    def scribble(on) = on.with { Array.new(16) { CUDeviceArray.fill(:int, 4, -1) } }

    it "keeps an array's memory from other streams" do
      other = CUStream.create(:NON_BLOCKING)
      held(stream) do
        result.write(array, stream:)
        array.free
        scribble(other)
      end

      expect(result.to_a).to eq([1, 2, 3, 4])
    end

    it "keeps it although a stream that used it later is idle" do
      other = CUStream.create(:NON_BLOCKING)
      held(stream) do
        CUMemory.memcpy_dtod_async(result, array[0, 2], 8, stream)
        other.with { array[2, 2].fill(0) }
        array.free
        scribble(other)
      end

      expect(result.to_a).to eq([1, 2, 0, 0])
    end

    it "keeps it although the stream that uses it is destroyed" do
      other = CUStream.create(:NON_BLOCKING)
      held(stream) do
        result.write(array, stream:)
        stream.destroy
        array.free
        scribble(other)
      end

      expect(result.to_a).to eq([1, 2, 3, 4])
    end

    it "keeps it for a kernel's argument" do
      add = kernels.function("math::add")
      other = CUStream.create(:NON_BLOCKING)
      held(stream) do
        add.call(array, array, result, 4, threads: 4, stream:)
        array.free
        scribble(other)
      end

      expect(result.to_a).to eq([2, 4, 6, 8])
    end

    it "keeps it for a stream of another context", :simulated do
      CUContext.create(device) do
        visitor = CUStream.create
        busy(visitor) do
          result.write(array, stream: visitor)
          array.free
          scribble(stream)
        end

        expect(result.to_a).to eq([1, 2, 3, 4])
      end
    end

    {
      "plain memory" => -> { CUDeviceArray.from(:int, 1..4, allocator: :plain) },
      "a pinned buffer" => -> { Buffer.from(:int, 1..4, pinned: true) }
    }.each do |name, make|
      it "of #{name} waits for that work" do
        source = make.call
        held(stream) { result.write(source, stream:) && waiter { source.free } }.join

        expect(result.to_a).to eq([1, 2, 3, 4])
      end
    end

    it "of a graph lets its replay finish" do
      graph = CUGraph.capture { result.write(array) }
      held(stream) { graph.launch(stream:) && graph.destroy }

      expect(result.to_a).to eq([1, 2, 3, 4])
    end

    it "of a pool leaves its arrays valid" do
      survivor = CUMemoryPool.create { |pool| CUDeviceArray.from(:int, 1..4, allocator: pool) }

      expect(survivor.fill(5).to_a).to eq([5] * 4)
    end
  end
end
