# frozen_string_literal: true

RSpec.describe "A launch's shape", :nvrtc do
  source = <<~CUDA
    __global__ void report(unsigned* out) {
      if (threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z) return;
      out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
      out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
    }
    __global__ void visit(int* visits, int width, int height, int depth) {
      int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
      int z = blockIdx.z * blockDim.z + threadIdx.z;
      if (x < width && y < height && z < depth) atomicAdd(visits + (z * height + y) * width + x, 1);
    }
    __global__ void __launch_bounds__(128) narrow(unsigned* out) { *out = blockDim.x; }
    __global__ void cluster_ranks(unsigned* out) {
    #if __CUDA_ARCH__ >= 900
      asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(out[blockIdx.y * gridDim.x + blockIdx.x]));
    #endif
    }
  CUDA
  let(:shapes) { CUModule.compile(source) }
  let(:report) { shapes.function("report") }
  let(:out) { CUDeviceArray.zeros(:uint32, 32) }

  # The grid and the block that the kernel gets.
  def shape_of(**shape)
    report.call(out.fill(0), **shape)
    out.first(6).each_slice(3).reject { |sizes| sizes.all?(0) }
  end

  # The same for a launch that the simulated driver cannot run.
  def recorded_shape_of(**shape) = CUSimulator.record { report.call(out, **shape) }.flat_map { [_1.grid, _1.block] }

  def expect_refusal(error, *words, function: report, **shape)
    expect { function.call(out, **shape) }.to raise_error(error, include(*words.map(&:to_s)))
  end

  it "runs the opening example" do
    saxpy = CUModule.compile(<<~CUDA).function("saxpy")
      __global__ void saxpy(float a, const float* x, float* y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] += a * x[i];
      }
    CUDA
    x = CUDeviceArray.ascending(:float, 1_000_000)
    y = CUDeviceArray.fill(:float, x.size, 1)
    saxpy.call(2, x, y, x.size, threads: x.size)

    expect([y.first(3), y.last]).to eq([[1.0, 3.0, 5.0], 1_999_999.0])
  end

  it "returns the function" do
    expect(report.call(out, grid: 1, block: 1)).to be(report)
  end

  it "takes an Integer or an Array of up to three for a dimension" do
    expect(shape_of(grid: 5, block: 7)).to eq([[5, 1, 1], [7, 1, 1]])
    expect(shape_of(grid: [5], block: [7, 3])).to eq([[5, 1, 1], [7, 3, 1]])
    expect(shape_of(grid: [2, 3, 4], block: [5, 6, 7])).to eq([[2, 3, 4], [5, 6, 7]])
  end

  describe "threads:" do
    it "rounds up to whole blocks" do
      { 1 => 1, 64 => 1, 65 => 2, 128 => 2 }.each do |threads, blocks|
        expect(shape_of(threads:, block: 64)).to eq([[blocks, 1, 1], [64, 1, 1]])
      end
      expect(shape_of(threads: [17, 8, 5], block: [8, 4, 2])).to eq([[3, 2, 3], [8, 4, 2]])
    end

    it "picks the block with the best occupancy" do
      best = report.best_block_size

      expect(shape_of(threads: (3 * best) + 1)).to eq([[4, 1, 1], [best, 1, 1]])
      expect([[500, 300], [40, 50, 60]].map { |threads| shape_of(threads:).last.reduce(:*) }).to eq([best, best])
    end

    it "covers each axis with no block to spare" do
      [[1], [1, 1000], [33, 33], [1, 1, 500], [70, 9, 11]].each do |threads|
        grid, block = shape_of(threads:)

        expect(grid).to eq(block.zip(threads).map { |size, wanted| (wanted || 1).fdiv(size).ceil })
      end
    end

    it "visits every index once" do
      [[100_003, 1, 1], [67, 35, 1], [35, 9, 13], [1, 1, 300]].each do |threads|
        visits = CUDeviceArray.zeros(:int, threads.reduce(:*))
        shapes.function("visit").call(visits, *threads, threads:)

        expect(visits.to_a.uniq).to eq([1])
      end
    end

    it "respects a kernel's launch bounds" do
      shapes.function("narrow").call(out, threads: 10_000)

      expect(out.first).to be_between(32, 128)
    end

    it "launches nothing for zero threads, but still checks the arguments" do
      [0, [0, 5], [5, 5, 0]].each { |threads| expect(shape_of(threads:)).to eq([]) }
      expect { report.call(1.5, threads: 0) }.to raise_error(TypeError)
    end

    it "counts past 2**32", :simulated do
      expect(recorded_shape_of(threads: (2**33) + 1, block: 256).first).to eq([(2**25) + 1, 1, 1])
    end
  end

  describe "occupancy" do
    it "is the share of a multiprocessor's threads that the blocks fill" do
      capacity = device.attribute(:MAX_THREADS_PER_MULTIPROCESSOR)

      expect(report.occupancy(block: 256)).to eq(blocks_per_multiprocessor: capacity / 256, fraction: 1.0)
      expect(report.occupancy(block: [16, 16])).to eq(report.occupancy(block: 256))
    end

    it "falls when shared memory limits it" do
      expect(report.occupancy(block: 64, shared: device.attribute(:MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)))
        .to eq(blocks_per_multiprocessor: 1, fraction: 64.fdiv(device.attribute(:MAX_THREADS_PER_MULTIPROCESSOR)))
    end

    it "is highest at the best block size" do
      [0, 40_000, 60_000].each do |shared|
        best = report.occupancy(block: report.best_block_size(shared:), shared:)[:fraction]

        expect(32.step(1024, 32).map { |block| report.occupancy(block:, shared:)[:fraction] }.max).to eq(best)
      end
    end

    it "refuses what a launch would" do
      expect { report.occupancy(block: 1025) }.to raise_error(CUInvalidValueError, /1025.*1024/)
      expect { report.best_block_size(shared: 1 << 20) }.to raise_error(CUInvalidValueError, /1048576/)
    end
  end

  describe "dynamic shared memory" do
    let(:most) { device.attribute(:MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) }

    it "raises the kernel's limit, and never lowers it" do
      [most, 50_000].each { |shared| report.call(out, threads: 1, shared:) }

      expect(report.attribute(:MAX_DYNAMIC_SHARED_SIZE_BYTES)).to eq(most)
    end

    it "is all usable, up to the device's limit" do
      values = CUDeviceArray.ascending(:int, most / 4)
      kernels.function("reverse").call(values, values.size, grid: 1, block: 256, shared: most)

      expect(values.to_a == [*0...values.size].reverse).to be(true)
    end

    it "names the limit and both numbers beyond that" do
      expect_refusal(CUInvalidValueError, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", most + 1, most, threads: 1,
                                                                                               shared: most + 1)
    end

    it "counts the kernel's static shared memory too" do
      expect { kernels.function("block_sum").call(out, out, threads: 1, shared: most - 4095) }
        .to raise_error(CUInvalidValueError, include("4096", most.to_s))
    end
  end

  describe "clusters" do
    before { skip "clusters need compute capability 9.0" if device.arch_version < 900 }

    it "groups the blocks", :gpu do
      ranks = shapes.function("cluster_ranks")
      ranks.call(out, grid: 8, block: 1, cluster: 4)
      expect(out.first(8)).to eq([0, 1, 2, 3] * 2)

      ranks.call(out, grid: [4, 2], block: 1, cluster: [2, 2])
      expect(out.first(8)).to eq([0, 1, 0, 1, 2, 3, 2, 3])

      ranks.call(out, grid: 32, block: 1, cluster: 16)
      expect(out.to_a).to eq([*0..15] * 2)
    end

    it "rounds threads: up to whole clusters" do
      shape = { threads: 5 * 32, block: 32, cluster: 4 }

      expect(SGC::CU.simulated? ? recorded_shape_of(**shape) : shape_of(**shape)).to eq([[8, 1, 1], [32, 1, 1]])
    end

    it "refuses a grid of broken clusters, and a cluster that is too large" do
      expect_refusal(CUInvalidClusterSizeError, 7, 2, grid: 7, block: 1, cluster: 2)
      expect_refusal(CUInvalidClusterSizeError, 32, 16, grid: 32, block: 1, cluster: 32)
      expect_refusal(CUInvalidClusterSizeError, "cluster", threads: 32, cluster: 0)
    end
  end

  describe "cooperative launches" do
    it "let the whole grid synchronise" do
      rotate = CUModule.compile(<<~CUDA).function("rotate")
        #include <cooperative_groups.h>
        __global__ void rotate(int* values, int rounds) {
          auto grid = cooperative_groups::this_grid();
          for (int round = 0; round < rounds; round++) {
            int next = __ldcg(values + (grid.thread_rank() + blockDim.x) % grid.size());
            grid.sync();
            values[grid.thread_rank()] = next;
            grid.sync();
          }
        }
      CUDA
      grid = rotate.occupancy(block: 256)[:blocks_per_multiprocessor] * device.multiprocessor_count
      values = CUDeviceArray.ascending(:int, grid * 256)
      rotate.call(values, 5, grid:, block: 256, cooperative: true)

      expect(values.to_a == [*0...values.size].rotate(5 * 256)).to be(true)
    end

    it "refuse more blocks than can be resident" do
      most = report.occupancy(block: 256)[:blocks_per_multiprocessor] * device.multiprocessor_count

      expect(shape_of(grid: most, block: 256, cooperative: true).first).to eq([most, 1, 1])
      expect_refusal(CUCooperativeLaunchTooLargeError, most + 1, most, grid: most + 1, block: 256, cooperative: true)
    end
  end

  it "passes every setting to the driver", :simulated do
    stream = CUStream.create
    launches = CUSimulator.record do
      report.call(out, grid: 4, block: 2, shared: 96, stream:, cluster: 2)
      stream.with { report.call(out, grid: 4, block: 2, cooperative: true) }
      report.call(out, grid: 4, block: 2)
    end

    expect(launches.map { |launch| launch.to_h.values_at(:shared, :stream, :cluster, :cooperative) })
      .to eq([[96, stream.address, [2, 1, 1], false], [0, stream.address, nil, true], [0, 0, nil, false]])
  end

  it "records no event", :simulated do
    launch = -> { CUSimulator.record { 100.times { report.call(out, threads: 1) } } }
    launch.call

    # Collecting a stream records an event too, at the latest in the first launch after the releases.
    GC.start
    CUDevice.malloc(1).free
    launch.call
    expect(&launch).not_to(change { native.calls("cuEventRecord") })
  end

  describe "that is impossible" do
    it "names the device's limit and both numbers" do
      expect_refusal(CUInvalidValueError, "MAX_THREADS_PER_BLOCK", 1025, 1024, grid: 1, block: 1025)
      expect_refusal(CUInvalidValueError, "MAX_THREADS_PER_BLOCK", 1056, 1024, grid: 1, block: [32, 33])
      expect_refusal(CUInvalidValueError, "MAX_BLOCK_DIM_Z", 65, 64, grid: 1, block: [1, 1, 65])
      expect_refusal(CUInvalidValueError, "MAX_GRID_DIM_Y", 65_536, 65_535, grid: [1, 65_536], block: 1)
      expect_refusal(CUInvalidValueError, "MAX_GRID_DIM_X", 2**31, (2**31) - 1, grid: 2**31, block: 1)
      expect_refusal(CUInvalidValueError, "MAX_GRID_DIM_X", 2**32, threads: 2**32, block: 1)
    end

    it "names the kernel's limit and both numbers" do
      expect_refusal(CULaunchOutOfResourcesError, "narrow", 129, 128, function: shapes.function("narrow"), grid: 1,
                                                                      block: 129)
    end

    it "refuses an empty grid or block" do
      expect_refusal(CUInvalidValueError, "grid", grid: 0, block: 1)
      expect_refusal(CUInvalidValueError, "block", threads: 5, block: [1, 0])
    end

    it "refuses missing, clashing and unknown keywords" do
      expect_refusal(ArgumentError, "threads:", "grid:")
      expect_refusal(ArgumentError, "block:", grid: 1)
      expect_refusal(ArgumentError, "not both", grid: 1, block: 1, threads: 1)
      expect_refusal(ArgumentError, "blocks", threads: 1, blocks: 1)
    end

    it "refuses values that are no dimension" do
      [[], [1, 1, 1, 1]].each { |grid| expect_refusal(ArgumentError, "grid", grid:, block: 1) }
      [1.0, "1", [1, nil]].each { |threads| expect_refusal(TypeError, "threads", threads:) }
      [-1, 2**64].each { |threads| expect_refusal(RangeError, "threads", threads:) }
      expect_refusal(RangeError, "shared", threads: 1, shared: -1)
      expect_refusal(TypeError, "CUStream", threads: 1, stream: 0)
    end
  end
end
