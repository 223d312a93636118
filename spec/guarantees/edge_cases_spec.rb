# frozen_string_literal: true

RSpec.describe "Rare combinations" do
  include Guarantees

  describe "of interrupts and exit", :simulated do
    it "lets a throw out of a wait through, before any error has been raised" do
      expect(output_of(<<~RUBY)).to eq("thrown")
        CUDevice.get(0).select
        trap(:USR1) { throw :out, "thrown" }
        Thread.new { Thread.pass until $waiting && Thread.main.stop?; Process.kill(:USR1, $$) }
        print CUSimulator.hold { catch(:out) { $waiting = true; CUContext.synchronize(timeout: 20) } }
      RUBY
    end

    it "releases garbage in an at_exit block that is older than the gem" do
      result = ruby("-e", <<~RUBY)
        at_exit do
          500.times { SGC::CU::CUStream.create }
          3.times { GC.start || sleep(0.01) }
          print SGC.const_get(:Internal)::Native.calls("cuStreamDestroy_v2")
        end
        require "sgc/cuda/simulator"
        SGC::CU::CUDevice.get(0).select
      RUBY

      expect([result.err, result.out.to_i]).to match(["", be > 400])
    end

    it "makes a large copy while the first one's Fiber is suspended" do
      expect(output_of(<<~RUBY)).to eq("true")
        require "timeout"
        require #{File.expand_path("../support/fiber_scheduler", __dir__).dump}
        CUDevice.get(0).select
        bytes = Random.new(1).bytes(4 << 20)
        first, second = Array.new(2) { CUDeviceArray.new(:uint8, bytes.size) }
        context = CUContext.current
        Thread.new { sleep 20; abort "the second copy hung" }
        FiberScheduler.run { context.with { Fiber.schedule { first.write(bytes) } && second.write(bytes) } }
        print [first, second].all? { _1.to_binary == bytes }
      RUBY
    end
  end

  describe "of contexts", :simulated do
    let(:second) { CUDevice.get(1).primary_context }

    it "destroys a much-used stream after its context" do
      context = CUContext.create(device)
      stream = CUStream.create
      array = CUDeviceArray.new(:int, 4)
      host = Buffer.new(:int, 4, pinned: true)
      12.times { array.write(host, stream:) }
      context.destroy

      expect { stream.destroy }.not_to raise_error
    end

    it "orders a copy into another context after the default stream's work" do
      source = CUDevice.malloc(4).tap { CUMemory.memset(_1, 1, 4) }
      target = second.with { CUDevice.malloc(4) }
      busy do
        CUMemory.memset_async(source, 7, 4)
        CUMemory.memcpy_dtod_async(target, source, 4)
      end
      CUMemory.memcpy_dtoh(result = Buffer.new(:uint8, 4), target, 4)

      expect(result.to_a).to eq([7] * 4)
    end

    it "records another context's event while a Fiber captures" do
      event, stream = second.with { [CUEvent.create, CUStream.default] }
      capture = Fiber.new { CUGraph.capture { Fiber.yield } }.tap(&:resume)
      begin
        event.record(stream).synchronize
      ensure
        capture.resume
      end
      CUContext.pop_current

      expect([event.query, CUContext.current]).to eq([true, nil])
    end

    it "finishes large copies while the context that copied first is destroyed" do
      expect(output_of(<<~RUBY)).to eq("[true]")
        device = CUDevice.get(0)
        bytes = Random.new(1).bytes(2 << 20)
        results = Array.new(60) do
          first = CUContext.create(device)
          CUDeviceArray.from(:uint8, bytes)
          CUContext.pop_current
          own = CUContext.create(device)
          array = CUDeviceArray.new(:uint8, bytes.size)
          destroyer = Thread.new { first.destroy }
          array.write(bytes)
          destroyer.join
          (array.to_binary == bytes).tap { own.destroy }
        end
        print results.uniq
      RUBY
    end

    # Peer access between primary contexts lasts, so these have a pair of their own.
    def replay_without_peer_access
      CUContext.create(CUDevice.get(1)) do |peer|
        array = CUDeviceArray.zeros(:int, 1)
        CUContext.create(device) do |own|
          own.enable_peer_access(peer)
          graph = yield array
          own.disable_peer_access(peer)
          graph.launch
        end
      end
    end

    it "refuses a graph whose kernel can no longer reach a peer's memory" do
      capture = lambda do |array|
        function = kernels.function("read_answer")
        CUGraph.capture { function.call(array, threads: 1) }
      end

      expect { replay_without_peer_access(&capture) }.to raise_error(CUPeerAccessNotEnabledError, /launch the graph/)
    end

    it "refuses a graph whose fill can no longer reach a peer's memory" do
      capture = ->(array) { CUGraph.capture { |stream| CUMemory.memset_async(array, 1, 4, stream) } }

      expect { replay_without_peer_access(&capture) }.to raise_error(CUPeerAccessNotEnabledError, /launch the graph/)
    end
  end

  it "collects dropped streams before they pile up, though they make little garbage", :simulated do
    expect(Integer(output_of(<<~RUBY))).to be < 200
      CUDevice.get(0).select
      native = SGC.const_get(:Internal)::Native
      GC.disable
      print (1..1000).map { |made| CUStream.create && made - native.calls("cuStreamDestroy") }.max
    RUBY
  end

  describe "of pools" do
    it "survives pools that are dropped while cuBLAS handles are being released", :gpu do
      expect(output_of(<<~RUBY)).to eq("done")
        CUDevice.get(0).select
        x = CUDeviceArray.zeros(:float, 8)
        blas = SGC::CU.libraries[:cublas]
        12.times do
          30.times do
            CUBlas.new.scal(2, x) if blas
            CUDeviceArray.new(:float, 16 << 10, allocator: CUMemoryPool.create)
          end
          GC.start
        end
        print "done"
      RUBY
    end

    it "makes more pools than the driver can hold at once, if they are dropped", :gpu do
      expect(output_of("print Array.new(600) { CUMemoryPool.create(0).device.ordinal }.uniq")).to eq("[0]")
    end

    it "destroys a pool that holds memory without waiting for the device" do
      stream = CUStream.create(:NON_BLOCKING)
      pool = CUMemoryPool.create
      sole_survivor { CUDeviceArray.new(:uint8, 64 << 20, allocator: pool).free }

      expect(busy(stream) { pool.destroy || stream.query }).to be(false)
    end

    it "gives back a destroyed pool's memory once its last free is done, and starts the next pool afresh" do
      expect(output_of(<<~RUBY)).to eq("[true, true, [0, 0, 0, 0]]\n")
        CUDevice.get(0).select
        def given_back?(to) = CUMemory.mem_info[:free] > to - (32 << 20)
        free = CUMemory.mem_info[:free]
        pool = CUMemoryPool.create
        arrays = []
        context = CUContext.current
        Thread.new { context.with { arrays << CUDeviceArray.fill(:uint8, 128 << 20, 1, allocator: pool) } }.join
        pool.destroy
        held = !given_back?(free)
        Thread.new { arrays.pop.free }.join
        CUContext.synchronize
        p [held, 20.times.any? { GC.start || given_back?(free) }, CUMemoryPool.create.stats.values]
      RUBY
    end
  end

  describe "of streams" do
    let!(:slow) { CUStream.create(:NON_BLOCKING) }
    let!(:fast) { CUStream.create(:NON_BLOCKING) }

    # In a process of its own, since releasing other examples' garbage records events too.
    %w[stream context].each do |target|
      it "queues few events for many waits on a #{target} that time out", :simulated do
        timeouts, events = output_of(<<~RUBY).split.map(&:to_i)
          context = CUDevice.get(0).select
          stream = CUStream.create(:NON_BLOCKING)
          errors = CUSimulator.hold(stream) { Array.new(200) { #{target}.synchronize(timeout: 0) rescue $! } }
          puts errors.grep(CUTimeoutError).size
          puts %w[cuEventRecord cuCtxRecordEvent].sum { SGC.const_get(:Internal)::Native.calls(_1) }
        RUBY

        expect([timeouts, events]).to match([200, be_between(1, 19)])
      end
    end

    it "frees an array of two streams without making one wait for the other" do
      array = CUDeviceArray.new(:uint8, 64)
      CUContext.synchronize
      busy(slow) do
        CUMemory.memset_async(array.pointer, 1, 4, slow)
        CUMemory.memset_async(array.offset(8), 1, 4, fast)
        array.free

        expect { fast.synchronize(timeout: 2) }.not_to raise_error
      end
    end

    it "keeps a freed array's last work out of a new array, though the new one's stream was idle" do
      blocking = CUStream.create
      array = CUDeviceArray.zeros(:uint8, 64)
      [nil, blocking].each { CUMemory.memset_async(array, 1, 64, _1) }
      CUContext.synchronize
      fresh = busy do
        CUMemory.memset_async(array, 7, 64)
        array.free
        blocking.with { CUDeviceArray.new(:uint8, 64) }.tap do |made|
          blocking.query
          fast.with { made.fill(2) }
        end
      end
      CUContext.synchronize

      expect(fresh.to_a).to eq([2] * 64)
    end
  end

  it "converts the integers around 2**64 to real numbers" do
    integers = [(2**64) - 1, 2**64, (2**64) + 1, -(2**64)]

    expect(%i[float double].map { Buffer.from(_1, integers).to_a }).to all(eq(integers.map(&:to_f)))
  end
end
