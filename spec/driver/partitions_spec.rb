# frozen_string_literal: true

RSpec.describe "CUDevice#partition" do
  include Guarantees

  let!(:saxpy) { kernels.function("saxpy") }
  let!(:partitions) { device.partition(8, :rest) }
  let(:small) { partitions.first }
  let(:rest) { partitions.last }
  let(:total) { device.multiprocessor_count }

  after { partitions.each(&:destroy) }

  def counts(*asked) = device.partition(*asked) { |*made| made.map(&:multiprocessor_count) }

  describe "dividing" do
    it "gives contexts that add up to the device, and makes none current" do
      expect(partitions.map(&:multiprocessor_count)).to eq([8, total - 8])
      expect(partitions).to all(be_partition.and(have_attributes(device:, primary?: false, current?: false)))
      expect([primary.partition?, primary.multiprocessor_count]).to eq([false, total])
      expect([*partitions, primary].uniq.size).to eq(3)
      expect(small.inspect).to include("partition")
    end

    it "takes several counts, with the rest anywhere" do
      expect(counts(8, :rest, 16)).to eq([8, total - 24, 16])
      expect(counts(16, 16)).to eq([16, 16])
      expect(counts(:rest)).to eq([total])
    end

    it "rounds up as Hopper does", :simulated do
      expect([1, 9, 100, 132].flat_map { counts(_1) }).to eq([8, 16, 104, 132])
      expect(counts(9, 17, :rest)).to eq([16, 24, 92])
    end

    it "gives the numbers when there are too few" do
      [[total + 1], [total, 8], [total, :rest], [(2**32) - 1] * 2].each do |asked|
        expect { device.partition(*asked) }
          .to raise_error(CUInvalidResourceConfigurationError, /the #{total} multiprocessors.*\[#{asked.first}/)
      end
    end

    it "refuses what is no count" do
      [[], [0], %i[rest rest]].each { |it| expect { device.partition(*it) }.to raise_error(ArgumentError, /positive/) }
      [nil, :half, 1.5, "8"].each { |it| expect { device.partition(it) }.to raise_error(TypeError, /:rest/) }
      expect { device.partition(-8) }.to raise_error(RangeError, /-8/)
    end

    it "destroys them after a block, however that ends" do
      made = nil
      expect { device.partition(8, 8) { |*both| (made = both) && raise(IOError) } }.to raise_error(IOError)
      expect(made.map(&:destroyed?)).to eq([true, true])
    end

    it "names the version that an old driver lacks", :simulated do
      %w[cuDeviceGetDevResource cuGreenCtxStreamCreate].each do |entry_point|
        CUSimulator.hide(entry_point) do
          expect { device.partition(8) }.to raise_error(CUNotSupportedError, /#{entry_point}.*CUDA 12\.5/)
          expect(CUDeviceArray.fill(:int, 1, 3).to_a).to eq([3])
        end
      end
    end
  end

  describe "a partition" do
    it "goes on the stack, with a default stream of its own" do
      small.push_current
      expect([CUContext.current, CUStream.current.context, CUStream.current]).to eq([small, small, CUStream.default])
      expect(CUStream.default).not_to eq(primary.with { CUStream.default })
      expect { CUStream.default.destroy }.to raise_error(CUInvalidHandleError, /default/)
      stream = CUStream.create(:NON_BLOCKING)
      expect(primary.with { stream.with { CUContext.current } }).to eq(small)
    end

    it "uses the primary context's arrays and functions, in order" do
      x = CUDeviceArray.from(:float, [1, 2, 3])
      y = small.with { CUDeviceArray.zeros(:float, 3).tap { saxpy.call(2, x, _1, 3, threads: 3) } }
      rest.with { saxpy.call(10, y.dup, x.fill(1), 3, threads: 3) }

      expect([y.context, y.to_a, x.to_a]).to eq([primary, [2, 4, 6], [21, 41, 61]])
    end

    it "launches on its own streams, also where 0 stands for the default one", :simulated do
      empty = kernels.function("empty")
      launches = CUSimulator.record do
        small.with { empty.call(threads: 1) && empty.launch_kernel(1, 1, 1, 1, 1, 1, 0, 0, []) }
      end

      expect(launches.map(&:stream)).to eq([small.with { CUStream.default.address }] * 2).and all(be_positive)
    end

    it "keeps copies and enumerators of the primary context's arrays to itself", :nvrtc do
      array = CUDeviceArray.from(:int, [1, 2, 3])
      work = -> { small.with { [array.copy.to_a, array.gpu.sum { _1 * 2 }] } }
      work.call

      busy(CUStream.default) { expect([work.call, CUStream.default.query]).to eq([[[1, 2, 3], 12], false]) }
    end

    it "orders a raw copy after another default stream's kernel" do
      x, y = Array.new(2) { CUDevice.malloc(4).tap { |it| CUMemory.memcpy_htod(it, [1].pack("f"), 4) } }
      result = Buffer.new(:float, 1, pinned: true)
      busy(small.with { CUStream.default }) do
        small.with { saxpy.call(2, x, y, 1, threads: 1) }
        CUMemory.memcpy_dtoh_async(result, y, 4)
      end

      expect(result.to_a).to eq([3])
    end

    it "shares the primary context's limits" do
      before = primary.limit(:STACK_SIZE)
      small.set_limit(:STACK_SIZE, before + 1024)
      expect([primary, rest].map { _1.limit(:STACK_SIZE) }).to eq([before + 1024] * 2)
    ensure
      primary.set_limit(:STACK_SIZE, before)
    end

    it "waits for its own streams alone, while the primary context waits for all" do
      stream = rest.with { CUStream.create(:NON_BLOCKING) }
      busy(stream) do
        expect(small.synchronize(timeout: 2)).to be_nil
        [rest, primary].each { |it| expect { it.synchronize(timeout: 0.005) }.to raise_error(CUTimeoutError) }
      end
    end

    it "times its work with events" do
      expect(small.with { CUTimer.measure { CUDeviceArray.zeros(:int, 4) } }).to be_between(0, 5)
    end

    it "raises a block's error at its own next wait", :nvrtc do
      numbers = CUDeviceArray.zeros(:int, 1)
      small.with { CUKernel.times(1, wait: false) { |index| numbers[index] = 1 / numbers[index] } }

      expect(rest.synchronize).to be_nil
      expect { small.synchronize }.to raise_error(ZeroDivisionError)
    end

    it "refuses a stream that would take turns with the default one" do
      expect { small.with { CUStream.create } }.to raise_error(CUInvalidValueError, /:NON_BLOCKING/)
    end

    it "fits a cooperative grid to its own multiprocessors" do
      empty = kernels.function("empty")
      most = 8 * empty.occupancy(block: 1024).fetch(:blocks_per_multiprocessor)
      small.with do
        empty.call(grid: most, block: 1024, cooperative: true)
        expect { empty.call(grid: most + 1, block: 1024, cooperative: true) }
          .to raise_error(CUCooperativeLaunchTooLargeError, /the #{most} .* on 8 multiprocessors/)
      end
    end

    it "captures graphs" do
      x = CUDeviceArray.fill(:float, 1, 1)
      small.with { CUGraph.capture { saxpy.call(1, x, x, 1, threads: 1) }.launch.launch }

      expect(x.to_a).to eq([4])
    end
  end

  describe "destroying one" do
    it "lets its queued work finish, and its memory and modules live on" do
      array, own = small.with { [CUDeviceArray.zeros(:int, 2), CUModule.load(fixture("kernels.ptx"))] }
      busy(small.with { CUStream.default }) { small.with { array.fill(4) } && small.destroy }
      array[0, 1].fill(5)
      own.function("store(int*, int)").call(array, 6, threads: 1)

      expect(array.to_a).to eq([6, 4])
    end

    it "ends its streams, graphs and stream contexts, and no others" do
      stream, graph = small.with { [CUStream.create(:NON_BLOCKING), CUGraph.capture { nil }] }
      owner = CUStreamContext.create(context: small).tap(&:stream)
      2.times { small.destroy }

      expect([small, stream, graph, owner, rest].map(&:destroyed?)).to eq([true, true, true, true, false])
      [-> { stream.query }, -> { graph.launch }, -> { owner.with { 1 } }, -> { small.with { 1 } },
       -> { small.synchronize }, -> { small.limits }, -> { small.multiprocessor_count }].each do |use|
        expect(&use).to raise_error(CUContextIsDestroyedError)
      end
    end

    it "raises in a thread that still has it current" do
      small.with do
        in_thread { small.destroy }
        [-> { CUDevice.malloc(4) }, -> { saxpy.call(1, nil, nil, 0, threads: 1) }].each do |use|
          expect(&use).to raise_error(CUContextIsDestroyedError)
        end
      end
    end

    it "wakes a thread that waits for it" do
      held(small.with { CUStream.default }) do
        thread = waiter { small.synchronize }
        small.destroy
        expect(thread.value).to be_a(CUContextIsDestroyedError)
      end
    end

    it "leaves nothing behind, also if it is dropped or a later one fails", :simulated do
      settle
      before = %i[contexts streams].map { census(_1) }
      device.partition(8) { |it| it.with { CUStream.create(:NON_BLOCKING) } }
      sole_survivor { device.partition(8, 8).size }
      CUSimulator.fail_next("cuGreenCtxStreamCreate", :ERROR_OUT_OF_MEMORY)
      expect { device.partition(8, 8) }.to raise_error(CUOutOfMemoryError)
      settle

      expect(%i[contexts streams].map { census(_1) }).to match(before.map { be <= _1 })
    end
  end

  describe "with CUStreamContext.create" do
    it "takes the partition and a priority" do
      urgent = CUStream.priority_range.first
      CUStreamContext.create(device, context: small, priority: urgent) do |gpu|
        expect([CUContext.current, gpu.stream.context, gpu.aux_stream.context]).to eq([small] * 3)
        expect(CUDeviceArray.fill(:int, 2, 9).to_a).to eq([9, 9])
      end
      expect([urgent, CUStream.priority_range.last]).to match([be <= 0, 0])
    end

    it "refuses settings that disagree" do
      stream = CUStream.create
      expect { CUStreamContext.create(context: small, stream:) }.to raise_error(CUInvalidHandleError, /given context/)
      expect { CUStreamContext.create(stream:, priority: 0) }.to raise_error(ArgumentError, /borrowed/)
      expect { CUStreamContext.create(priority: -1000) }.to raise_error(RangeError, /-1000/)
      expect { CUStreamContext.create(context: device) }.to raise_error(TypeError, /context:/)
    end

    it "refuses another device", :simulated do
      expect { CUStreamContext.create(1, context: small) }.to raise_error(CUInvalidDeviceError, /device 0, not on 1/)
    end
  end
end
