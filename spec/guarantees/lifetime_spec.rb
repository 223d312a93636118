# frozen_string_literal: true

RSpec.describe "Lifetime" do
  include Guarantees

  # For each kind of object: how to make one, how to release it, what its uses then raise, and those uses.
  kinds = {
    stream: [-> { CUStream.create }, :destroy, CUInvalidHandleError, [
      :query, :synchronize, :address, ->(it) { it.with { nil } }, ->(it) { CUEvent.create.record(it) },
      ->(it) { it.wait_event(CUEvent.create) }, ->(it) { CUStream.create.wait(it) },
      ->(it) { CUDeviceArray.new(:int, 1).write([1], stream: it) }
    ]],
    event: [-> { CUEvent.create.record }, :destroy, CUInvalidHandleError, [
      :query, :synchronize, :record, ->(it) { CUStream.wait_event(it) }, ->(it) { CUEvent.elapsed_time(it, it) }
    ]],
    pointer: [-> { CUDevice.malloc(16) }, :free, CUInvalidValueError, [
      ->(it) { CUMemory.memset(it, 0, 4) }, ->(it) { CUMemory.memcpy_htod(it.offset(4), "abcd", 4) },
      ->(it) { CUMemory.memcpy_dtoh(Buffer.new(:int, 1), it, 4) }, ->(it) { it.attribute(:CONTEXT) },
      ->(it) { CUDeviceArray.view(it, :int, 1).to_a }
    ]],
    array: [-> { CUDeviceArray.zeros(:int, 4) }, :free, CUInvalidValueError, [
      :to_a, :to_binary, :first, :sum, :dup, ->(it) { it[0] }, ->(it) { it[0] = 1 }, ->(it) { it.fill(1) },
      ->(it) { it.write([1]) }, ->(it) { CUDeviceArray.new(:int, 4).write(it) }
    ]],
    pinned_buffer: [-> { Buffer.new(:int, 4, pinned: true) }, :free, CUInvalidValueError, [
      :to_a, :to_binary, :dup, ->(it) { it[0] }, ->(it) { it[0] = 1 }, ->(it) { it.fill(1) },
      ->(it) { CUDeviceArray.new(:int, 4).write(it) }, ->(it) { CUDeviceArray.new(:int, 4).read(into: it) }
    ]],
    module: [-> { CUModule.load_data(Drivers::GATE) }, :unload, CUInvalidHandleError, [
      ->(it) { it.function("gate") }, ->(it) { it.global("gate") }
    ]],
    graph: [-> { CUDeviceArray.new(:int, 1).then { |array| CUGraph.capture { array.fill(1) } } }, :destroy,
            CUInvalidHandleError, [:launch, :to_dot, ->(it) { it.update { nil } }]]
  }
  without_context = {
    buffer: [-> { Buffer.new(:int, 4) }, *kinds[:pinned_buffer].drop(1)],
    pool: [-> { CUMemoryPool.create }, :destroy, CUInvalidHandleError, [
      :stats, :trim, ->(it) { CUDeviceArray.new(:int, 1, allocator: it) }
    ]],
    stream_context: [-> { CUStreamContext.create.tap(&:stream) }, :destroy, CUInvalidHandleError, [
      :stream, :synchronize, :workspace, :select, ->(it) { it.with { nil } }
    ]]
  }

  def expect_refusals(object, uses, error)
    uses.each { |use| expect { use.to_proc.call(object) }.to raise_error(error) }
  end

  kinds.merge(without_context).each do |kind, (make, release, error, uses)|
    it "makes every use of a released #{kind} raise, and a second release harmless to its successors" do
      object = make.call.tap(&release)
      # The driver gives these the address that has just become free.
      successors = Array.new(3) { make.call }
      object.public_send(release)

      expect_refusals(object, uses, error)
      expect { successors.each { |successor| uses.first.to_proc.call(successor) } }.not_to raise_error
    end
  end

  it "ends with the context, for everything in it, even when a new context takes its place" do
    context = CUContext.create(device)
    objects = kinds.transform_values { |(make)| make.call }
    context.destroy

    CUContext.create(device) do |successor|
      expect(successor).not_to eq(context)
      expect_refusals(context, [:synchronize, :push_current, :limits, lambda { |it|
                                                                        it.with do
                                                                          nil
                                                                        end
                                                                      }], CUContextIsDestroyedError)
      kinds.each do |kind, (_, release, _, uses)|
        expect_refusals(objects[kind], uses, CUContextIsDestroyedError)
        objects[kind].public_send(release)
      end
      context.destroy
      expect(CUDeviceArray.from(:int, 1..2).to_a).to eq([1, 2])
    end
  end

  it "ends for pool memory too, which the driver would let outlive its context", :simulated do
    CUMemoryPool.create do |pool|
      array = CUContext.create(device) { CUDeviceArray.new(:int, 1024, allocator: pool) }

      expect([array.freed?, pool.stats[:used]]).to eq([true, 0])
    end
  end

  it "ends for views, offsets, functions, globals and graphs with what they depend on" do
    array = CUDeviceArray.zeros(:int, 4)
    buffer = Buffer.new(:int, 4)
    view = array[1..]
    place = buffer.offset(1)
    empty = kernels.function("empty")
    global = kernels.global_array("answer", :int)
    filling = CUGraph.capture { view.fill(1) }
    calling = CUGraph.capture { empty.call(grid: 1, block: 1) }
    [array, buffer].each(&:free)
    kernels.unload

    expect_refusals(nil, [proc { view.to_a }, proc { CUMemory.memcpy(place, "abcd", 4) }, proc { filling.launch }],
                    CUInvalidValueError)
    expect_refusals(nil, [proc { empty.call(grid: 1, block: 1) }, proc { global.to_a }, proc { calling.launch }],
                    CUInvalidHandleError)
  end

  describe "a create with a block" do
    [CUStream, CUEvent, CUMemoryPool, CUStreamContext, CUContext].each do |klass|
      it "of #{klass} returns the block's value and releases, however the block ends" do
        arguments = klass == CUContext ? [device] : []
        made = []
        value = klass.create(*arguments) { |it| made.push(it) && it.destroyed? }
        expect { klass.create(*arguments) { |it| made.push(it) && raise(IOError) } }.to raise_error(IOError)

        expect([value, made.map(&:destroyed?), CUContext.stack]).to eq([false, [true, true], [primary]])
      end
    end
  end
end
