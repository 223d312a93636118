# frozen_string_literal: true

RSpec.describe "Waiting" do
  include Guarantees

  let!(:stream) { CUStream.create(:NON_BLOCKING) }
  let!(:array) { CUDeviceArray.zeros(:int, 4) }
  let!(:event) { CUEvent.create }
  let!(:pinned) { Buffer.new(:int, 4, pinned: true) }

  # Everything with a `synchronize`.
  def synchronizers
    { stream:, event:, context: primary, current_context: CUContext, stream_context: CUStreamContext.create(stream:) }
  end

  def reads
    pointer = CUDevice.malloc(16)
    timer = CUTimer.new(stream).start
    host = Buffer.new(:int, 4)
    {
      to_a: -> { array.to_a }, pinned_read: -> { pinned[0] }, split: -> { timer.split },
      memcpy: -> { CUMemory.memcpy_dtoh(host, pointer, 16) },
      memset: -> { CUMemory.memset(pointer, 0, 16) }
    }
  end

  # The driver makes these wait for every running kernel.
  def context_wide_calls
    pointer = CUDevice.malloc(16)
    buffer = Buffer.new(:int, 4, pinned: true)
    unwanted = CUModule.load_data(Drivers::GATE)
    pool = CUMemoryPool.create
    size = primary.limit(:STACK_SIZE)
    {
      free: -> { pointer.free }, free_pinned: -> { buffer.free }, unload: -> { unwanted.unload }, trim: lambda {
                                                                                                          pool.trim
                                                                                                        },
      load: -> { CUModule.load_data(Drivers::GATE) }, limit: -> { primary.set_limit(:STACK_SIZE, size) }
    }
  end

  def every_wait
    synchronizes = synchronizers.transform_values { |object| -> { object.synchronize } }
    synchronizes.merge(reads, context_wide_calls).transform_values { |wait| -> { stream.with { wait.call } } }
  end

  # Holds back a fill, a copy to the pinned buffer and an event. They must be held to the block's end, and then finish.
  def with_held_work
    held(stream) do
      queue_work
      yield.tap { expect(stream.query).to be(false) }
    end
  ensure
    expect_work_to_finish
  end

  def expect_work_to_finish
    expect([array.to_a, pinned.to_a, event.synchronize.query]).to eq([[7] * 4, [7] * 4, true])
    settle
  end

  def queue_work
    stream.with do
      array.fill(7).read(into: pinned)
      event.record
    end
  end

  def expect_every_wait(outcome, &)
    waits = every_wait
    expect(with_held_work { waits.transform_values(&) }).to eq(waits.transform_values { outcome })
  end

  def error_class_of
    yield
    nil
  rescue StandardError, Interrupt => e
    e.class
  end

  it "lets other threads run, and ends when the work does" do
    waits = every_wait
    threads = with_held_work { waits.transform_values { |wait| waiter(&wait) } }

    expect(threads.transform_values(&:value).select { |_, value| value.is_a?(Exception) }).to be_empty
  end

  it "answers Timeout.timeout" do
    expect_every_wait(Timeout::Error) { |wait| error_class_of { Timeout.timeout(0.01) { wait.call } } }
  end

  it "answers Thread#raise" do
    expect_every_wait(IOError) { |wait| waiter(&wait).tap { |thread| thread.raise(IOError) }.value.class }
  end

  it "answers Thread#kill" do
    expect_every_wait(nil) { |wait| waiter { wait.call || :finished }.kill.value }
  end

  it "answers Ctrl-C" do
    handler = trap("INT", "DEFAULT")
    expect_every_wait(Interrupt) do |wait|
      keyboard = Thread.new { eventually { Thread.main.stop? } && Process.kill("INT", Process.pid) }
      error_class_of(&wait).tap { keyboard.kill.join }
    end
  ensure
    trap("INT", handler)
  end

  it "goes on after a signal whose handler returns" do
    signals = Queue.new
    handler = trap("USR1") { signals << :handled }
    holder = Thread.new { held(stream) { signals.pop } }
    eventually { signals.num_waiting == 1 }
    Thread.new { eventually { Thread.main.stop? } && Process.kill("USR1", Process.pid) }

    expect(stream.synchronize.query).to be(true)
    expect(holder.value).to eq(:handled)
  ensure
    trap("USR1", handler)
  end

  it "yields to a Fiber scheduler" do
    waits = every_wait
    finished = []
    early = FiberScheduler.run do
      with_held_work do
        waits.each { |name, wait| Fiber.schedule { wait.call.then { finished << name } } }
        finished.dup
      end
    end

    expect(early).to be_empty
    expect(finished).to match_array(waits.keys)
  end

  describe "timeout:" do
    it "makes every synchronize raise while the work goes on, as often as it is asked" do
      objects = synchronizers
      with_held_work do
        objects.values.product([0, 0.002, 0.002]) do |object, timeout|
          expect { object.synchronize(timeout:) }.to raise_error(CUTimeoutError)
        end
      end

      expect { objects.each_value { |object| object.synchronize(timeout: 5) } }.not_to raise_error
    end

    it "leaves no threads behind" do
      with_held_work do
        expect { 50.times { error_class_of { primary.synchronize(timeout: 0) } } }
          .to change { Dir.children("/proc/self/task").size }.by_at_most(2)
      end
    end

    it "works on a driver that cannot record a whole context", :simulated do
      with_held_work do
        CUSimulator.hide("cuCtxRecordEvent") do
          expect { primary.synchronize(timeout: 0.002) }.to raise_error(CUTimeoutError)
        end
      end
    end
  end

  describe "for the host's own work" do
    it "lets other threads run during a large copy" do
      bytes = "\1".b * (64 << 20)
      large = CUDeviceArray.from(:uint8, bytes)
      primary.synchronize

      expect(waiter { large.write(bytes) }.value).to be(large)
      expect(waiter { large.to_binary }.value == bytes).to be(true)
    end

    it "lets other threads run during a compile", :nvrtc do
      compile = -> { CUProgram.compile("__global__ void k(float* x) { *x = sinf(*x); }", arch: "sm_90", cache: false) }
      # The first one reads Ruby files, which would let others run too.
      compile.call

      expect(waiter(&compile).value.function_names).to eq(["k"])
    end

    it "lets other threads run while a context is made", :gpu do
      context = waiter { CUContext.create(device) }.value

      expect(context.device).to eq(device)
      context.destroy
    end

    it "finishes the chunks in flight before an interrupted copy raises" do
      large = CUDeviceArray.fill(:uint8, 64 << 20, 1)
      host = Buffer.new(:uint8, large.size)
      large.read(into: host)
      copying = waiter { loop { large.read(into: host) } }
      copying.raise(IOError)
      copying.join
      host.fill(0)
      sleep 0.02

      expect([copying.value.class, host.to_binary.count("\1")]).to eq([IOError, 0])
      expect(large.read(into: host).to_binary.count("\1")).to eq(large.size)
    end
  end
end
