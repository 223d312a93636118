# frozen_string_literal: true

RSpec.describe "Threads and Fibers" do
  include Guarantees

  # A context takes a real device 0.2 s, so the examples share one.
  shared = []
  after(:context) { shared.pop&.destroy } # rubocop:disable RSpec/BeforeAfterAll

  let(:other) { shared[0] ||= CUContext.create(device).tap { CUContext.pop_current } }
  let(:stream) { other.with { CUStream.create(:NON_BLOCKING) } }

  describe "a Thread's stack" do
    it "is empty at first" do
      expect(in_thread { [CUContext.current, CUContext.stack] }).to eq([nil, []])
      expect { in_thread { CUDevice.malloc(1) } }.to raise_error(CUInvalidContextError)
    end

    it "is empty on a native thread that a dead Thread left a context on" do
      other
      inherited = Array.new(20) { in_thread { CUContext.current.tap { other.push_current } } }

      expect(inherited).to all(be_nil)
    end

    it "is empty in a Thread started inside a with block" do
      expect(stream.with { in_thread { CUContext.stack } }).to be_empty
    end

    it "is its own, however the Threads take turns" do
      threads = ([primary, other] * 4).map do |context|
        Thread.new do
          context.push_current
          Array.new(20) do |turn|
            turn.even? ? sleep(0.0002) : Thread.pass
            CUDeviceArray.new(:int, 1).context
          end.uniq
        end
      end

      expect(threads.map(&:value)).to eq([[primary], [other]] * 4)
      expect(CUContext.stack).to eq([primary])
    end

    it "is shared by its Fibers" do
      other
      Fiber.new { other.push_current }.resume

      expect(CUContext.stack).to eq([primary, other])
    end

    it "keeps a context that another Thread destroys, and says so on use", :simulated do
      doomed = CUContext.create(device)
      in_thread { doomed.destroy }

      expect { CUDevice.malloc(1) }.to raise_error(CUContextIsDestroyedError)
      expect([CUContext.pop_current, CUContext.current]).to eq([doomed, primary])
    end
  end

  describe "a with block" do
    def defaults = [CUContext.current, CUStream.current, CUStreamContext.current, CUDeviceArray.new(:int, 1).context]

    it "is local to its Fiber" do
      stream_context = CUStreamContext.create
      fibers = [other, stream, stream_context].map { |it| Fiber.new { it.with { loop { Fiber.yield(defaults) } } } }
      inside = [[other, other.with { CUStream.default }, nil, other], [other, stream, nil, other],
                [primary, stream_context.stream, stream_context, primary]]

      2.times do
        expect(fibers.map(&:resume)).to eq(inside)
        expect(defaults).to eq([primary, CUStream.default, nil, primary])
      end
    end

    it "does not reach into a Fiber that it resumes" do
      expect(stream.with { Fiber.new { CUContext.current }.resume }).to eq(primary)
    end

    it "may end before one that another Fiber began later" do
      first, second = [other, primary].map { |it| Fiber.new { it.with { Fiber.yield || CUContext.stack } } }
      [first, second].each(&:resume)

      expect([first.resume, second.resume, CUContext.stack]).to eq([[primary, other], [primary, primary], [primary]])
    end

    it "stays with its Fiber across waits under a scheduler" do
      contexts = [primary, other] * 2
      seen = []
      FiberScheduler.run do
        contexts.each_with_index do |context, index|
          Fiber.schedule { context.with { seen[index] = Array.new(5) { sleep(0.001) && defaults.last }.uniq } }
        end
      end

      expect(seen).to eq(contexts.zip)
    end

    it "restores the stack however it ends" do
      endings = [
        -> { 2.times { CUContext.pop_current } }, -> { other.push_current }, -> { throw :out }, -> { raise IOError },
        -> { Timeout.timeout(0.001, IOError) { sleep } }
      ]
      stacks = endings.map do |ending|
        catch(:out) { other.with { ending.call } }
        CUContext.stack
      rescue IOError
        CUContext.stack
      end

      expect(stacks).to all(eq([primary]))
    end
  end

  describe "an object" do
    let(:uses) do
      other.with do
        array = CUDeviceArray.from(:int, 1..4, allocator: :plain)
        pointer = CUDevice.malloc(16)
        pinned = Buffer.new(:int, 4, pinned: true)
        event = CUEvent.create
        graph = CUGraph.capture { array[0, 1].fill(9) }
        empty = kernels.function("empty")
        lambda do
          array.write([1, 2, 3, 4])[3, 1].fill(8)
          graph.launch(stream:)
          empty.call(grid: 1, block: 1, stream:)
          event.record(stream).synchronize
          CUMemory.memset(pointer, 0, 16)
          CUMemory.memcpy(pointer, array, 16)
          CUMemory.memcpy(pinned, pointer, 16)
          [pinned.to_a, stream.synchronize.query, pointer.attribute(:CONTEXT), array.copy.context, CUContext.stack]
        end
      end
    end

    before { [stream, uses] }

    it "works in a Thread that has no context" do
      expect(in_thread(&uses)).to eq([[9, 2, 3, 8], true, other, other, []])
    end

    it "works while another context is current" do
      expect(uses.call).to eq([[9, 2, 3, 8], true, other, other, [primary]])
    end

    it "works while a stream of another context is current" do
      expect(CUStream.create { |it| it.with { uses.call } }).to eq([[9, 2, 3, 8], true, other, other, [primary] * 2])
    end

    it "can be released in another Thread" do
      pointer, event = other.with { [CUDevice.malloc(16), CUEvent.create] }

      expect(in_thread { [pointer.free, event.destroy, stream.destroy, CUContext.current] }).to all(be_nil)
      expect([pointer.freed?, event.destroyed?, stream.destroyed?]).to all(be(true))
    end
  end

  it "gives Threads that copy large arrays at once their own bytes" do
    threads = [primary, other, primary].each_with_index.map do |context, index|
      bytes = Random.new(index).bytes(5 << 20)
      Thread.new { context.with { Array.new(3) { CUDeviceArray.from(:uint8, bytes).to_binary == bytes } } }
    end

    expect(threads.flat_map(&:value)).to all(be(true))
  end

  it "gives Threads that make the first call at once the same primary context", :simulated do
    expect(output_of("p Array.new(8) { Thread.new { CUDevice.get(0).select } }.map(&:value).uniq.size")).to eq("1\n")
  end
end
