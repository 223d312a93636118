# frozen_string_literal: true

RSpec.describe "Memory on a device that other threads use" do
  include Guarantees

  # Two threads take turns to keep a stream busy, so that one always has work left.
  def never_idle
    stop = false
    feeders = Array.new(2) { |index| Thread.new { primary.with { feed(index) { stop } } } }
    yield
  ensure
    stop = true
    feeders.each(&:join)
  end

  def feed(index)
    stream = CUStream.create(:NON_BLOCKING)
    sleep 0.01 * index
    spin.call(20_000_000, grid: 1, block: 1, stream:) && stream.synchronize until yield
  end

  let!(:spin) { CUModule.load_data(<<~PTX).function("spin") }
    .version 8.0
    .target sm_50
    .address_size 64
    .visible .entry spin(.param .u64 nanoseconds) {
      .reg .pred %p; .reg .b64 %end, %now;
      ld.param.u64 %end, [nanoseconds];
      mov.u64 %now, %globaltimer;
      add.u64 %end, %end, %now;
    POLL:
      mov.u64 %now, %globaltimer;
      setp.lt.u64 %p, %now, %end;
      @%p bra POLL;
      ret;
    }
  PTX

  def free_bytes = CUMemory.mem_info[:free]

  it "comes back from free, though the device is never idle" do
    never_idle do
      pointers = Array.new(5) { CUDevice.malloc(64 << 20) }

      expect { pointers.each(&:free) }.to change { free_bytes }.by_at_least(4 * (64 << 20))
    end
  end

  it "comes back from the collector, though the device is never idle" do
    never_idle do
      in_thread do
        primary.with do
          Array.new(5) do
            CUDevice.malloc(8 << 20) && Buffer.new(:uint8, 1 << 20, pinned: true)
          end.size
        end
      end
      taken = free_bytes
      GC.start

      expect(eventually { free_bytes >= taken + (32 << 20) }).to be(true)
    end
  end

  it "comes back though other threads' captures always overlap" do
    array = CUDeviceArray.zeros(:int, 4)
    stop = false
    capturers = Array.new(3) do
      Thread.new do
        primary.with do
          CUGraph.capture do
            array.fill(1) && sleep(0.005)
          end until stop
        end
      end
    end
    pointer = CUDevice.malloc(64 << 20)
    taken = free_bytes
    pointer.free

    expect(eventually { free_bytes >= taken + (32 << 20) }).to be(true)
  ensure
    stop = true
    capturers.each(&:join)
  end

  [%i[plain plain], [nil, :plain], [:plain, nil], [nil, nil]].each do |first, second|
    it "can be had again during another thread's capture: #{first || :pool}, then #{second || :pool}" do
      array = CUDeviceArray.zeros(:int, 4)
      size = CUMemoryPool.default.trim && (free_bytes * 6 / 10)
      large = CUDeviceArray.new(:uint8, size, allocator: first)
      done = Queue.new
      capturer = waiter { primary.with { CUGraph.capture { array.fill(1) && done.pop && array.fill(2) } } }
      eventually { done.num_waiting == 1 }
      large.free
      again = CUDeviceArray.new(:uint8, size, allocator: second)
      done << true

      expect(capturer.value.launch && array.first).to eq(2)
    ensure
      done&.close
      capturer&.join
      again&.free
      CUMemoryPool.default.trim
    end
  end

  it "does not run out while threads fill the room with garbage" do
    expect(output_of(<<~RUBY)).to eq("[]")
      CUDevice.get(0).select
      model = CUDeviceArray.new(:uint8, CUMemory.mem_info[:free] - (SGC::CU.simulated? ? 400 << 20 : 1 << 30))
      largest = CUMemory.mem_info[:free] / 24
      errors = Array.new(8) do |seed|
        Thread.new(Random.new(seed)) do |random|
          CUStreamContext.local(0).with { 300.times { CUDeviceArray.new(:uint8, random.rand(1..largest)).first && sleep(0.0001) } }
          nil
        rescue CUOutOfMemoryError => e
          e.message
        end
      end.filter_map(&:value)
      print errors.inspect if model.free.nil?
    RUBY
  end

  it "costs no collection in a loop that frees all its arrays, and is collected again once it leaves garbage" do
    collections, peak, size = output_of(<<~RUBY).split.map(&:to_i)
      CUDevice.get(0).select
      size = [CUDevice.get(0).total_mem / 20, 400 << 20].min
      round = -> { Array.new(6) { CUDeviceArray.new(:uint8, size) }.each(&:free) }
      2.times { round.call }
      before = GC.count
      5.times { round.call }
      puts GC.count - before
      20.times { CUDeviceArray.new(:uint8, size) }
      pool = CUMemoryPool.create
      40.times { CUDeviceArray.new(:uint8, size, allocator: pool) }
      puts pool.stats[:peak_used], size
    RUBY

    expect([collections, peak]).to match([0, be_between(size, 8 * size)])
  end

  it "does not ask about the destroyed streams of arrays that are kept", :simulated do
    kept = Array.new(200) { CUStreamContext.create(0) { CUDeviceArray.zeros(:int, 4) } }
    primary.synchronize

    expect(native.listed_streams(primary)).to be < kept.size / 2
  end

  describe "in large amounts on the host" do
    let(:bytes) { Random.new(1).bytes(24 << 20) }
    let!(:buffer) { Buffer.from(:uint8, bytes) }

    it "is filled while other threads run" do
      shorts = Buffer.new(:int16, 64 << 20)

      expect(waiter { shorts.fill(0x0102) }.value.to_binary == "\2\1" * shorts.size).to be(true)
    end

    [[0, 5], [5, 0]].each do |from, to|
      it "moves over itself from #{from} to #{to}" do
        buffer[to, bytes.size - 5].write(buffer[from, bytes.size - 5])

        expect(buffer[to, bytes.size - 5].to_binary == bytes[from, bytes.size - 5]).to be(true)
      end
    end

    it "is left alone once an interrupted move has raised" do
      moving = waiter { loop { buffer[1..].write(buffer[..-2]) } }
      moving.raise(IOError)

      expect([moving.value.class, buffer.fill(0).to_binary.count("\0")]).to eq([IOError, buffer.size])
    end

    it "can be freed during a fill in a forked child too" do
      expect(output_of(<<~RUBY)).to eq("true")
        CUDevice.get(0).select
        child = fork do
          5.times do
            buffer = Buffer.new(:uint8, 256 << 20)
            filling = Thread.new { loop { buffer.fill(1) } rescue CUInvalidValueError }
            Thread.pass until filling.stop?
            buffer.free.then { filling.join }
          end
          exit!(0)
        end
        print Process.wait2(child).last.success?
      RUBY
    end

    it "ends a fill with an error if it is freed meanwhile" do
      expect(waiter { loop { buffer.fill(1) } }.tap { buffer.free }.value).to be_a(CUInvalidValueError)
    end
  end
end
