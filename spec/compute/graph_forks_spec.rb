# frozen_string_literal: true

RSpec.describe "A graph capture" do
  include Guarantees

  let!(:saxpy) { kernels.function("saxpy") }
  let!(:side) { CUStream.create(:NON_BLOCKING) }
  let!(:ones) { CUDeviceArray.fill(:float, 2, 1) }
  let!(:x) { CUDeviceArray.zeros(:float, 2) }
  let!(:y) { CUDeviceArray.zeros(:float, 2) }

  def add(factor, from, to, stream: nil) = saxpy.call(factor, from, to, to.size, threads: to.size, stream:)

  def edges(graph) = graph.to_dot.scan(/step(\d+) -> step(\d+)/).map { _1.map(&:to_i) }.sort

  describe "with other streams" do
    it "forks and joins through wait" do
      graph = CUGraph.capture do |stream|
        add(1, ones, x)
        add(10, x, y, stream: side.wait(stream))
        add(1, y, x, stream: stream.wait(side))
      end
      expect(y.to_a).to eq([0, 0])

      expect(graph.launch.launch && [x.to_a, y.to_a]).to eq([[142] * 2, [130] * 2])
    end

    it "forks and joins through events, each of which stands for its own moment" do
      forked, joined = Array.new(2) { CUEvent.create(:DISABLE_TIMING) }
      graph = CUGraph.capture do |stream|
        add(1, ones, x) && forked.record
        add(5, ones, y)
        side.wait_event(forked).with { add(2, ones, x) && joined.record }
        add(1, x, y, stream: stream.wait_event(joined))
      end

      expect(edges(graph)).to eq([[0, 1], [0, 2], [1, 3], [2, 3]])
      expect(graph.launch && y.to_a).to eq([8, 8])
    end

    it "forks before the first step, from a fork, and with a stream that lives inside the block" do
      graph = CUGraph.capture do |stream|
        add(1, ones, x, stream: side.wait(stream))
        CUStream.create { |third| add(3, x, y, stream: third.wait(side)) && stream.wait(third) }
      end

      expect([edges(graph), graph.launch && y.to_a]).to eq([[[0, 1]], [3, 3]])
    end

    it "orders an array's operations between forks, and no others" do
      graph = CUGraph.capture do |stream|
        side.wait(stream).with { x.fill(4) }
        y[0, 1].fill(7)
        y[1, 1].write(x[1, 1])
      end

      expect([edges(graph), graph.launch && y.to_a]).to eq([[[0, 2], [1, 2]], [7, 4]])
    end

    it "puts a library's call on the current fork" do
      blas = CUBlas.new(CUStream.create).tap { _1.scal(1, x) }
      graph = CUGraph.capture do |stream|
        side.wait(stream).with { blas.axpy(2, ones, x) }
        y.fill(1) && stream.wait(side)
      end

      expect([edges(graph), x.to_a, graph.launch && x.to_a]).to eq([[], [0, 0], [2, 2]])
    end

    it "names a fork that is left unjoined, and leaves all usable" do
      expect { CUGraph.capture { |stream| add(1, ones, x, stream: side.wait(stream)) } }
        .to raise_error(CUStreamCaptureUnjoinedError, /saxpy.*unjoined/)

      add(2, ones, x, stream: side)
      expect(x.to_a).to eq([2, 2])
    end

    it "leaves the work that a fork had before alone, and lets others wait for it" do
      held(side) do
        side.with { x.fill(3) }
        CUGraph.capture do |stream|
          side.wait(stream)
          expect { in_thread { primary.synchronize(timeout: 0.005) } }.to raise_error(CUTimeoutError)
          in_thread { y.write(x) }
        end
      end

      expect(y.to_a).to eq([3, 3])
    end

    it "refuses what could not be recorded, and goes on" do
      default = CUStream.default
      outside = CUEvent.create.record
      graph = CUGraph.capture do |stream|
        { -> { default.wait(stream) } => /default stream/, -> { stream.wait(side) } => /stream from outside/,
          -> { stream.wait_event(outside) } => /event from outside/, -> { side.with { x.fill(1) } } => /not waited/,
          -> { side.wait(stream).address } => /no address/, -> { in_thread { side.query } } => /capturing/ }
          .each { |use, reason| expect(&use).to raise_error(CUStreamCaptureUnsupportedError, reason) }
        x.fill(2)
      end

      expect(graph.launch && x.to_a).to eq([2, 2])
    end

    it "refuses a stream of another capture or partition" do
      foreign = device.partition(8).first.with { CUStream.create(:NON_BLOCKING) }
      CUGraph.capture do |stream|
        expect { foreign.wait(stream) }.to raise_error(CUInvalidHandleError, /another context/)
        side.wait(stream)
        expect { in_thread { primary.with { CUGraph.capture { side.wait(_1) } } } }
          .to raise_error(CUStreamCaptureMergeError)
      end
    end

    it "keeps an event's record to itself" do
      event = CUEvent.create
      CUGraph.capture { event.record }
      [-> { event.query }, -> { event.synchronize }, -> { side.wait_event(event) },
       -> { CUEvent.elapsed_time(event, event) }].each { expect(&_1).to raise_error(CUCapturedEventError) }

      expect(event.record.synchronize.query).to be(true)
    end
  end

  describe "with new arrays" do
    def doubling(array) = CUDeviceArray.zeros(:float, 2).tap { add(1, array, _1) && add(1, _1, array) }.free

    it "makes one that each replay fills, and that outlives the graph" do
      made = nil
      graph = CUGraph.capture { add(3, x, made = CUDeviceArray.zeros(:float, 2)) }
      expect([1, 2].map { x.fill(_1) && graph.launch && made.first }).to eq([3, 6])

      graph.destroy
      expect(made.to_a).to eq([6, 6])
    end

    [nil, :plain].each do |allocator|
      it "keeps what is freed inside for itself, with allocator #{allocator.inspect}" do
        temporary = nil
        graph = CUGraph.capture do
          add(2, temporary = CUDeviceArray.from(:float, ones, allocator:), x)
          temporary.free
        end
        others = Array.new(20) { CUDeviceArray.fill(:float, 2, -1, allocator:) }
        graph.launch.launch

        expect([temporary.freed?, x.to_a, others.flat_map(&:to_a).uniq]).to eq([true, [4, 4], [-1]])
      end
    end

    it "uses freed memory again, and gives it back after the last replay" do
      CUMemoryPool.create do |pool|
        graph = CUStreamContext.create(allocator: pool) { CUGraph.capture { 10.times { doubling(ones) } } }
        expect(pool.stats[:used]).to eq(8)

        busy(side) { graph.launch(stream: side).destroy }
        CUContext.synchronize
        expect([ones.to_a, pool.stats[:used]]).to eq([[1024] * 2, 0])
      end
    end

    it "does not share memory between forks that may run at once" do
      addresses = []
      CUGraph.capture do |stream|
        take = -> { CUDeviceArray.zeros(:int, 1).tap { addresses << _1.address }.free }
        side.wait(stream).with { take.call }
        take.call
        stream.wait(side) && take.call
      end

      expect(addresses.map { addresses.index(_1) }).to eq([0, 1, 0])
    end

    it "does no more driver calls for each array as their number grows", :simulated do
      calls = [50, 500].map do |count|
        before = native.calls("cuCtxGetId")
        CUGraph.capture { count.times { CUDeviceArray.new(:int, 1) } }
        (native.calls("cuCtxGetId") - before).fdiv(count)
      end

      expect(calls.last).to be < 2 * calls.first
    end

    it "refuses to replay once one that it made is freed outside" do
      made = nil
      graph = CUGraph.capture { doubling(x) || (made = CUDeviceArray.zeros(:float, 2)) }
      made.free

      expect { graph.launch }.to raise_error(CUInvalidValueError, /freed/)
    end

    it "says so when memory runs out, and goes on" do
      graph = CUGraph.capture do
        expect { CUDeviceArray.new(:uint8, 2 * device.total_mem) }.to raise_error(CUOutOfMemoryError)
        doubling(ones)
      end

      expect(graph.launch && ones.to_a).to eq([2, 2])
    end

    it "leaks nothing when it is abandoned" do
      CUMemoryPool.create do |pool|
        expect { CUGraph.capture { CUDeviceArray.new(:int, 9, allocator: pool).free || raise(IOError) } }
          .to raise_error(IOError)
        CUContext.synchronize

        expect(pool.stats[:used]).to eq(0)
      end
    end
  end

  describe "with another graph" do
    let!(:child) { CUGraph.capture { ones.dup.tap { add(1, _1, x) }.free } }

    it "records a copy of it, in order" do
      graph = CUGraph.capture { x.fill(5) && child.launch.launch && add(2, x, y) }
      child.update { x.fill(0) }.destroy
      GC.start

      expect([x.to_a, graph.launch && y.to_a]).to eq([[0, 0], [14, 14]])
      expect(graph.to_dot).to include('step1 [label="graph"]', "step1 -> step2 [style=dashed]", "step1 -> step5;")
    end

    it "records it as it is after an update, on a fork, and at any depth" do
      child.update { ones.dup.tap { add(3, _1, x) }.free }
      middle = CUGraph.capture { |stream| child.launch(stream: side.wait(stream)) && stream.wait(side) }

      expect(CUGraph.capture { middle.launch.launch }.launch && x.to_a).to eq([6, 6])
    end

    it "checks that graph's memory" do
      graph = CUGraph.capture { child.launch }
      x.free

      expect { graph.launch }.to raise_error(CUInvalidValueError, /freed/)
      expect { CUGraph.capture { child.launch } }.to raise_error(CUInvalidValueError, /freed/)
    end
  end

  it "raises a block's error at the next wait, from a fork and from another graph", :nvrtc do
    numbers = CUDeviceArray.zeros(:int, 1)
    forked = CUGraph.capture do |stream|
      side.wait(stream).with { CUKernel.times(1) { |index| numbers[index] = 6 / numbers[index] } }
      stream.wait(side)
    end

    [forked, CUGraph.capture { forked.launch }].each do |graph|
      numbers.fill(0) && graph.launch
      expect { CUStream.current.synchronize }.to raise_error(ZeroDivisionError)
      expect(numbers.fill(2) && graph.launch && numbers.to_a).to eq([3])
    end
  end
end
