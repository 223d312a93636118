# frozen_string_literal: true

require "json"

RSpec.describe "CUDeviceGroup" do
  # Peer access lasts as long as the process, so each machine is a process. The code's value comes back.
  def on_devices(count, code)
    env = { "SGC_CUDA_SIMULATED_DEVICES" => count.to_s }
    JSON.parse(output_of(<<~RUBY, env:))
      require "json"
      def failure = yield.then { nil } rescue $!.class.name[/\\w+\\z/]
      def use(array) = CUSimulator.record { CUModule.load(#{fixture("kernels.ptx").dump}).function("fault").call(array, threads: 1) }
      value = begin
        #{code}
      end
      warn SGC.const_get(:Internal)::Native.misuses
      puts JSON.generate(value)
    RUBY
  end

  describe "of one device" do
    let(:group) { CUDeviceGroup.new(device) }

    it "is a collection of devices" do
      expect(group).to have_attributes(size: 1, to_a: [device], peer_matrix: [[true]], fastest: 0)
      expect([group[0], group.map(&:ordinal), group.peer?(0, 0)]).to eq([device, [0], true])
    end

    it "selects the standard stream context for the thread or a block", :no_context do
      expect(group.with(0) { [CUStreamContext.current, group.active_index] }).to eq([CUStreamContext.standard(0), 0])
      expect([group.active_index, group.active_device, CUContext.stack]).to eq([nil, nil, []])

      expect([group.activate(0), CUStreamContext.current,
              group.active_device]).to eq([0, CUStreamContext.standard, device])
      expect(Thread.new { group.active_index }.value).to be_nil
    end

    it "gives the standard stream context's libraries" do
      expect([group.blas, group.blas(0)]).to all(be(CUStreamContext.standard.blas))
      expect([group.sparse, group.sparse(0)]).to all(be(CUStreamContext.standard.sparse))
    end

    it "asks for an index when no device is active", :no_context do
      expect { group.blas }.to raise_error(CUInvalidContextError, /activate/)
    end

    it "refuses a bad index" do
      %i[[] activate activate_for_copy with blas sparse].product([1, -1]) do |name, index|
        expect { group.public_send(name, index) { nil } }.to raise_error(IndexError, /#{index}/)
      end
      expect { group.peer?(0, 1) }.to raise_error(IndexError)
      expect { group.activate("0") }.to raise_error(TypeError)
    end

    it "refuses a repeated or missing device" do
      expect { CUDeviceGroup.new(0, device) }.to raise_error(ArgumentError, /device 0 is repeated/)
      expect { CUDeviceGroup.new(0, 99) }.to raise_error(CUInvalidDeviceError, /99/)
      expect { CUDeviceGroup.new }.to raise_error(ArgumentError)
      expect { CUDeviceGroup.new(nil) }.to raise_error(TypeError)
    end

    it "is summed up in a line" do
      expect(group.summary.lines).to match([include(device.name).and(match(/B of .*iB in use/))])
    end
  end

  context "with simulated devices", :simulated do
    [1, 2, 4].each do |count|
      it "has all #{count} in one shared group, and changes no current context" do
        expect(on_devices(count, <<~RUBY)).to eq([true, [*0...count], [[true] * count] * count, 0, count, true])
          mine = CUContext.create(CUDevice.get(0))
          group = CUDeviceGroup.all
          [group.equal?(CUDeviceGroup.all), group.map(&:ordinal), group.peer_matrix, group.fastest,
           group.summary.lines.size, CUContext.stack == [mine]]
        RUBY
      end
    end

    it "maps logical indices to devices" do
      expect(on_devices(4, <<~RUBY)).to eq([[0, 3, 3], [1, 1], 0, 1, [nil, nil]])
        group = CUDeviceGroup.new(3, CUDevice.get(1))
        [[group.activate(0), group.active_device.ordinal, CUDeviceArray.new(:int, 1).context.device.ordinal],
         group.with(1) { [group.active_index, CUContext.device.ordinal] }, group.active_index,
         group.blas(1).stream.context.device.ordinal, CUDevice.get(2).select.then { [group.active_index, group.active_device] }]
      RUBY
    end

    it "opens present and future pool memory, and plain memory, to its members alone" do
      refused = ["CUPeerAccessNotEnabledError"]

      expect(on_devices(4, <<~RUBY)).to eq([refused * 3, [nil] * 7, refused * 7])
        def arrays(*allocators) = CUStreamContext.standard(1).with { allocators.map { CUDeviceArray.zeros(:int, 1, allocator: _1) } }
        def failures(device, arrays) = CUStreamContext.standard(device).with { arrays.map { |array| failure { use(array) } } }
        pool = CUMemoryPool.create(1)
        present = arrays(nil, pool, :plain)
        before = failures(0, present)
        CUDeviceGroup.new(0, 1)
        GC.start
        every = present + arrays(nil, pool, CUMemoryPool.create(1), :plain)
        [before, failures(0, every), failures(2, every)]
      RUBY
    end

    it "may overlap another, and peer access that the program enabled" do
      expect(on_devices(4, <<~RUBY)).to eq([true] * 17)
        CUDevice.get(1).primary_context.enable_peer_access(CUDevice.get(2).primary_context)
        [[0, 1], [1, 2, 0], [2, 1]].flat_map { |devices| CUDeviceGroup.new(*devices).peer_matrix.flatten }
      RUBY
    end

    it "activates a device for a copy only when the active one cannot reach it" do
      expect(on_devices(2, <<~RUBY)).to eq([[[true, false], [true, true]], 0, 0, 1, 1, 1])
        CUSimulator.fail_next("cuCtxEnablePeerAccess", :ERROR_TOO_MANY_PEERS)
        group = CUDeviceGroup.all
        [group.peer_matrix, *[0, 0, 1, 0].map { |index| group.activate_for_copy(index) }, group.active_index]
      RUBY
    end

    it "copies between devices with or without peer access" do
      expect(on_devices(2, <<~RUBY)).to eq([[1, [1, 2, 3], [2, 3, 3]]] * 2)
        Array.new(2) do |round|
          CUDeviceGroup.all if round == 1
          here = CUStreamContext.standard(0).with { CUDeviceArray.from(:int, 1..3) }
          there = here.copy(context: CUDevice.get(1).primary_context)
          [there.context.device.ordinal, there.to_a, here.write(there[1..]).to_a]
        end
      RUBY
    end

    it "finds the fastest device that is not prohibited, and the lowest index in a tie" do
      expect(on_devices(4, <<~RUBY)).to eq([1, 0, "CUNoDeviceError"])
        CUDevice.prepend(Module.new do
          def attribute(name)
            { CLOCK_RATE: [1000, 2000, 3000, 2000], COMPUTE_MODE: [0, 0, 2, 0] }.dig(name, ordinal) || super
          end
        end)
        [CUDeviceGroup.all.fastest, CUDeviceGroup.new(3, 1).fastest, failure { CUDeviceGroup.new(2).fastest }]
      RUBY
    end
  end
end
