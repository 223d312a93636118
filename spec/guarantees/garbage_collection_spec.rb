# frozen_string_literal: true

# Ruby keeps whatever a stale word on a live machine stack points to. So what must go is only ever touched by a Thread
# that has ended, and the main thread collects: a new Thread may be given the ended one's stack.
RSpec.describe "Garbage collection" do
  include Guarantees

  let(:stream) { CUStream.create(:NON_BLOCKING) }

  makers = {
    streams: -> { CUStream.create }, events: -> { CUEvent.create }, modules: -> { CUModule.load_data(Drivers::GATE) },
    graphs: -> { CUGraph.capture { nil } }, pools: -> { CUMemoryPool.create },
    device_allocations: -> { [CUDevice.malloc(16), CUDeviceArray.new(:int, 4)] },
    pinned_bytes: -> { Buffer.new(:int, 4, pinned: true) }
  }

  def drop(&) = primary.then { |context| in_thread { context.with(&) && nil } }

  # Older stale words may point at free slots of Ruby's heap. This takes those, so that new objects lie elsewhere.
  def clean_slate
    settle
    @ballast = Array.new(GC.stat(:heap_free_slots)) { Object.new }
  end

  # Collects until the block's count has fallen to the goal, or for about two seconds. Gives the last count.
  def collected_to(goal)
    100.times do
      GC.start
      break if yield <= goal

      sleep 0.01
    end
    yield
  end

  describe "of what the program dropped" do
    makers.except(:pools).merge(contexts: -> { CUContext.create(CUDevice.get(0)) }).each do |kind, make|
      it "releases #{kind}, from a thread without a context", :no_context, :simulated do
        clean_slate
        before = census(kind)
        kept = []
        drop { 10.times { kept << make.call } }
        expect(census(kind)).to be >= before + 10

        drop { kept.clear }
        expect(collected_to(before) { census(kind) }).to be <= before
      end
    end

    it "uses pools again", :simulated do
      counts = Array.new(4) do
        clean_slate
        kept = []
        drop { 10.times { kept << CUDeviceArray.new(:int, 4, allocator: CUMemoryPool.create) } }
        drop { kept.clear }
        census(:pools).tap { settle }
      end

      expect(counts.uniq.size).to eq(1)
    end

    it "releases it in its own context, and leaves the collecting thread's as it was" do
      pool = CUMemoryPool.create
      CUContext.create(device) do |other|
        clean_slate
        in_thread do
          other.with { 10.times { [CUDeviceArray.new(:int, 256, allocator: pool), makers.values.map(&:call)] } }
        end
        primary.with do
          expect(collected_to(0) { [CUContext, other].each(&:synchronize) && pool.stats[:used] }).to eq(0)
          expect([CUContext.current, CUDevice.malloc(1).attribute(:CONTEXT)]).to eq([primary, primary])
        end
      end
    end

    it "does not wait for the device" do
      kept = []
      drop { makers.each_value { |make| kept << make.call } }
      held(stream) do
        kept.clear
        GC.start

        expect(stream.query).to be(false)
      end
    end

    it "does not break a capture" do
      array = CUDeviceArray.zeros(:int, 2)
      kept = []
      drop { makers.each_value { |make| kept << make.call } }
      graph = CUGraph.capture do
        array[0, 1].fill(1)
        kept.clear
        GC.start
        # A release that did not wait for the capture's end would happen now.
        sleep 0.02
        array[1, 1].fill(2)
      end

      expect(graph.launch && array.to_a).to eq([1, 2])
    end

    it "does not raise, now or later, when the driver fails to release", :simulated do
      expect(output_of(<<~RUBY)).to eq("[true, [1, 2]]\n")
        context = CUDevice.get(0).select
        entry_points = %w[cuMemFree cuMemFreeAsync cuStreamDestroy cuEventDestroy]
        entry_points.each { |name| CUSimulator.fail_next(name, :ERROR_UNKNOWN) }
        Thread.new do
          context.with { 5.times { [CUDevice.malloc(4), CUDeviceArray.new(:int, 1), CUStream.create, CUEvent.create] } }
        end.join
        native = SGC.const_get(:Internal)::Native
        GC.start
        CUDevice.malloc(4).free
        CUMemoryPool.default.trim
        p [entry_points.all? { |name| native.calls(name) > 1 }, CUDeviceArray.from(:int, 1..2).to_a]
      RUBY
    end
  end

  describe "of what something still depends on" do
    # Makes one dependent of each kind, and keeps nothing else.
    def dependents
      {
        function: CUModule.load(fixture("kernels.ptx")).function("read_answer"),
        global: CUModule.load(fixture("kernels.ptx")).global_array("answer", :int),
        view: CUDeviceArray.from(:int, 1..4)[1, 2], host_view: Buffer.from(:int, 1..4)[1, 2],
        place: Buffer.from(:int, 1..4, pinned: true).offset(3), offset: CUDevice.malloc(16).offset(12),
        pooled: CUDeviceArray.from(:int, 5..6, allocator: CUMemoryPool.create), **recorded
      }
    end

    def recorded
      source = CUDeviceArray.from(:int, 7..8, allocator: :plain)
      target = CUDeviceArray.zeros(:int, 2)
      { graph: CUGraph.capture { target.write(source) }, target: }
    end

    def use(kept)
      kept => { function:, graph:, offset:, place: }
      answer = CUDeviceArray.fill(:int, 1, 0)
      function.call(answer, grid: 1, block: 1)
      graph.launch
      CUMemory.memcpy(offset, place, 4)
      [answer, CUDeviceArray.view(offset, :int, 1),
       *kept.values_at(:global, :view, :host_view, :pooled, :target)].map(&:to_a)
    end

    def under_stress
      # Minor collections keep this quick, and are those that expose a missing write barrier.
      GC.stress = 1
      yield
    ensure
      GC.stress = false
    end

    let(:values) { [[42], [4], [42], [2, 3], [2, 3], [5, 6], [7, 8]] }

    it "spares modules, allocations, pools and what a graph uses" do
      expect(use(sole_survivor { dependents })).to eq(values)
    end

    it "spares them under GC.stress" do
      expect(under_stress { use(dependents) }).to eq(values)
    end

    it "spares them under compaction" do
      kept = sole_survivor { dependents }
      GC.compact

      expect(use(kept)).to eq(values)
    end

    # In a process of its own, because it enlarges the heap for good.
    it "follows every object that moves", :simulated do
      expect(report_of(:compaction))
        .to eq(values: [[2, 3], [42], [9, 9]], name: "empty", seeds: [1, 2], copied: true, error: "CUInvalidValueError")
    end

    it "spares a context while anything is in it, and no longer", :simulated do
      makers.except(:pools).each_value do |make|
        clean_slate
        before = census(:contexts)
        kept = []
        4.times { drop { CUContext.create(device) && (kept << make.call) } }
        in_thread { settle }
        expect(census(:contexts)).to eq(before + 4)
        expect(in_thread { kept.inspect }).not_to match(/destroyed|freed|not loaded|Error/)

        drop { kept.clear }
        expect(collected_to(before) { census(:contexts) }).to eq(before)
      end
    end

    it "spares an array's context" do
      array = sole_survivor { CUContext.create(device) && CUDeviceArray.from(:int, 1..2) }

      expect(array.to_a).to eq([1, 2])
      array.context.destroy
    end

    it "spares and follows what is only on a stack, in any Fiber" do
      fiber = Fiber.new do
        CUStreamContext.create(seed: 1).with do
          Fiber.yield
          [CUStreamContext.current.random.seed, CUStream.current.synchronize.destroyed?, CUContext.current]
        end
      end
      fiber.resume
      CUStreamContext.create(seed: 2).select
      GC.compact

      expect([fiber.resume, CUStreamContext.current.random.seed]).to eq([[1, false, primary], 2])
    end

    it "keeps releases, errors and blocks right under GC.stress" do
      view, event = under_stress do
        array = CUStream.create { |inner| inner.with { CUDeviceArray.from(:int, 1..2) } }
        [array[1, 1].tap { array.free }, CUEvent.create(&:itself)]
      end

      expect { under_stress { view.to_a } }.to raise_error(CUInvalidValueError)
      expect { under_stress { event.query } }.to raise_error(CUInvalidHandleError)
    end

    it "spares what queued work uses" do
      result = CUDeviceArray.zeros(:int, 6)
      sources = []
      drop do
        sources.push(CUDeviceArray.from(:int, 1..2), CUDeviceArray.from(:int, 3..4, allocator: :plain))
        sources.push(Buffer.from(:int, 5..6, pinned: true))
      end
      held(stream) do
        drop { 3.times { |index| result.write(sources.shift, at: 2 * index, stream:) } }
        GC.start
        Array.new(16) { CUDeviceArray.fill(:int, 2, -1) }
      end

      expect(result.to_a).to eq([1, 2, 3, 4, 5, 6])
    end
  end

  describe "when memory runs out" do
    after do
      settle
      CUMemoryPool.default.trim
    end

    {
      "pointers" => ->(nbytes) { CUDevice.malloc(nbytes) }, "arrays" => ->(nbytes) { CUDeviceArray.new(:uint8, nbytes) }
    }.each do |name, allocate|
      it "lets a loop that drops its #{name} allocate more than the device has" do
        nbytes = device.total_mem / 128

        expect(Array.new(160) { allocate.call(nbytes).nbytes }.sum).to be > device.total_mem
      end
    end

    it "takes back what dropped arrays left in a pool", :simulated do
      nbytes = device.total_mem * 6 / 10
      pool = CUMemoryPool.create(keep: device.total_mem)
      drop { CUDeviceArray.new(:uint8, nbytes, allocator: pool) }

      expect(CUDevice.malloc(nbytes).nbytes).to eq(nbytes)
    end

    it "waits for memory that queued work still uses", :simulated do
      nbytes = device.total_mem * 6 / 10
      allocating = held(stream) do
        stream.with { CUDeviceArray.new(:uint8, nbytes).free }
        waiter { primary.with { CUDevice.malloc(nbytes).tap(&:free) } }
      end

      expect(allocating.value).to be_a(CUDevicePtr)
    end

    it "collects and tries again when the driver refuses", :simulated do
      CUSimulator.fail_next("cuMemAlloc", :ERROR_OUT_OF_MEMORY)

      expect { CUDevice.malloc(16) }.to change(GC, :count).and change { native.calls("cuMemAlloc") }.by(2)
    end

    it "reports a real shortage with the bytes asked for, free and in all" do
      total = CUMemory.mem_info[:total]

      expect { CUDevice.malloc(total + 1) }
        .to raise_error(CUOutOfMemoryError, /\b#{total + 1} bytes.* \d+ bytes free of #{total} in all/)
    end
  end
end
