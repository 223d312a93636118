# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUSimulator.check", :simulated do
  include KernelHelpers

  def hazards_of(&)
    CUSimulator.check(&)
    []
  rescue CUSimulator::HazardError => e
    e.hazards
  end

  def kinds_of(body, **shape) = hazards_of { result_of(assemble(body), 64, **shape) }.map(&:kind)

  let(:racy) { assemble("mov.u32 a, %ctaid.x; add.u32 a, a, 1;\nst.u32 [x+8], a;") }
  let(:reader) { assemble("ld.u32 a, [x+4];") }

  it "gives the block's value, and needs one" do
    expect(CUSimulator.check { :value }).to eq(:value)
    expect { CUSimulator.check }.to raise_error(ArgumentError, /block/)
  end

  it "describes both accesses of a race, once however often it happens" do
    expect { CUSimulator.check { 3.times { result_of(racy, 4, grid: 5, block: 1) } } }
      .to raise_error(CUSimulator::HazardError) do |error|
        expect(error.message).to eq(<<~TEXT.tr("\n", " ").strip)
          k (line 6 of the PTX), block (1, 0, 0), thread (0, 0, 0): a write of 4 bytes at byte 8 of argument 1 races with
          a write (line 6 of the PTX) by block (0, 0, 0), thread (0, 0, 0)
        TEXT
        accesses = [1, 0].map do |block|
          have_attributes(action: :write, file: nil, line: 6, block: [block, 0, 0], thread: [0, 0, 0])
        end
        expect(error.hazards).to match [
          have_attributes(kind: :race, kernel: "k", memory: "argument 1", offset: 8, message: error.message, accesses:)
        ]
      end
  end

  it "checks only the launches of its own block, and waits for them" do
    out = CUDeviceArray.zeros(:int, 4)
    racy.call(out, grid: 2, block: 1)
    expect(hazards_of { CUContext.synchronize }).to be_empty
    slow = assemble("mov.u32 a, 0; L: add.u32 a, a, 1; setp.lt.u32 p, a, 50000; @p bra L; ld.u32 a, [x];")
    expect(hazards_of { slow.call(CUDeviceArray.new(:int, 1, allocator: :plain), threads: 1) }.size).to eq(1)
  end

  it "nests, covers other threads and replays, and ends however its block does" do
    out = CUDeviceArray.zeros(:int, 4)
    kernel = racy
    graph = CUGraph.capture { kernel.call(out, grid: 2, block: 1) }
    inner = nil
    outer = hazards_of { inner = hazards_of { Thread.new { device.select && graph.launch }.join } }
    expect([outer.size, inner.size]).to eq([1, 1])
    expect { CUSimulator.check { graph.launch && raise(IOError) } }.to raise_error(IOError)
    expect(hazards_of { CUContext.synchronize }).to be_empty
  end

  describe "a race" do
    own = "mov.u32 a, %tid.x; setp.eq.u32 p, a, 0; "
    {
      "neighbouring bytes" => [[], "#{own}cvt.u64.u32 y, a; add.u64 x, x, y; st.u8 [x], a;"],
      "a byte within a word" => [[:race], "#{own}@p st.u32 [x], 1; setp.eq.u32 p, a, 1; @p ld.u8 b, [x+3];"],
      "atomics alone" => [[], "red.add.u32 [x], 1;"],
      "an atomic and a plain write" => [[:race], "#{own}@p st.u32 [x], 1; red.add.u32 [x], 1;"],
      "a write after others' reads" => [[:race], "#{own}ld.u32 b, [x]; @p st.u32 [x], 1;"],
      "a warp's barrier, across warps" => [[:race], "#{own}@p st.u32 [x], 1; bar.warp.sync -1; ld.u32 b, [x];"],
      "a block's barrier" => [[], "#{own}@p st.u32 [x], 1; bar.sync 0; ld.u32 b, [x];"]
    }.each do |name, (kinds, body)|
      it("is #{kinds.empty? ? "not " : ""}found with #{name}") { expect(kinds_of(body)).to eq(kinds) }
    end

    it "is found between halves of a warp that only synchronise among themselves" do
      body = ->(reader) { <<~PTX }
        #{own}@p st.u32 [x], 1; setp.lt.u32 p, a, 16; selp.b32 b, 0xffff, 0xffff0000, p; bar.warp.sync b;
        setp.eq.u32 p, a, #{reader}; @p ld.u32 b, [x];
      PTX
      expect([15, 16].map { kinds_of(body[_1], block: 32) }).to eq([[], [:race]])
    end

    it "is found between blocks if the fence covers only its own block" do
      body = ->(scope) { <<~PTX }
        mov.u32 a, %ctaid.x; setp.eq.u32 p, a, 0; @p st.u32 [x], 1; @p membar.#{scope}; @p st.volatile.u32 [x+4], 1;
        L: ld.volatile.u32 b, [x+4]; setp.eq.u32 p, b, 0; @p bra L; ld.u32 b, [x];
      PTX
      expect(%w[gl cta].map { kinds_of(body[_1], grid: 2, block: 1) }).to eq([[], [:race]])
    end
  end

  describe "a read of unset memory" do
    def unset(type = :int) = CUDeviceArray.new(type, 4, allocator: :plain)

    it "is not found after a copy, a fill, an earlier kernel or a library call has written it" do
      arrays = [unset.tap { _1[1] = 5 }, unset.tap { _1[1..].fill(0) }, unset(:float), unset]
      CUBlas.new.gemv(CUDeviceArray.zeros(:float, 4), CUDeviceArray.zeros(:float, 1), arrays[2], m: 4, n: 1)
      assemble("st.u32 [x+4], 1;").call(arrays.last, threads: 1)
      expect(hazards_of { arrays.each { reader.call(_1, threads: 1) } }).to be_empty
    end

    it "is found beside bytes that were written" do
      array = unset.tap { _1[0] = _1[2] = 5 }
      expect(hazards_of { reader.call(array, threads: 1) })
        .to match([have_attributes(kind: :unset_read, offset: 4, message: /argument 1, which nothing has written\z/)])
    end

    it "is found in an array that takes the place of one that was freed before the check" do
      CUDeviceArray.zeros(:int, 4).free
      expect(hazards_of { reader.call(CUDeviceArray.new(:int, 4), threads: 1) }.map(&:kind)).to eq([:unset_read])
    end

    it "is found in local memory, and by an atomic sum" do
      bodies = [".local .u32 l[2]; st.local.u32 [l], 1; ld.local.u32 a, [l+4];", ".shared .u32 s; red.add.u32 [s], 1;"]
      expect(bodies.map { kinds_of(_1) }).to all(eq([:unset_read]))
    end
  end
end
