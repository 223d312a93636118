# frozen_string_literal: true

require_relative "../driver/helpers"

RSpec.describe "CUCommunicator", :nccl do
  include DriverHelpers
  include Guarantees

  let(:data) { CUDeviceArray.from(:int, 1..4) }

  describe "in a world of one" do
    around { |example| CUCommunicator.join { |world| (@world = world) && example.run } }

    attr_reader :world

    it "needs no launcher" do
      expect([world.rank, world.size, world.device, world.inspect])
        .to eq([0, 1, device, "#<CUCommunicator rank 0 of 1 device=0>"])
      expect(world.all_gather(world.all_reduce(data)).to_a).to eq([1, 2, 3, 4])
    end

    it "refuses bad input by its cause, and goes on" do
      freed = data.dup.tap(&:free)
      {
        -> { world.all_reduce([1]) } => [TypeError, /takes a CUDeviceArray or a CUTensor/],
        -> { world.all_reduce(data, :median) } => [ArgumentError, /:sum, :product, :max, :min or :mean/],
        -> { world.all_reduce(data, nil) } => [TypeError, /reduction must be a Symbol/],
        -> { world.all_reduce(data, :mean) } => [TypeError, /mean needs floats/],
        -> { world.all_reduce(CUDeviceArray.zeros(:int16, 1)) } => [TypeError, /cannot take the sum of/],
        -> { world.all_reduce(CUDeviceArray.zeros(:complex64, 1), :max) } => [TypeError, /the max of complex64/],
        -> { world.all_reduce(data, into: CUDeviceArray.zeros(:float, 4)) } => [TypeError, /must be of int/],
        -> { world.all_reduce(data, into: data.dup[0, 3]) } => [ArgumentError, /16 bytes into 12/],
        -> { world.all_reduce(data[0, 3], into: data[1, 3]) } => [ArgumentError, /overlap out of step/],
        -> { world.all_reduce(data.reshape(2, 2).transpose) } => [TypeError, /contiguous/],
        -> { world.all_reduce(freed) } => [CUInvalidValueError, /freed/],
        -> { world.broadcast(data, root: 1) } => [IndexError, /no rank 1/],
        -> { world.send_to(-1, data) } => [IndexError, /no rank -1/],
        -> { CUCommunicator.group { world.barrier } } => [ArgumentError, /inside a group/]
      }.each { |call, error| expect(&call).to raise_error(*error) }

      expect(world.all_reduce(data).to_a).to eq([1, 2, 3, 4])
    end

    it "refuses a call in the body of a loop, and goes on" do
      flag = data

      expect { CUGraph.capture { CUGraph.if(flag) { world.all_reduce(flag) } } }
        .to raise_error(CUStreamCaptureUnsupportedError, /a communicator in the body of a while or an if/)
      expect(world.all_reduce(data).to_a).to eq([1, 2, 3, 4])
    end

    it "queues nothing of a group that raises" do
      into = CUDeviceArray.zeros(:int, 4)

      expect { CUCommunicator.group { world.all_reduce(data, into:) && raise(IOError) } }.to raise_error(IOError)
      expect([into.to_a, world.all_reduce(data, into:).to_a]).to eq([[0] * 4, [1, 2, 3, 4]])
    end

    it "comes after another stream's work on its data" do
      into = world.all_gather(data).fill(0)
      CUStream.create(:NON_BLOCKING) do |stream|
        held(stream) { stream.with { data.fill(7) } && world.all_reduce(data, into:) }
      end

      expect(into.to_a).to eq([7] * 4)
    end

    it "is of no use once destroyed" do
      2.times { world.destroy }

      expect([world.destroyed?, world.abort]).to eq([true, nil])
      expect { world.all_reduce(data) }.to raise_error(CUCommunicationError, /has been destroyed/)
    end
  end

  it "refuses a bad id, place, timeout or context" do
    id = CUCommunicator.unique_id

    expect { CUCommunicator.create(id.chop, rank: 0, size: 1) }.to raise_error(ArgumentError, /128 bytes, not 127/)
    expect { CUCommunicator.create(id, rank: 2, size: 2) }.to raise_error(ArgumentError, /0...2, not 2/)
    expect { CUCommunicator.create(id, rank: 0, size: 0) }.to raise_error(ArgumentError, /1 or more/)
    expect_refusal([0, -1, Float::NAN, nil], StandardError, /timeout:/) { CUCommunicator.join(timeout: _1) }
    expect { CUContext.create(device) { CUCommunicator.create(id, rank: 0, size: 1) } }
      .to raise_error(CUInvalidContextError, /primary context/)
  end

  it "ends when its block does, however that ends" do
    worlds = []
    CUCommunicator.join { worlds << _1 }
    expect { CUCommunicator.join { (worlds << _1) && raise(IOError) } }.to raise_error(IOError)

    expect(worlds.map(&:destroyed?)).to eq([true, true])
  end

  it "takes a break from its blocks for no failure" do
    into = CUDeviceArray.zeros(:int, 4)
    world = CUCommunicator.join(timeout: Float::INFINITY) do |only|
      CUCommunicator.group { only.all_reduce(data, into:) && break }
      break only
    end

    expect(into.to_a).to eq([1, 2, 3, 4])
    expect { world.barrier }.to raise_error(CUCommunicationError, /has been destroyed/)
  end

  it "gives up on a rank that never comes, and can be interrupted meanwhile" do
    create = ->(timeout) { CUCommunicator.create(CUCommunicator.unique_id, rank: 0, size: 2, timeout:) }

    expect { create.call(0.2) }.to raise_error(CUCommunicationError, /not all of the 2 ranks came within 0.2 s/)
    expect { Timeout.timeout(0.1) { create.call(Float::INFINITY) } }.to raise_error(Timeout::Error)
  end

  it "says how to install NCCL", :gpu do
    result = script("CUCommunicator.join", env: { "SGC_CUDA_NCCL" => fixture("missing") })

    expect(result.err).to include("CULibraryNotFoundError", "pip install nvidia-nccl-cu1")
  end

  describe "for a group of devices", :simulated do
    let(:worlds) { CUDeviceGroup.all.communicators(timeout: 1) }
    let(:arrays) { worlds.map { |world| world.context.with { CUDeviceArray.fill(:int, 2, world.rank + 1) } } }

    def reduce_all = CUCommunicator.group { worlds.zip(arrays) { |world, array| world.all_reduce(array) } }

    after do
      worlds.each(&:abort).each do |world|
        world.destroy
      rescue CUCommunicationError
        next
      end
    end

    it "serves one thread, through a group" do
      reduce_all

      expect([worlds.map(&:device), arrays.map(&:to_a)]).to eq([CUDevice.all, [[3, 3]] * 2])
    end

    it "allows each call the whole timeout, however long a queue of them takes" do
      reduce_all
      4.times { worlds[0].all_reduce(arrays[0]) }
      late = Thread.new { 4.times { sleep(0.3) && worlds[1].all_reduce(arrays[1]) } }

      expect(arrays[0].to_a).to eq([48, 48])
      late.join
    end

    it "passes on an error that NCCL reports" do
      reduce_all
      worlds[0].all_reduce(arrays[0])

      expect { worlds[1].all_reduce(arrays[1], :max) }.to raise_error(CUCommunicationError, /ranks disagree/)
      expect { arrays[0].to_a }.to raise_error(CUCommunicationError, /ranks disagree/)
    end

    it "ends if a call is interrupted half-way" do
      arrays

      expect { Timeout.timeout(0.05) { worlds[0].all_reduce(arrays[0]) } }.to raise_error(Timeout::Error)
      expect { worlds[0].barrier }.to raise_error(CUCommunicationError, /all_reduce was interrupted/)
    end

    it "keeps memory that another thread frees during a call" do
      arrays
      caller = waiter { worlds[0].all_reduce(arrays[0]) }
      arrays[0].free
      worlds[1].all_reduce(arrays[1])

      expect([caller.value, arrays[1].to_a]).to match([be_a(CUInvalidValueError), [3, 3]])
    end

    it "raises for each stream that has a spoilt result, and for another that reads one first" do
      reduce_all
      streams = Array.new(2) { CUStream.create(:NON_BLOCKING) }
      streams.zip([arrays[0], data]) { |stream, array| stream.with { worlds[0].all_reduce(array) } }

      [-> { data.to_a }, *streams.map { _1.method(:synchronize) }].each do |wait|
        expect { wait.call }.to raise_error(CUCommunicationError, /did not finish/)
      end
      expect([*streams.map(&:synchronize), data.fill(1).sum]).to eq([*streams, 4])
    end

    it "ends an overdue call for a program that only polls" do
      reduce_all
      worlds.each { |world| world.context.with { world.send_to(1 - world.rank, arrays[world.rank]) } }

      eventually { CUStream.current.query }
      expect do
        worlds[1].context.synchronize(timeout: 0.001)
      rescue CUTimeoutError
        retry
      end.to raise_error(CUCommunicationError, /did not finish/)
      expect { CUContext.synchronize }.to raise_error(CUCommunicationError)
    end

    it "can be destroyed by a signal's handler in the middle of a call" do
      arrays
      before = trap("USR1") { worlds[0].destroy }
      Thread.new { sleep(0.1) && Process.kill("USR1", Process.pid) }

      expect { worlds[0].all_reduce(arrays[0]) }.to raise_error(CUCommunicationError, /did not finish/)
    ensure
      trap("USR1", before)
    end

    it "raises from destroy what no wait has" do
      reduce_all
      worlds[0].all_reduce(arrays[0])

      expect { worlds[0].destroy }.to raise_error(CUCommunicationError, /did not finish within 1 s/)
      expect(data.to_a).to eq([1, 2, 3, 4])
    end

    it "refuses memory that it cannot reach, and uneven shares" do
      other = CUContext.create(device) { CUDevice.malloc(8).then { |plain| CUDeviceArray.view(plain, :int, 2) } }

      expect { worlds[0].all_reduce(other) }.to raise_error(CUContextIsDestroyedError)
      expect do
        worlds[0].reduce_scatter(data[0, 3])
      end.to raise_error(ArgumentError, /2 ranks cannot share a length of 3/)
    end
  end

  it "refuses two ranks on one device, and another process's id", :simulated do
    id = CUCommunicator.unique_id
    first = waiter { primary.with { CUCommunicator.create(id, rank: 0, size: 2) } }
    foreign = output_of("print [CUCommunicator.unique_id].pack('m0')").unpack1("m")

    expect do
      CUCommunicator.create(id, rank: 1, size: 2)
    end.to raise_error(CUCommunicationError, /two ranks are on device 0/)
    expect(first.value).to be_a(CUCommunicationError)
    expect do
      CUCommunicator.create(foreign, rank: 1, size: 2)
    end.to raise_error(CUCommunicationError, /threads of the process/)
  end
end
