# frozen_string_literal: true

RSpec.describe "CUGraph" do
  let!(:array) { CUDeviceArray.zeros(:int, 4) }

  def expect_refusal_in_capture(reason)
    graph = CUGraph.capture do |stream|
      expect { yield stream }.to raise_error(CUStreamCaptureError, include("capture").and(match(reason)))
      array.fill(7)
    end
    graph.launch
    expect(array.to_a).to eq([7] * 4)
  end

  describe "capture" do
    it "records work without running it" do
      graph = CUGraph.capture { array.fill(1) }
      expect(array.to_a).to eq([0] * 4)

      expect(graph.launch).to be(graph)
      expect(array.to_a).to eq([1] * 4)
    end

    it "makes its own stream current for the block alone" do
      outer = CUStream.current
      CUGraph.capture { |stream| expect(CUStream.current).to eq(stream).and(satisfy { |current| current != outer }) }

      expect(CUStream.current).to eq(outer)
    end

    it "records fills and queued copies in order, which read their memory at each replay" do
      source = Buffer.new(:int, 4, pinned: true)
      target = Buffer.new(:int, 4, pinned: true)
      other = CUDeviceArray.new(:int, 4)
      graph = CUGraph.capture do
        array.write(source)[1, 2].fill(-1)
        other.write(array).read(into: target)
      end

      3.times do |round|
        source.fill(round)
        graph.launch
        expect(target.to_a).to eq([round, -1, -1, round])
      end
    end

    it "records a fill of 64-bit values and the raw queued calls" do
      wide = CUDeviceArray.zeros(:double, 10_001)
      CUGraph.capture do
        wide.fill(0.1)
        CUMemory.memset_async(array, 1, 16)
        CUMemory.memcpy_dtod_async(array, wide, 8)
      end.launch

      expect(wide.to_a.uniq).to eq([0.1])
      expect(array.to_binary).to eq([0.1].pack("d") + ("\1" * 8))
    end

    it "may be empty" do
      expect(CUGraph.capture { nil }.launch.to_dot).not_to include("label")
    end

    it "needs a block" do
      expect { CUGraph.capture }.to raise_error(ArgumentError, /block/)
    end

    it "ends cleanly on an exception or a throw" do
      expect { CUGraph.capture { array.fill(1) && raise(IOError, "mine") } }.to raise_error(IOError, "mine")
      catch(:out) { CUGraph.capture { array.fill(2) && throw(:out) } }
      CUContext.synchronize

      expect(array.to_a).to eq([0] * 4)
      CUGraph.capture { array.fill(3) }.launch
      expect(array.to_a).to eq([3] * 4)
    end

    it "leaves no stream or graph behind", :simulated do
      GC.start
      before = native.census.to_h
      expect { CUGraph.capture { array.fill(1) && raise(IOError) } }.to raise_error(IOError)
      CUGraph.capture { array.fill(1) }.update { array.fill(2) }.destroy

      expect(native.census.to_h).to include("graphs" => be <= before["graphs"], "streams" => be <= before["streams"])
    end
  end

  describe "inside the block" do
    it "refuses to allocate what is no array on its stream" do
      other = CUStream.create(:NON_BLOCKING)
      expect_refusal_in_capture(/allocate/) { other.with { CUDeviceArray.new(:int, 1) } }
      expect_refusal_in_capture(/allocate/) { CUDevice.malloc(4) }
      expect_refusal_in_capture(/allocate/) { Buffer.new(:int, 1, pinned: true) }
    end

    it "refuses waits" do
      event = CUEvent.create.record
      expect_refusal_in_capture(/wait/, &:synchronize)
      expect_refusal_in_capture(/wait/) { CUContext.synchronize }
      expect_refusal_in_capture(/wait/) { event.synchronize }
    end

    it "refuses pageable copies" do
      expect_refusal_in_capture(/pageable/) { array.write([1, 2, 3, 4]) }
      expect_refusal_in_capture(/pageable/) { array.write("\1" * 16) }
      expect_refusal_in_capture(/pageable/) { array.to_a }
      expect_refusal_in_capture(/pageable/) { array.to_binary }
    end

    it "refuses the default stream" do
      default = CUStream.default
      empty = kernels.function("empty")
      expect_refusal_in_capture(/default stream/) { default.with { array.fill(1) } }
      expect_refusal_in_capture(/default stream/) { empty.call(threads: 1, stream: default) }
    end

    it "refuses another capture, or a replay on another stream" do
      other = CUGraph.capture { array.fill(1) }
      default = CUStream.default
      expect_refusal_in_capture(/another capture/) { CUGraph.capture { nil } }
      expect_refusal_in_capture(/launch a graph/) { other.launch(stream: default) }
    end

    it "puts off frees, the garbage collector's too" do
      doomed = [CUDeviceArray.new(:int, 9), CUDevice.malloc(9), Buffer.new(:int, 9, pinned: true)]
      10.times { CUDevice.malloc(9) }
      graph = CUGraph.capture do
        doomed.each(&:free)
        GC.start
        array.fill(5)
      end
      graph.launch

      expect([doomed.map(&:freed?), array.to_a]).to eq([[true] * 3, [5] * 4])
    end

    it "carries out a free that was put off, afterwards" do
      CUMemoryPool.create do |pool|
        doomed = CUDeviceArray.new(:int, 1000, allocator: pool)
        CUGraph.capture { doomed.free }
        CUContext.synchronize

        expect(pool.stats[:used]).to eq(0)
      end
    end
  end

  describe "beside another thread" do
    {
      "waits for the context" => ->(context) { context.synchronize },
      "sets a limit" => ->(context) { context.set_limit(:STACK_SIZE, context.limit(:STACK_SIZE)) },
      "allocates and frees" => ->(context) { context.with { CUDevice.malloc(64).free } },
      "pins and frees" => ->(context) { context.with { Buffer.new(:int, 4, pinned: true).free } },
      "loads a module" => ->(context) { context.with { CUModule.load_data(Drivers::GATE).unload } },
      "uses the default stream" => ->(context) { context.with { CUDeviceArray.fill(:int, 4, 1).to_a } },
      "trims the pool" => ->(context) { CUMemoryPool.default(context.device).trim(1 << 40) }
    }.each do |action, call|
      it "survives one that #{action}" do
        context = CUContext.current
        thread = nil
        graph = CUGraph.capture do
          array[0, 2].fill(1)
          # The call may finish now, or wait for the capture to end.
          (thread = Thread.new { call.call(context) }).join(0.03)
          array[2, 2].fill(2)
        end
        thread.join
        graph.launch

        expect(array.to_a).to eq([1, 1, 2, 2])
      end
    end
  end

  describe "with kernels" do
    let!(:saxpy) { kernels.function("saxpy") }
    let!(:x) { CUDeviceArray.from(:float, [1, 2, 3]) }
    let!(:y) { CUDeviceArray.zeros(:float, 3) }

    it "replays every launch, with scalars frozen in and memory read afresh" do
      factor = 2
      graph = CUGraph.capture { 100.times { saxpy.call(factor, x, y, 3, threads: 3) } }
      factor = 1000
      graph.launch.launch
      expect(y.to_a).to eq([400, 800, 1200])

      x.fill(-1)
      graph.launch
      expect(y.to_a).to eq([200, 600, 1000])
    end

    it "sees a __constant__ that changes between replays" do
      weigh = kernels.function("weigh")
      graph = CUGraph.capture { weigh.call(x, 3, threads: 3) }
      [2, 5].each { |weight| kernels.global_array("weights", :float).fill(weight) && graph.launch }

      expect(x.to_a).to eq([10, 20, 30])
    end

    it "takes new scalars and shapes in an update" do
      graph = CUGraph.capture { saxpy.call(1, x, y, 3, grid: 1, block: 3) }.launch
      graph.update { saxpy.call(10, x, y, 3, grid: 2, block: 1) }.launch

      expect(y.to_a).to eq([11, 22, 3])
    end

    it "launches only when it is replayed", :simulated do
      graph = nil
      expect(CUSimulator.record { graph = CUGraph.capture { saxpy.call(2, x, y, 3, grid: 5, block: 1) } }).to be_empty
      expect(CUSimulator.record { graph.launch.launch }.map { [_1.name, _1.grid] }).to eq([["saxpy", [5, 1, 1]]] * 2)
    end

    it "checks a launch's arguments as it records" do
      expect { CUGraph.capture { saxpy.call(2, x, y, 1.5, threads: 3) } }.to raise_error(TypeError, /argument 4/)
    end

    it "refuses to replay once the module is unloaded" do
      graph = CUGraph.capture { saxpy.call(2, x, y, 3, threads: 3) }
      kernels.unload

      expect { graph.launch }.to raise_error(CUStandardError, /unloaded/)
    end

    it "draws its steps and their order" do
      dot = CUGraph.capture { y.fill(0) && saxpy.call(2, x, y, 3, threads: 3) && x.write(y) }.to_dot

      expect(dot).to start_with("digraph").and end_with("}\n")
      expect(dot.scan(/label="(\w+)/).flatten).to eq(%w[fill saxpy copy])
      expect(dot.scan(/(\w+) -> (\w+)/)).to eq(dot.scan(/(\w+) \[label/).flatten.each_cons(2).to_a)
    end

    it "keeps a kernel's name inside its label", :nvrtc do
      names = [%(mark<'"'>), "mark<'\\\\'>"]
      marks = CUModule.compile("template <char C> __global__ void mark() {}", instantiate: names)
      functions = names.map { |name| marks.function(name) }
      dot = CUGraph.capture { functions.each { |function| function.call(threads: 1) } }.to_dot

      expect(dot.lines.grep(/mark/)).to match([/\A\s*\w+ \[label="(?:[^"\\]|\\.)*"\];$/] * 2)
    end
  end

  describe "launch" do
    it "queues on the stream that is given, or the current one" do
      host = Buffer.new(:int, 4, pinned: true)
      graph = CUGraph.capture { array.fill(1).read(into: host) }.launch
      target = CUStream.create(:NON_BLOCKING)
      [-> { graph.launch(stream: target) }, -> { target.with { graph.launch } }].each do |replay|
        host.fill(0)
        busy(CUStream.default) do
          replay.call
          expect([host.to_a, CUStream.default.query]).to eq([[1] * 4, false])
        end
      end
    end

    it "keeps alive the memory that the program dropped" do
      graph = CUDeviceArray.fill(:int, 4, 6).then { |dropped| CUGraph.capture { array.write(dropped) } }
      GC.start
      Array.new(20) { CUDeviceArray.fill(:int, 4, -1) }
      graph.launch

      expect(array.to_a).to eq([6] * 4)
    end

    it "raises once its memory was freed, even if the address is in use again" do
      graph = CUGraph.capture { array[1..].fill(1) }
      array.free
      successor = CUDeviceArray.zeros(:int, 4)

      expect { graph.launch }.to raise_error(CUInvalidValueError, /freed/)
      expect(successor.to_a).to eq([0] * 4)
    end
  end

  describe "update" do
    let!(:graph) { CUGraph.capture { array.fill(1) } }

    it "records again, alike or not" do
      expect(graph.update { array.fill(2) }).to be(graph)
      expect(graph.launch && array.to_a).to eq([2] * 4)

      graph.update { array[0, 1].fill(3) && array[2, 2].write(array[0, 2]) }
      expect(graph.launch && array.to_a).to eq([3, 2, 3, 2])
    end

    it "patches in place when it can", :simulated do
      expect { graph.update { array.fill(2) } }.not_to(change { native.calls("cuGraphInstantiateWithFlags") })
      expect { graph.update { 2.times { array.fill(2) } } }.to change {
                                                                 native.calls("cuGraphInstantiateWithFlags")
                                                               }.by(1)
    end

    it "keeps the old work if the block raises" do
      expect { graph.update { array.fill(2) && raise(IOError) } }.to raise_error(IOError)
      expect(graph.launch && array.to_a).to eq([1] * 4)
    end

    it "lets go of the memory that it no longer uses" do
      other = CUDeviceArray.zeros(:int, 4)
      graph.update { other.fill(2) }
      array.free

      expect(graph.launch && other.to_a).to eq([2] * 4)
    end

    it "does not change a replay that is already queued" do
      other = CUDeviceArray.zeros(:int, 4)
      busy { graph.launch.update { other.fill(2) } }

      expect([array.to_a, other.to_a]).to eq([[1] * 4, [0] * 4])
    end
  end

  describe "destroy" do
    it "lets a queued replay finish, and refuses any later use" do
      graph = CUGraph.capture { array.fill(1) }
      busy { graph.launch.destroy }
      graph.destroy

      expect(array.to_a).to eq([1] * 4)
      [-> { graph.launch }, -> { graph.to_dot }, -> { graph.update { nil } }].each do |use|
        expect(&use).to raise_error(CUInvalidHandleError, /destroyed/)
      end
    end
  end
end
