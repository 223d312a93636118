# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Launches" do
  include DriverHelpers

  let(:empty) { kernels.function("empty") }
  let(:shape) { [1, 1, 1, 1, 1, 1, 0] }

  it "return the function" do
    expect([empty.call(grid: 1, block: 1), empty.launch_kernel(*shape, nil, [])]).to all(be(empty))
  end

  describe "as the driver gets them", :simulated do
    it "keep the order of launch_kernel's numbers" do
      stream = CUStream.create
      expect(recorded { empty.launch_kernel(2, 3, 4, 5, 6, 7, 8, stream, []) })
        .to have_attributes(name: "empty", grid: [2, 3, 4], block: [5, 6, 7], shared: 8, stream: stream.address)
    end

    it "take a dimension as an integer or up to three" do
      expect(recorded { empty.call(grid: 9, block: [2, 3]) }).to have_attributes(grid: [9, 1, 1], block: [2, 3, 1])
    end

    it "round threads up to whole blocks" do
      grids = [[1000, 256], [1024, 256], [[33, 17], [16, 16]], [[5, 5, 5], [2, 2, 2]], [2**33, 1024]]
              .map { |threads, block| recorded { empty.call(threads:, block:) }.grid }
      expect(grids).to eq([[4, 1, 1], [4, 1, 1], [3, 2, 1], [3, 3, 3], [2**23, 1, 1]])
    end

    it "choose the block with the best occupancy" do
      [[100_000, 1, 1], [100, 70, 1], [40, 40, 40]].each do |threads|
        launch = recorded { empty.call(threads:) }
        expect(launch.block.reduce(:*)).to eq(empty.best_block_size)
        expect(launch.grid).to eq(threads.zip(launch.block).map { |count, size| count.fdiv(size).ceil })
      end
    end

    it "launch nothing for zero threads, but still check the arguments" do
      expect(CUSimulator.record { [0, [4, 0]].each { empty.call(threads: _1) } }).to be_empty
      expect { empty.call(1, threads: 0) }.to raise_error(ArgumentError)
    end

    it "carry a cluster and cooperation" do
      expect(recorded { empty.call(grid: 4, block: 1, cluster: 2) }).to have_attributes(cluster: [2, 1, 1])
      expect(recorded { empty.call(grid: 4, block: 1, cooperative: true) }).to have_attributes(cooperative: true)
    end

    it "go to the current stream for nil, and to the default one for any other non-stream" do
      CUStream.create.with do |stream|
        expect(recorded { empty.call(threads: 1) }.stream).to eq(stream.address)
        streams = [nil, 0, false, *strangers].map { |given| recorded { empty.launch_kernel(*shape, given, []) }.stream }
        expect(streams).to eq([stream.address, 0, 0, 0, 0, 0])
      end
    end

    it "record no event and allocate no Ruby object" do
      saxpy = kernels.function("saxpy")
      arguments = [2.0, CUDevice.malloc(4), CUDevice.malloc(4), 1]
      allocated = lambda do
        before = GC.stat(:total_allocated_objects)
        50.times { saxpy.launch_kernel(1, 1, 1, 1, 1, 1, 0, nil, arguments) }
        GC.stat(:total_allocated_objects) - before
      end
      # Collecting a stream records an event too, at the latest in the first launch after the releases.
      GC.start
      CUDevice.malloc(1).free
      allocated.call
      expect { 3.times { allocated.call } }.not_to(change { native.calls("cuEventRecord") })
      expect(Array.new(3) { allocated.call }.min).to eq(0)
    end
  end

  describe "of a bad shape" do
    it "name the limit and both numbers" do
      { { block: 1025 } => %w[MAX_THREADS_PER_BLOCK 1025 1024], { block: [32, 33] } => %w[1056 1024],
        { block: [1, 1, 65] } => %w[MAX_BLOCK_DIM_Z 65 64], { grid: [1, 65_536] } => %w[MAX_GRID_DIM_Y 65536 65535],
        { grid: 2**31 } => %w[MAX_GRID_DIM_X 2147483648 2147483647], { grid: (2**32) + 1 } => %w[4294967297],
        { grid: 0 } => %w[grid 0], { block: [1, 0] } => %w[block 0],
        { shared: 1 << 20 } => ["1048576", device.attribute(:MAX_SHARED_MEMORY_PER_BLOCK_OPTIN).to_s] }
        .each do |bad, words|
          expect { empty.call(grid: 1, block: 1, **bad) }.to raise_error(CUInvalidValueError, include(*words))
        end
    end

    it "name a kernel's own limit" do
      bounded = CUModule.load_data(ptx(tuning: ".maxntid 64, 1, 1")).function("kernel")
      expect { bounded.call(grid: 1, block: 65) }.to raise_error(CULaunchOutOfResourcesError, /65.*64/)
      expect(bounded.best_block_size).to be <= 64
    end

    it "refuse a grid of no whole clusters, or too large to cooperate" do
      expect { empty.call(grid: 2**20, block: 1, cooperative: true) }
        .to raise_error(CUCooperativeLaunchTooLargeError, /1048576/)
      refusal = device.attribute(:CLUSTER_LAUNCH) == 1 ? CUInvalidClusterSizeError : CUNotSupportedError
      expect_refusal([0, 3, 32], refusal, /cluster/) { empty.call(grid: 32, block: 1, cluster: _1) }
    end

    it "refuse a bad number in each place" do
      shape.each_index do |index|
        launch = ->(value) { empty.launch_kernel(*shape.dup.tap { _1[index] = value }, nil, []) }
        expect_refusal(out_of_range, RangeError, /grid|block|shared/, &launch)
        expect_refusal(non_integers, TypeError, /grid|block|shared/, &launch)
      end
      expect_refusal([nil, 1, *strangers], TypeError, /Array/) { empty.launch_kernel(*shape, nil, _1) }
    end

    it "refuse bad keywords" do
      [{}, { grid: 1 }, { block: 1 }, { grid: 1, threads: 1 }, { threads: [] }, { threads: [1] * 4 }].each do |keywords|
        expect { empty.call(**keywords) }.to raise_error(ArgumentError, /threads/)
      end
      expect { empty.call(threads: 1, blocks: 1) }.to raise_error(ArgumentError, /blocks/)
      expect_refusal([1.0, "1", [[1]], [nil], *strangers], TypeError, /threads/) { empty.call(threads: _1) }
      expect_refusal([0, *strangers], TypeError, /CUStream/) { empty.call(threads: 1, stream: _1) }
    end
  end

  describe "with another context current" do
    include_context "with a second context"

    it "run in the function's own, but refuse the other's stream" do
      function = empty
      second.with do
        expect(function.call(threads: 1)).to be(function)
        expect { function.call(threads: 1, stream: CUStream.create) }.to raise_error(CUStandardError, /context/)
        expect { function.launch_kernel(*shape, CUStream.default, []) }.to raise_error(CUStandardError, /context/)
        expect(CUContext.current).to eq(second)
      end
    end
  end

  it "raise the kernel's limit on dynamic shared memory as far as needed" do
    reverse = kernels.function("reverse")
    values = upload([*0...15_000].pack("l*"))
    reverse.call(values, 15_000, grid: 1, block: 256, shared: 60_000)
    expect(reverse.attribute(:MAX_DYNAMIC_SHARED_SIZE_BYTES)).to be >= 60_000
    expect(download(values, :int, 2)).to eq([14_999, 14_998])
  end

  describe "a function" do
    let(:block_sum) { kernels.function("block_sum") }

    it "has every attribute that the enum lists" do
      expect(CUFunctionAttribute.symbols.map { block_sum.attribute(_1) }).to all(be_an(Integer))
      expect([:MAX_THREADS_PER_BLOCK, :shared_size_bytes, 1].map { block_sum.attribute(_1) }).to eq([1024, 4096, 4096])
      expect_refusal([:NOPE], ArgumentError, /NUM_REGS/) { block_sum.attribute(_1) }
      expect_refusal([999], CUInvalidValueError, /999/) { block_sum.attribute(_1) }
      expect_refusal([nil, *strangers], TypeError) { block_sum.attribute(_1) }
    end

    it "takes every cache configuration, and no other" do
      expect { CUFunctionCache.symbols.each { block_sum.cache_config = _1 } }.not_to raise_error
      expect { block_sum.cache_config = :NOPE }.to raise_error(ArgumentError, /PREFER_L1/)
    end

    it "tells its occupancy" do
      capacity = device.attribute(:MAX_THREADS_PER_MULTIPROCESSOR)
      expect(empty.occupancy(block: [16, 16])).to eq(blocks_per_multiprocessor: capacity / 256, fraction: 1.0)
      expect(empty.occupancy(block: 256, shared: device.attribute(:MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)))
        .to eq(blocks_per_multiprocessor: 1, fraction: 256.0 / capacity)
      expect(empty.occupancy(block: empty.best_block_size)).to include(fraction: 1.0)
      expect_refusal([0, 1025], CUInvalidValueError) { empty.occupancy(block: _1) }
      expect_refusal(out_of_range, RangeError) { empty.best_block_size(shared: _1) }
    end
  end

  describe "on the device" do
    it "compute over many blocks" do
      x, y = [Array.new(1000) { _1 }, [1] * 1000].map { upload(_1.pack("f*")) }
      saxpy = kernels.function("saxpy")
      saxpy.launch_kernel(4, 1, 1, 256, 1, 1, 0, nil, [2, x, y, 1000])
      saxpy.call(0.5, x, y, 1000, threads: 1000)
      expect(download(y, :float)).to eq(Array.new(1000) { (2.5 * _1) + 1 })
    end

    it "run cooperatively, and in clusters" do
      values = upload(([1] * 256).pack("f*"))
      scale = kernels.function("scale<float>")
      scale.call(values, 2, 256, grid: 4, block: 64, cooperative: true)
      scale.call(values, 3, 256, grid: 4, block: 64, cluster: (2 if device.attribute(:CLUSTER_LAUNCH) == 1))
      expect(download(values, :float)).to all(eq(6.0))
    end

    it "have printed by the time each kind of synchronize returns" do
      output = output_of(<<~RUBY)
        $stdout.sync = true
        CUDevice.get(0).select
        greet = CUModule.load(#{fixture("kernels.ptx").dump}).function("greet")
        stream = CUStream.create(:NON_BLOCKING)
        [stream, CUContext, CUEvent.create].each_with_index do |waiter, index|
          greet.call(index, grid: 1, block: 1, stream:)
          waiter.record(stream) if waiter.is_a?(CUEvent)
          waiter.synchronize
          puts "waited"
        end
      RUBY
      expect(output).to eq(Array.new(3) { "hello #{_1} from thread 0\nwaited\n" }.join)
    end
  end
end
