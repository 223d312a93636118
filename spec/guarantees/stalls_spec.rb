# frozen_string_literal: true

# A call that blocked with the GVL held would outlast the held stream, whose kernel ends by itself after five seconds.
RSpec.describe "Beside another stream's long kernel, other threads run" do
  include Guarantees

  # A context remembers the streams and the stack that it has needed. A new simulated one gets queues of the real depth.
  around do |example|
    primary.synchronize
    native.queue_depth = 1008
    CUContext.create(CUDevice.get(0)) { example.run }
  ensure
    native.queue_depth = (2**64) - 1
  end

  let!(:slow) { CUStream.create(:NON_BLOCKING) }
  let!(:array) { CUDeviceArray.fill(:int, 4, 7) }
  let!(:saxpy) { kernels.function("saxpy") }
  let!(:floats) { CUDeviceArray.zeros(:float, 2) }

  def launch(stream) = saxpy.call(1, floats, floats, 0, grid: 1, block: 1, stream:)

  # Runs each block in a Thread until none gets further, then lets them finish. Gives how far each had got.
  def rounds_while_held(rounds, *steps)
    CUContext.synchronize
    counts = steps.map { 0 }
    threads, reached = held(slow) do
      [start(rounds, steps, counts), settled(counts)].tap { expect(slow.query).to be(false) }
    end
    threads.each(&:join)
    expect(counts).to all(eq(rounds))
    reached
  end

  def start(rounds, steps, counts, context = CUContext.current)
    steps.each_with_index.map do |step, index|
      Thread.new { context.with { rounds.times { step.call.then { counts[index] += 1 } } } }
    end
  end

  def settled(counts)
    before = nil
    sleep 0.2 until before == (before = counts.dup)
    before
  end

  def bystander(stream = CUStream.create(:NON_BLOCKING))
    -> { CUEvent.create { |event| launch(stream) && event.record(stream) } && CUContext.limit(:STACK_SIZE) }
  end

  it "while many streams are created" do
    kept = []
    rounds_while_held(300, -> { kept << CUStream.create(:NON_BLOCKING) }, bystander)

    expect(kept.map(&:address).uniq.size).to eq(300)
  end

  it "while many graphs are made and launched" do
    stream = CUStream.create(:NON_BLOCKING)
    kept = []
    rounds_while_held(300, -> { kept << CUGraph.capture { 100.times { launch(nil) } }.launch(stream:) }, bystander)

    expect(kept.size).to eq(300)
  end

  it "while a kernel that needs a larger stack first launches", :nvrtc do
    deep = CUModule.compile(<<~CUDA).function("deep")
      __global__ void deep(int* p) { volatile int a[2000]; for (int i = 0; i < 2000; i++) a[i] = i; p[1] = a[p[0]]; }
    CUDA
    stream = CUStream.create(:NON_BLOCKING)
    rounds_while_held(50, -> { deep.call(array, grid: 1, block: 1, stream:) }, bystander)

    expect(array.to_a).to eq([7, 7, 7, 7])
  end

  it "while small and middling copies wait behind other streams' copies" do
    pinned = Buffer.new(:uint8, 1 << 20, pinned: true)
    large, other = Array.new(2) { CUDeviceArray.zeros(:uint8, pinned.size) }
    queued, idle = [32, 3].map { |count| Array.new(count) { CUStream.create(:NON_BLOCKING) } }
    block_copies = lambda do
      queued.each do |stream|
        CUMemory.memcpy_dtoh_async(pinned, large.pointer, pinned.size, stream.wait(slow))
        CUMemory.memcpy_htod_async(large.pointer, pinned, pinned.size, stream)
      end
    end
    bytes = "x" * other.size
    rounds_while_held(5, block_copies, -> { sleep(0.02) && idle[0].with { array[0] } },
                      -> { sleep(0.02) && other.write(bytes, stream: idle[1]) })

    expect(other.to_binary == bytes).to be(true)
  end

  describe "and a stream's queue is full" do
    it "while launches wait for room, and other streams go on" do
      (waiting, *others) = rounds_while_held(4000, -> { launch(slow) }, *Array.new(9) { bystander })

      expect([waiting, others]).to match([be_between(1000, 1020), all(eq(4000))])
    end

    it "while fills wait for room" do
      expect(rounds_while_held(2000, -> { slow.with { array.fill(1) } }).first).to be_between(1000, 1020)
    end

    it "while replays wait for room" do
      graph = CUGraph.capture { launch(nil) }

      expect(rounds_while_held(2000, -> { graph.launch(stream: slow) }).first).to be_between(1000, 1020)
    end

    it "while small uploads, whose bytes travel in the queue, wait for room" do
      bytes = "x" * (64 << 10)
      target = CUDeviceArray.zeros(:uint8, bytes.size)

      expect(rounds_while_held(200, -> { target.write(bytes, stream: slow) }).first).to be_between(16, 62)
    end

    it "while more streams wait than the device has queues" do
      streams = Array.new(24) { CUStream.create(:NON_BLOCKING) }
      steps = streams.map { |stream| -> { launch(stream.wait(slow)) } }

      expect(rounds_while_held(1100, *steps)).to all(be < 1020)
    end

    it "and a launch that waits for room raises if its stream joins a capture meanwhile" do
      context = CUContext.current
      capture = Fiber.new { context.with { CUGraph.capture { |stream| slow.wait(stream) && Fiber.yield } } }
      thread = held(slow) { waiter { loop { launch(slow) } }.tap { capture.resume } }
      error = thread.value

      expect([error, capture.resume.inspect]).to match([be_a(CUStreamCaptureUnsupportedError), include("0 steps")])
    end

    it "and the wait for room answers Timeout" do
      held(slow) do
        expect { Timeout.timeout(0.3) { loop { launch(slow) } } }.to raise_error(Timeout::Error)
        expect(slow.query).to be(false)
      end
    end
  end
end
