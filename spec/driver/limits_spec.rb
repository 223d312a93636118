# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "A context's limits and cache configuration" do
  include DriverHelpers
  include_context "with a second context"

  around do |example|
    limits = second.limits
    second.with { example.run }
  ensure
    second.limits = limits
    second.cache_config = :PREFER_NONE
  end

  describe "limit" do
    it "is named by a symbol in either case, or its integer" do
      expect([:STACK_SIZE, :stack_size, 0].map { CUContext.limit(_1) }).to all(eq(1024))
      expect(CUContext.limit(:MALLOC_HEAP_SIZE)).to eq(8 << 20)
    end

    it "is assigned as two values or as an array" do
      CUContext.limit = :STACK_SIZE, 2048
      expect(CUContext.limit(:STACK_SIZE)).to eq(2048)
      pair = [:stack_size, 4096]
      second.limit = pair
      expect(CUContext.limit(:STACK_SIZE)).to eq(4096)
      CUContext.public_send(:limit=, 0, 512)
      expect(second.limit(:STACK_SIZE)).to eq(512)
    end

    it "needs both halves" do
      halves = [:STACK_SIZE, 8192, [], [:STACK_SIZE], [:STACK_SIZE, nil], [nil, 8192], [:STACK_SIZE, 1, 2]]
      expect_refusal(halves, ArgumentError, /name and a value/) { CUContext.limit = _1 }
    end

    it "refuses bad names and values, and keeps its own" do
      expect_refusal([:STACK], ArgumentError, /:STACK\b.*:STACK_SIZE/) { CUContext.limit(_1) }
      expect_refusal([nil, "STACK_SIZE", 0.0, *strangers], TypeError, /CULimit/) { CUContext.limit(_1) }
      expect_refusal([*out_of_range, 2**32], RangeError) { CUContext.limit(_1) }
      expect_refusal([99], CUInvalidValueError, /99/) { CUContext.limit(_1) }
      expect_refusal(non_integers, TypeError) { CUContext.set_limit(:STACK_SIZE, _1) }
      expect_refusal(out_of_range, RangeError) { CUContext.set_limit(:STACK_SIZE, _1) }
      expect_refusal([2**40], CUInvalidValueError, /STACK_SIZE.*#{2**40}/) { CUContext.set_limit(:STACK_SIZE, _1) }
      expect(CUContext.limit(:STACK_SIZE)).to eq(1024)
    end

    it "raises its own errors for a value that cannot describe itself" do
      expect { CUContext.limit = :STACK_SIZE, BasicObject.new }.to raise_error(TypeError)
      expect { CUContext.limit = BasicObject.new }.to raise_error(ArgumentError, /name and a value/)
    end

    it "says which limit the device does not support" do
      skip "only devices from compute capability 9.0 lack it" if device.compute_capability[:major] < 9

      expect { CUContext.limit(:DEV_RUNTIME_SYNC_DEPTH) }.to raise_error(CUUnsupportedLimitError, /SYNC_DEPTH/)
      expect(CUContext.limits).not_to have_key(:DEV_RUNTIME_SYNC_DEPTH)
    end
  end

  it "returns from set_limit what the driver stored" do
    expect(CUContext.set_limit(:STACK_SIZE, 1001)).to eq(1008)
    expect(second.set_limit(:printf_fifo_size, 3_000_001)).to eq(3_000_064)
    expect(CUContext.set_limit(:MALLOC_HEAP_SIZE, 1)).to eq(4 << 20)
  end

  describe "limits" do
    it "is a frozen hash of what the device supports, which answers to lower-case keys too" do
      limits = CUContext.limits
      expect(limits).to be_a(Hash).and be_frozen.and include(:STACK_SIZE, :PRINTF_FIFO_SIZE, :MALLOC_HEAP_SIZE)
      expect(limits).to eq(limits.keys.to_h { [_1.upcase, CUContext.limit(_1)] })
      expect([limits[:stack_size], limits.fetch(:stack_size), *limits.values_at(:stack_size)]).to all(eq(1024))
      expect([limits.fetch_values(:stack_size), limits.slice(:stack_size).values]).to all(eq([1024]))
      expect([limits.key?(:stack_size), limits.key?(:stack), limits[:stack]]).to eq([true, false, nil])
    end

    it "takes back what it gave, read-only limits included" do
      before = CUContext.limits
      CUContext.limits = before.merge(STACK_SIZE: 2048)
      expect(CUContext.limits).to eq(before.merge(STACK_SIZE: 2048))
    end

    it "makes no driver call for an unchanged value", :simulated do
      expect { second.limits = second.limits.merge(stack_size: 2048) }.to change { native.calls("cuCtxSetLimit") }.by(1)
    end

    it "restores those already set when one fails" do
      before = CUContext.limits
      expect { CUContext.limits = { MALLOC_HEAP_SIZE: 16 << 20, stack_size: 2048, MAX_L2_FETCH_GRANULARITY: 129 } }
        .to raise_error(CUInvalidValueError, /MAX_L2_FETCH_GRANULARITY.*129/)
      expect(CUContext.limits).to eq(before)
    end

    it "sets none when a name or a value is bad" do
      expect { CUContext.limits = { STACK_SIZE: 2048, HEAP: 1 } }.to raise_error(ArgumentError, /HEAP/)
      expect { CUContext.limits = { STACK_SIZE: 2048, MALLOC_HEAP_SIZE: -1 } }.to raise_error(RangeError, /-1/)
      expect_refusal([nil, [[:STACK_SIZE, 2048]], BasicObject.new], TypeError, /Hash/) { CUContext.limits = _1 }
      expect(CUContext.limit(:STACK_SIZE)).to eq(1024)
    end
  end

  describe "cache_config" do
    it "reads back each preference as an upper-case symbol" do
      expect(CUContext.cache_config).to eq(:PREFER_NONE)
      CUFunctionCache.symbols.product(%i[itself downcase]).each do |name, spelling|
        CUContext.cache_config = name.public_send(spelling)
        expect(CUContext.cache_config).to eq(name)
      end
      second.cache_config = 2
      expect(second.cache_config).to eq(:PREFER_L1)
    end

    it "stays as it is after a bad one" do
      CUContext.cache_config = :PREFER_EQUAL
      expect_refusal([:PREFER_L2], ArgumentError, /PREFER_L2.*PREFER_L1/) { CUContext.cache_config = _1 }
      expect_refusal([4], CUInvalidValueError, /4/) { CUContext.cache_config = _1 }
      expect_refusal(out_of_range, RangeError) { CUContext.cache_config = _1 }
      expect_refusal([nil, "PREFER_L1", *strangers], TypeError) { CUContext.cache_config = _1 }
      expect(CUContext.cache_config).to eq(:PREFER_EQUAL)
    end
  end

  it "belong to one context, current or not" do
    device.primary_context.with do |primary|
      before = [CUContext.limits, CUContext.cache_config]
      second.limits = { STACK_SIZE: 3072 }
      second.cache_config = :PREFER_SHARED
      expect([second.limit(:STACK_SIZE), second.cache_config]).to eq([3072, :PREFER_SHARED])
      expect([CUContext.limits, CUContext.cache_config, CUContext.current]).to eq([*before, primary])
    end
  end
end
