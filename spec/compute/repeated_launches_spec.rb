# frozen_string_literal: true

RSpec.describe "A launch after several identical ones" do
  let!(:saxpy) { kernels.function("saxpy") }
  let!(:x) { CUDeviceArray.fill(:float, 4, 1) }
  let!(:y) { CUDeviceArray.zeros(:float, 4) }
  let!(:params) { [2, x, y, 4] }
  let!(:stream) { CUStream.create(:NON_BLOCKING) }
  let!(:other) { CUStream.create(:NON_BLOCKING) }

  def bytes(a, x, y, n) = [a, x.address, y.address, n].pack("fx4QQl")

  def repeat(...) = 3.times { launch(...) }

  def recorded(...) = CUSimulator.record { launch(...) }.first

  def expect_waiting(stream) = expect { stream.synchronize(timeout: 0.005) }.to raise_error(CUTimeoutError)

  # Later launches on the stream wait until the block ends, and the earlier ones are known to be done.
  def while_stalled(stream, &)
    CUContext.synchronize
    busy(stream, &)
  end

  shared_examples "a checked launch" do
    it "passes changed numbers", :simulated do
      repeat
      lists = [[3, x, y, 4], [3, x, y, -1], [0.5, x, y, 2], [1r / 4, x, y, 2], [-0.0, x, y, 2], params, params]

      expect(lists.map { recorded(_1).arguments }).to eq(lists.map { bytes(*_1) })
    end

    {
      "an integer out of range" => [3, 2**32, RangeError], "a float out of range" => [0, 1e60, RangeError],
      "a float for an integer" => [3, 4.0, TypeError], "nil for a number" => [0, nil, TypeError],
      "a float for a pointer" => [1, 1.5, TypeError]
    }.each do |name, (index, value, error)|
      it "refuses #{name}, each time" do
        repeat
        params[index] = value

        2.times { expect { launch }.to raise_error(error, /argument #{index + 1} of saxpy/) }
      end
    end

    it "keeps nothing of a refused launch", :simulated do
      repeat
      expect { launch([9, x, y, 2**32]) }.to raise_error(RangeError)

      expect(recorded.arguments).to eq(bytes(2, x, y, 4))
    end

    it "shows the signature for a wrong count" do
      [[], params[0, 3], params + [1]].each do |list|
        repeat

        expect { launch(list) }
          .to raise_error(ArgumentError, include("given #{list.size}, expected 4", saxpy.signature))
      end
    end

    it "reads the Array of arguments again", :simulated do
      repeat
      params[0] = 5
      first = recorded
      params[1] = y

      expect([first.arguments, recorded.arguments]).to eq([bytes(5, x, y, 4), bytes(5, y, y, 4)])
    end

    it "passes swapped arrays", :simulated do
      repeat

      expect([recorded([2, y, x, 4]), recorded].map(&:arguments)).to eq([bytes(2, y, x, 4), bytes(2, x, y, 4)])
    end

    {
      "freed memory" => [-> { CUDeviceArray.new(:float, 4).tap(&:free) }, CUInvalidValueError, /freed/],
      "pageable memory" => [-> { Buffer.new(:float, 4) }, TypeError, /pageable/],
      "a pointer out of bounds" => [-> { CUDevice.malloc(4).offset(8) }, CUInvalidValueError, /outside/]
    }.each do |name, (make, error, message)|
      it "refuses a change to #{name}" do
        memory = make.call
        repeat

        expect { launch([2, memory, y, 4]) }.to raise_error(error, message)
      end
    end

    it "refuses a change to memory where a number goes" do
      repeat

      expect { launch([2, x, y, y]) }.to raise_error(TypeError, /argument 4/)
    end

    it "refuses a change to an array of another element type", :nvrtc do
      function = CUModule.compile("__global__ void takes(float *floats) {}").function("takes")
      ints = CUDeviceArray.new(:int, 4)
      repeat([x], function:)

      expect { launch([ints], function:) }.to raise_error(TypeError, /elements of float/)
    end

    it "waits for the own operation of an array that it has changed to" do
      z = CUDeviceArray.zeros(:float, 4)
      while_stalled(other) do
        other.with { z.fill(3) }
        repeat(stream:)
        launch([2, z, y, 4], stream:)

        expect_waiting(stream)
      end
    end

    it "holds back the own operation of an array that it has changed to" do
      z = CUDeviceArray.zeros(:float, 4)
      while_stalled(stream) do
        repeat(stream:)
        launch([2, z, y, 4], stream:)
        other.with { z.fill(3) }

        expect_waiting(other)
      end
    end

    it "reads a String and an Array argument again", :simulated do
      list = [[1.5, 2].pack("dlx4"), [1.0, 2.0], CUDeviceArray.new(:double, 2)]
      function = kernels.function("transform")
      repeat(list, function:)
      list[0][0, 8] = [2.5].pack("d")
      list[1][1] = 3.0

      expect(recorded(list, function:).arguments.unpack("dlx4dd")).to eq([2.5, 2, 1.0, 3.0])
    end

    it "takes a changed shape", :simulated do
      shapes = [{ grid: 2 }, { block: 8 }, { shared: 16 }].map do |change|
        repeat
        recorded(**change).to_h.values_at(:grid, :block, :shared).flatten
      end

      expect(shapes).to eq([[2, 1, 1, 4, 1, 1, 0], [1, 1, 1, 8, 1, 1, 0], [1, 1, 1, 4, 1, 1, 16]])
    end

    it "goes back to its shape after another one, taken or refused", :simulated do
      repeat
      recorded(grid: 2, shared: 16)
      taken = recorded
      expect { launch([2, x, y, nil], grid: 3) }.to raise_error(TypeError)

      expect([taken, recorded]).to all(have_attributes(grid: [1, 1, 1], shared: 0))
    end

    it "refuses a block that has grown too large" do
      repeat

      expect { launch(block: 2048) }.to raise_error(CUInvalidValueError, /MAX_THREADS_PER_BLOCK/)
    end

    it "refuses an array that has been freed" do
      repeat
      x.free

      expect { launch }.to raise_error(CUInvalidValueError, /argument 2.*freed/)
    end

    it "refuses a view of an array that has been freed" do
      params[1] = x[0, 4]
      repeat
      x.free

      expect { launch }.to raise_error(CUInvalidValueError, /freed/)
    end

    it "refuses a module that has been unloaded" do
      repeat
      kernels.unload

      expect { launch }.to raise_error(CUInvalidHandleError, /unloaded/)
    end

    it "refuses a stream that has been destroyed" do
      repeat(stream:)
      stream.destroy

      expect { launch(stream:) }.to raise_error(CUInvalidHandleError, /destroyed/)
    end

    it "refuses a context that has been destroyed", :simulated do
      context = CUContext.create(device)
      function = CUModule.load(fixture("kernels.ptx")).function("empty")
      repeat([], function:)
      context.destroy

      expect { launch([], function:) }.to raise_error(CUContextIsDestroyedError)
    end

    it "reports the driver's error", :simulated do
      repeat
      CUSimulator.fail_next("cuLaunchKernel", :ERROR_LAUNCH_OUT_OF_RESOURCES)

      expect { recorded }.to raise_error(CULaunchOutOfResourcesError, /saxpy/)
    end

    it "goes to the stream that is given, or now current", :simulated do
      repeat(stream:)
      given = recorded(stream: other)
      stream.with { repeat }

      expect([given, other.with { recorded }, recorded].map(&:stream)).to eq([other.address, other.address, 0])
    end

    it "is recorded by a capture" do
      repeat
      graph = CUGraph.capture { 3.times { launch } }
      x.free

      expect(graph.to_dot.scan("saxpy").size).to eq(3)
      expect { graph.launch }.to raise_error(CUInvalidValueError, /freed/)
    end

    it "is refused on another stream inside a capture" do
      repeat(stream:)

      expect { CUGraph.capture { launch(stream:) } }.to raise_error(CUStandardError, /inside a graph capture/)
    end

    it "passes a new view that has taken the place of a collected one", :simulated do
      whole = CUDeviceArray.zeros(:float, 16)
      addresses = Array.new(12) do |start|
        GC.start(full_mark: start < 4)
        recorded([2, whole[start, 4], y, 4]).arguments.unpack1("x8Q")
      end

      expect(addresses).to eq(Array.new(12) { whole.address + (4 * _1) })
    end

    it "waits for an array's own operation on another stream" do
      while_stalled(other) do
        repeat(stream:)
        other.with { x.fill(3) }
        launch(stream:)

        expect_waiting(stream)
      end
    end

    it "holds back an array's own operation on a stream that already waited for the earlier ones" do
      CUContext.synchronize
      repeat(stream:)
      other.wait(stream)
      busy(stream) do
        launch(stream:)
        other.with { y.fill(3) }

        expect_waiting(other)
      end
    end

    it "is not taken for finished because an earlier event is", :simulated do
      repeat(stream:)
      event = CUEvent.create.record(stream)
      busy(stream) do
        launch(stream:)
        event.synchronize
        other.with { y.fill(3) }

        expect_waiting(other)
      end
    end

    it "keeps its arrays' memory from another stream's new array until it is done" do
      while_stalled(stream) do
        repeat(stream:)
        y.free
        fresh = stream.with { CUDeviceArray.new(:float, 4) }
        other.with { fresh.fill(3) }

        expect_waiting(other)
      end
    end

    it "keeps its own arguments and shape after an old-style launch", :simulated do
      repeat
      saxpy.param = [7.0, y.pointer, x.pointer, 1]
      saxpy.block_shape = 32
      saxpy.launch_grid(5)

      expect(recorded).to have_attributes(arguments: bytes(2, x, y, 4), grid: [1, 1, 1], block: [4, 1, 1])
    end

    it "allocates at most one Ruby object" do
      counts = Array.new(2) do
        before = GC.stat(:total_allocated_objects)
        100.times { |index| launch_numbered(index) }
        GC.stat(:total_allocated_objects) - before
      end

      expect(counts.last).to be <= 100
    end

    it "computes with arrays and shapes that take turns" do
      arrays = [x, y]
      wanted = [[1] * 4, [0] * 4]
      20.times do |index|
        from, to = [0, 1].rotate(index)
        launch([1, arrays[from], arrays[to], 4], block: 1 + (index % 4), stream:)
        (0..(index % 4)).each { |at| wanted[to][at] += wanted[from][at] }
      end

      expect([x.to_a, y.to_a]).to eq(wanted)
    end

    it "computes with each launch's own numbers and arrays" do
      100.times { |index| launch([index, x, y, 1 + (index % 4)], stream:) }
      other.with { x.fill(2) }
      repeat([1, x, y, 4], stream:)
      repeat([1, y, x, 4], stream:)
      sums = Array.new(4) { |at| 6 + (0...100).select { _1 % 4 >= at }.sum }

      expect([y.to_a, x.to_a]).to eq([sums, sums.map { 2 + (3 * _1) }])
    end
  end

  describe "through launch_kernel" do
    def launch(list = params, function: saxpy, grid: 1, block: 4, shared: 0, stream: nil)
      function.launch_kernel(grid, 1, 1, block, 1, 1, shared, stream, list)
    end

    def launch_numbered(number) = saxpy.launch_kernel(1, 1, 1, 4, 1, 1, 0, nil, params.fill(number, 0, 1))

    it_behaves_like "a checked launch"
  end

  describe "through bind" do
    def launch(list = params, function: saxpy, grid: 1, block: 4, **options)
      ((@bound ||= {})[[function, grid, block, options]] ||= function.bind(grid:, block:, **options)).call(*list)
    end

    def launch_numbered(number) = (@numbered ||= saxpy.bind(grid: 1, block: 4)).call(number, x, y, 4)

    it_behaves_like "a checked launch"
  end

  describe "through call" do
    def launch(list = params, function: saxpy, grid: 1, block: 4, **options)
      function.call(*list, grid:, block:, **options)
    end

    def launch_numbered(number) = saxpy.call(number, x, y, 4, grid: 1, block: 4)

    it_behaves_like "a checked launch"

    it "reads a shape's Array again", :simulated do
      grid = [1, 1]
      repeat(grid:)
      grid[1] = 3

      expect(recorded(grid:).grid).to eq([1, 3, 1])
    end

    it "launches nothing for zero threads, each time", :simulated do
      repeat(grid: nil, threads: 4)

      expect(CUSimulator.record { 3.times { launch(grid: nil, threads: 0) } }).to be_empty
    end

    it "stays cooperative", :simulated do
      repeat
      launches = CUSimulator.record { 3.times { launch(cooperative: true) } }

      expect(launches.map(&:cooperative)).to eq([true] * 3)
    end

    it "does not lend its keywords to launch_kernel" do
      repeat

      expect { saxpy.launch_kernel(1, 4, nil, nil, nil, nil, nil, nil, params) }.to raise_error(TypeError, /grid z/)
    end
  end
end
