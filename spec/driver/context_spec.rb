# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUContext", :no_context do
  include DriverHelpers
  include_context "with a second context"

  let(:primary) { device.primary_context }

  describe ".create" do
    it "pushes a new context, which destroy pops" do
      primary.push_current
      context = CUContext.create(device)
      expect(CUContext.stack).to eq([primary, context])
      expect(context).to have_attributes(current?: true, destroyed?: false, primary?: false, device:)
      expect(context.flags).to eq([:SCHED_AUTO])
      expect(context.destroy).to be_nil
      expect(CUContext.stack).to eq([primary])
      expect(context).to have_attributes(current?: false, destroyed?: true, destroy: nil)
    end

    it "takes an array of symbols in either case and integers, and returns a block's value" do
      context, flags = CUContext.create([:sched_yield, [:MAP_HOST, 16]], device) { [_1, CUContext.current.flags] }
      expect(flags).to eq(%i[SCHED_YIELD MAP_HOST LMEM_RESIZE_TO_MAX])
      expect(context).to be_destroyed
      expect(CUContext.stack).to be_empty
    end

    it "takes one symbol or one integer", :simulated do
      expect(CUContext.create(:SCHED_SPIN, device, &:flags)).to eq([:SCHED_SPIN])
      expect(CUContext.create(9, device, &:flags)).to eq(%i[SCHED_SPIN MAP_HOST])
    end

    it "lets the old BLOCKING_SYNC override the scheduling flag beside it" do
      expect(CUContext.create(%i[SCHED_SPIN BLOCKING_SYNC], device, &:flags)).to eq([:SCHED_BLOCKING_SYNC])
    end

    it "names both of any other two scheduling flags" do
      %i[SCHED_SPIN SCHED_YIELD SCHED_BLOCKING_SYNC].combination(2) do |pair|
        expect { CUContext.create(pair, device) }.to raise_error(CUInvalidValueError, /#{pair.join(".*")}/)
      end
      expect { CUContext.create(3, device) }.to raise_error(CUInvalidValueError, /SCHED_SPIN.*SCHED_YIELD/)
    end

    it "refuses bad flags and devices, and pushes nothing" do
      expect_refusal([:FAST, %i[MAP_HOST FAST]], ArgumentError, /FAST.*SCHED_SPIN/) { CUContext.create(_1, device) }
      expect_refusal([nil, 1.0, "MAP_HOST", *strangers], TypeError) { CUContext.create(_1, device) }
      expect_refusal([*out_of_range, 2**32], RangeError) { CUContext.create(_1, device) }
      expect_refusal([0x100], CUInvalidValueError, /0x100|256/) { CUContext.create(_1, device) }
      expect_refusal([nil, 0, primary, *strangers], TypeError, /CUDevice/) { CUContext.create(_1) }
      expect(CUContext.stack).to be_empty
    end

    it "destroys the context when its block raises", :simulated do
      context = nil
      expect { CUContext.create(device) { (context = _1) && raise(IOError) } }.to raise_error(IOError)
      expect([context.destroyed?, CUContext.stack]).to eq([true, []])
    end
  end

  describe "the stack" do
    it "pushes and pops in order, the same context twice too" do
      expect([primary, second, primary].map(&:push_current)).to eq([primary, second, primary])
      expect(CUContext.stack).to eq([primary, second, primary])
      expect(Array.new(3) { CUContext.pop_current }).to eq([primary, second, primary])
      expect(CUContext.current).to be_nil
      expect { CUContext.pop_current }.to raise_error(CUInvalidContextError, /empty|no .*context/)
    end

    it "has its top replaced by an assignment, and popped by nil" do
      CUContext.current = nil
      CUContext.current = primary
      primary.push_current
      CUContext.current = second
      expect(CUContext.stack).to eq([primary, second])
      expect([primary.current?, second.current?]).to eq([false, true])
      CUContext.current = nil
      expect(CUContext.stack).to eq([primary])
    end

    it "stays as it is when something else is assigned" do
      second.push_current
      expect_refusal([0, false, device, *strangers], TypeError, /CUContext/) { CUContext.current = _1 }
      expect(CUContext.stack).to eq([second])
    end

    it "is not changed through the list that it gives" do
      second.push_current
      CUContext.stack.then { _1.clear unless _1.frozen? }
      expect(CUContext.stack).to eq([second])
    end

    it "keeps a context that is destroyed below the top" do
      buried = CUContext.create(device)
      second.push_current
      buried.destroy
      expect(CUContext.stack).to eq([buried, second])
      CUContext.pop_current
      expect(CUContext.current).to eq(buried)
      [-> { CUContext.synchronize }, -> { CUContext.limit(:STACK_SIZE) }, -> { CUDevice.malloc(8) }].each do |call|
        expect(&call).to raise_error(CUContextIsDestroyedError, /destroyed/)
      end
      expect(CUContext.pop_current).to eq(buried)
    end

    it "allocates no Ruby object to read, push and pop" do
      context = second.push_current
      counts = Array.new(3) do
        before = GC.stat(:total_allocated_objects)
        100.times do
          CUContext.current
          CUContext.limit(:STACK_SIZE)
          context.push_current
          CUContext.pop_current
        end
        GC.stat(:total_allocated_objects) - before
      end
      expect(counts.min).to eq(0)
    end
  end

  describe "#with" do
    it "makes it current for the block, and returns the block's value" do
      primary.push_current
      expect(second.with { |it| [it, CUContext.current, primary.with { CUContext.current }] })
        .to eq([second, second, primary])
      expect(CUContext.stack).to eq([primary])
    end

    it "restores the stack on any exit" do
      primary.push_current
      expect { second.with { raise IOError } }.to raise_error(IOError)
      catch(:out) { second.with { throw :out } }
      second.with { break }
      expect(CUContext.stack).to eq([primary])
    end

    it "restores the stack when the block pushes, pops or assigns" do
      primary.push_current
      [-> { second.push_current }, -> { CUContext.pop_current }, -> { CUContext.current = primary }].each do |change|
        second.with { change.call }
        expect(CUContext.stack).to eq([primary])
      end
    end

    it "needs a block" do
      expect { second.with }.to raise_error(an_instance_of(ArgumentError).or(an_instance_of(LocalJumpError)), /block/)
      expect(CUContext.stack).to be_empty
    end
  end

  describe "#attach and #detach" do
    it "count uses, and the last detach destroys" do
      context = CUContext.create(device)
      expect { context.attach(999) }.to raise_error(CUInvalidValueError, /999/)
      expect(context.attach.attach(0)).to be(context)
      expect([context.detach, context.detach, context.destroyed?]).to eq([nil, nil, false])
      expect([context.detach, context.destroyed?, CUContext.current]).to eq([nil, true, nil])
    end

    it "never change which context the object stands for" do
      primary.push_current
      expect(second.attach).to eq(second).and have_attributes(primary?: false, current?: false)
      second.detach
      expect([second.destroyed?, CUContext.stack]).to eq([false, [primary]])
    end

    it "never destroy a primary context" do
      3.times { primary.detach }
      expect(primary).to have_attributes(destroyed?: false, synchronize: nil)
    end

    it "refuse flags that are no number" do
      expect_refusal(non_integers, TypeError, /flags/) { second.attach(_1) }
      expect_refusal(out_of_range, RangeError, /flags/) { second.attach(_1) }
    end
  end

  it "answers for the current context as a class, and for itself as an instance" do
    expect(second).to have_attributes(api_version: 3020, device:, synchronize: nil)
    expect(CUContext.stack).to be_empty
    second.push_current
    expect(CUContext).to have_attributes(api_version: 3020, device:, synchronize: nil)
  end

  it "says how to get a context when a call needs one" do
    calls = [
      [CUContext, :api_version], [CUContext, :device], [CUContext, :synchronize], [CUContext, :limit, :STACK_SIZE],
      [CUContext, :limit=, [:STACK_SIZE, 1024]], [CUContext, :set_limit, :STACK_SIZE, 1024], [CUContext, :limits],
      [CUContext, :limits=, {}], [CUContext, :cache_config], [CUContext, :cache_config=, :PREFER_L1],
      [CUContext, :enable_peer_access, second], [CUContext, :disable_peer_access, second], [CUDevice, :malloc, 8],
      [CUDevice, :can_access_peer?, device], [CUMemory, :mem_info], [CUStream, :create], [CUStream, :default],
      [CUStream, :current], [CUEvent, :create], [CUModule, :load_data, ptx], [CUDevicePtr, :wrap, 4096, 8]
    ]
    expect_refusal(calls, CUInvalidContextError, /select|CUContext\.create/) { |to, *call| to.public_send(*call) }
  end

  it "refuses every use once it is destroyed, and so does all that it held" do
    context = CUContext.create(device)
    held = [[CUDevice.malloc(8), :attribute, :CONTEXT], [CUStream.create, :query], [CUEvent.create, :record],
            [CUStream.default, :synchronize], [CUModule.load_data(ptx), :function, "kernel"],
            [Buffer.new(:int, 1, pinned: true), :[], 0]]
    context.destroy
    own = [[:push_current], [:attach], [:api_version], [:flags], [:synchronize], [:limits], [:cache_config],
           %i[limit STACK_SIZE], [:set_limit, :STACK_SIZE, 1024], %i[cache_config= PREFER_L1],
           [:enable_peer_access, second], [:disable_peer_access, second]].map { [context, *_1] }
    calls = [*own, *held, [CUContext, :current=, context], [second, :enable_peer_access, context]]
    expect_refusal(calls, CUContextIsDestroyedError, /destroyed/) { |to, *call| to.public_send(*call) }
    expect { context.with { :never } }.to raise_error(CUContextIsDestroyedError)
    expect(CUContext.stack).to be_empty
    expect([context.inspect, *held.map { _1.first.inspect }]).to all(match(/destroyed|freed|not loaded/))
  end

  it "is equal by the context that it stands for" do
    second.push_current
    expect({ second => 2, primary => 1 }.values_at(CUContext.current, CUDevice.get(0).primary_context)).to eq([2, 1])
    expect([primary, nil, device, *strangers].map { second == _1 }).to all(be(false))
  end

  it "differs from an earlier context whose address the driver has reused", :simulated do
    expect(Array.new(12) { CUContext.create(device, &:itself) }.uniq.size).to eq(12)
  end

  it "describes itself briefly" do
    primary.push_current
    expect(primary.inspect).to match(/\A#<CUContext primary device=0 current>\z/)
    expect(second.to_s).to match(/\A#<CUContext #\d+ device=0>\z/)
  end
end
