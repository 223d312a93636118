# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUEnumerator and device memory", :nvrtc do
  include EnumerableHelpers

  let(:values) { [1.5, -2.0, 3.25, 4.0, -5.5, 6.0, 7.0, 8.0] }
  let(:floats) { array(:float, values) }
  let(:ints) { array(:int, 1..8) }
  let(:double) { proc { |value| value * 2 } }
  let(:doubled) { values.map(&double) }

  describe "to_array" do
    it "chooses a type by where each value came from" do
      arrays = ints.gpu.zip(floats).map { |a, b| [a + 1, b * 2, a > b] }.zip(ints).to_array

      expect(arrays.map(&:type)).to eq(%i[int64 float bool int32])
      expect(arrays.map(&:first)).to eq([2, 3.0, false, 1])
      expect(ints.gpu.map { _1 / 4.0 }.to_array).to eq(array(:double, (1..8).map { _1 / 4.0 }))
    end

    it "raises for the lowest element that the type cannot hold" do
      expect(ints.gpu.map { _1 * 15 }.to_array(:int8).last).to eq(120)
      expect { ints.gpu.map { _1 * 50 }.to_array(:int8) }.to raise_error(RangeError, /:int8 cannot hold 150.*index 2\b/)
    end

    it "gives a selection an array of its own, however little it fills" do
      [-9, 2, 7.5, 9].each do |limit|
        kept = floats.gpu.select { _1 > limit }.to_array

        expect(kept.to_a).to eq(values.select { _1 > limit })
        expect(kept.tap(&:free)).to be_freed
      end
    end

    it "counts first where room for the whole input would be too much, unless a block has effects", :simulated do
      stub_const("#{EnumerableHelpers::ENUMERATION}::Output::MOST_MEMORY", 0)
      calls = CUDeviceArray.zeros(:int, 1)
      kept = nil

      expect(launches { kept = floats.gpu.select(&:positive?).to_array }).to eq(%w[ruby_select] * 2)
      expect(kept.to_a).to eq(values.select(&:positive?))
      floats.gpu.select { calls.atomic_add(0, 1) }.to_array
      expect(calls.first).to eq(8)
    end

    it "copies an array that has no steps" do
      floats.gpu.to_array.fill(0)

      expect(floats.to_a).to eq(values)
    end
  end

  describe "into" do
    it "writes over an array, a tensor or its own input" do
      tensor = CUTensor.new(:float, [2, 4])

      expect(floats.gpu.map(&double).into(tensor)).to be(tensor)
      expect(floats.gpu.map(&double).into(floats)).to be(floats)
      expect([tensor.to_a.flatten, floats.to_a]).to eq([doubled, doubled])
    end

    it "scans and sorts in place" do
      expect(floats.gpu.running_sum.into(floats).gpu.sort.into(floats).to_a).to eq(oracle(values).running_sum.sort)
    end

    it "leaves what lies beside a view" do
      whole = CUDeviceArray.zeros(:float, 10)
      floats.gpu.map(&double).into(whole[1, 8])

      expect(whole.to_a).to eq([0, *doubled, 0])
    end

    it "gives the part that a selection has filled, and never writes past the end" do
      whole = CUDeviceArray.zeros(:float, 8)

      expect { floats.gpu.select(&:positive?).into(whole[0, 4]) }.to raise_error(IndexError, /6 values.*room for 4/)
      expect { floats.gpu.uniq.into(whole[0, 4]) }.to raise_error(IndexError, /8 values.*room for 4/)
      expect(whole.last(4)).to eq([0] * 4)
      expect(floats.gpu.select(&:positive?).into(whole).to_a).to eq(values.select(&:positive?))
    end

    it "leaves a reduction's result on the device" do
      results = CUDeviceArray.zeros(:double, 4)
      many = array(:float, values * 1000)
      %i[sum count min max].each_with_index { |name, index| many.gpu.public_send(name, into: results[index, 1]) }

      expect(results.to_a).to eq([values.sum * 1000, 8000, -5.5, 8])
    end

    it "raises at the next wait for a reduction that has no result, or too large a one" do
      floats[0, 0].gpu.min(into: CUDeviceArray.new(:double, 1))
      expect { CUStream.current.synchronize }.to raise_error(ArgumentError, /no value/)
      array(:int64, [2**62] * 2).gpu.sum(into: CUDeviceArray.new(:int64, 1))
      expect { CUStream.current.synchronize }.to raise_error(RangeError, /does not fit/)
    end
  end

  describe "each" do
    it "runs once for each value that is left" do
      counts = CUDeviceArray.zeros(:int, 3)
      enumerator = ints.gpu.reject { _1 == 3 }

      expect(enumerator.each { counts.atomic_add(_1 % 3, 1) }).to be(enumerator)
      expect(counts.to_a).to eq([1, 3, 3])
    end

    it "lets a block update the element at its own index" do
      totals = floats
      ints.gpu.each_with_index { |value, index| totals[index] += value }

      expect(totals.to_a).to eq(values.map.with_index(1) { |value, added| value + added })
    end

    it "runs no later block after an earlier one has failed" do
      counts = CUDeviceArray.zeros(:int, 1)

      expect { ints.gpu.map { 1 / (_1 - 4) }.running_sum.each { counts.atomic_add(0, 1) } }
        .to raise_error(ZeroDivisionError)
      expect(counts.first).to eq(0)
    end
  end

  describe "streams and graphs" do
    it "only queues with wait: false" do
      out = CUDeviceArray.new(:float, 8)
      floats.gpu.map(&double).into(out).fill(0)
      CUStream.create(:NON_BLOCKING) do |stream|
        busy(stream) do
          stream.with { floats.gpu.map(&double).into(out, wait: false) }
          expect(stream.query).to be(false)
        end
      end

      expect(out.to_a).to eq(doubled)
    end

    it "replays a sort, a scan, keyed sums and a reduction, with scratch memory that the graph owns" do
      many = array(:float, values * 400)
      keys = array(:int, [0, 1] * 1600)
      total = CUDeviceArray.new(:double, 1)
      running = sums = nil
      graph = CUGraph.capture do
        running = many.gpu.sort.running_sum.to_array
        sums = keys.gpu.zip(many).sum_by_key(2)
        many.gpu.sum(into: total)
      end

      [1.0, -3.0].each do |value|
        many.fill(value)
        GC.start
        graph.launch
        expect([running.last, total.first, *sums.to_a]).to eq([3200, 3200, 1600, 1600].map { _1 * value })
      end
    end

    it "refuses in a capture what needs the host" do
      enumerator = floats.gpu
      calls = [:sum, :to_a, :tally, proc { _1.uniq.to_array }, proc { _1.select(&:positive?).to_array }]

      calls.each do |call|
        expect { CUGraph.capture { call.to_proc.call(enumerator) } }
          .to raise_error(CUStreamCaptureUnsupportedError, /on the host/)
      end
    end

    it "serves threads that have no context, at once" do
      arrays = Array.new(4) { |number| CUDeviceArray.fill(:float, 3000, number) }
      threads = arrays.map { |own| Thread.new { [Array.new(5) { own.gpu.sum }.uniq, CUContext.current] } }

      expect(threads.map(&:value)).to eq(Array.new(4) { [[_1 * 3000], nil] })
    end

    it "gives its temporary memory back at once" do
      pool = CUMemoryPool.default
      floats.gpu.tally
      before = pool.stats[:used]
      floats.gpu.tally
      expect { array(:float, [1, Float::NAN]).tap { before += _1.nbytes }.gpu.sort.to_a }.to raise_error(ArgumentError)

      expect(pool.stats[:used]).to be <= before
    end
  end

  describe "bad input" do
    def expect_refusal(error, message, &)
      return expect(&).to raise_error(error, message) unless SGC::CU.simulated?

      expect(launches { expect(&).to raise_error(error, message) }).to be_empty
    end

    before { [floats, ints] }

    it "refuses code that cannot run, and captured values of the wrong kind, however late in the chain" do
      table = { 1 => 2 }

      expect_refusal(CUUnsupportedCodeError, /String/) { floats.gpu.sort.running_sum.map { "#{_1}!" }.to_a }
      expect_refusal(CUUnsupportedCodeError, /table|Hash/) { ints.gpu.sort.sum { table[_1] } }
    end

    it "refuses a freed array" do
      freed = array(:float, values)
      early = freed.gpu
      freed.free

      expect_refusal(CUInvalidValueError, /freed/) { early.count }
      expect_refusal(CUInvalidValueError, /freed/) { floats.gpu.sort.zip(freed).to_a }
      expect_refusal(CUInvalidValueError, /freed/) { floats.gpu.sort.into(freed) }
      expect_refusal(CUInvalidValueError, /freed/) { ints.gpu.sort.sum { freed[_1] } }
    end

    it "refuses arrays of different sizes" do
      expect_refusal(ArgumentError, /not 8 and 5.*array\[0, 5\]/) { floats.gpu.sort.zip(ints[0, 5]).to_a }
      expect_refusal(ArgumentError, /8 values.*has 5/) { floats.gpu.into(floats.dup[0, 5]) }
      expect_refusal(ArgumentError, /one element, not 8/) { floats.gpu.sum(into: floats) }
      expect { floats.gpu.select(&:positive?).zip(ints).to_a }.to raise_error(ArgumentError, /not 6 and 8/)
    end

    it "refuses an into that overlaps its input out of step" do
      own = floats

      expect_refusal(ArgumentError, /out of step/) { floats[0, 7].gpu.map(&double).into(floats[1, 7]) }
      expect_refusal(ArgumentError, /out of step/) { floats[1, 7].gpu.running_sum.into(floats[0, 7]) }
      expect_refusal(ArgumentError, /out of step/) { floats.gpu.into(CUDeviceArray.view(floats, :half, 8)) }
      expect_refusal(ArgumentError, /out of step/) { floats.gpu.select(&:positive?).into(floats) }
      expect_refusal(ArgumentError, /a block uses/) { ints.gpu.map { own[-_1] }.into(floats) }
      expect_refusal(ArgumentError, /each other/) { ints.gpu.zip(ints).into(floats, floats) }
      expect(floats.to_a).to eq(values)
    end

    it "refuses values of a kind that the method cannot take" do
      flags = ints.gpu.map(&:odd?)

      expect_refusal(TypeError, /use count/) { flags.sum }
      expect_refusal(ArgumentError, /comparison of true or false failed/) { flags.sort.to_a }
      expect_refusal(TypeError, /flag \? 1 : 0/) { flags.to_array(:int) }
      expect_refusal(TypeError, /round it/) { floats.gpu.into(ints) }
      expect_refusal(TypeError, /needs pairs/) { ints.gpu.sum_by_key(3) }
      expect_refusal(TypeError, /Integer keys/) { floats.gpu.zip(ints).sum_by_key(3) }
      expect_refusal(TypeError, /map the elements first/) { ints.gpu.zip(ints).reduce(0) { |sum, (a, b)| sum + a + b } }
      expect_refusal(ArgumentError, /needs 2 arrays, not 1/) { ints.gpu.zip(ints).into(floats) }
      expect_refusal(ArgumentError, /at most 8 parts/) { ints.gpu.zip(*[ints] * 8).to_a }
    end

    it "refuses wrong arguments" do
      all = floats.gpu

      expect_refusal(TypeError, /call to_array/) { all.zip(all) }
      expect_refusal(ArgumentError, /sort_by/) { all.sort { |a, b| b <=> a } }
      expect_refusal(ArgumentError, /negative/) { all.max(-1) }
      expect_refusal(ArgumentError, /finite ends/) { all.histogram(3, 0..) }
      expect_refusal(ArgumentError, /width/) { all.histogram(3, 1..1) }
      expect_refusal(ArgumentError, /precision/) { floats.gpu(precision: :half) }
      expect_refusal(TypeError, /Integer/) { CUEnumerator.range(0.0..1.0) }
      expect_refusal(RangeError, /64 bits/) { CUEnumerator.range(0..(2**63)) }
      expect_refusal(NoMethodError, /CUDeviceArray#gpu/) { CUEnumerator.new }
    end
  end

  describe "looking at a chain" do
    it "runs nothing to build it, inspect it or show its source", :simulated do
      chain = floats.gpu.select(&:positive?).map(&double).sort
      source = nil

      expect(launches { source = chain.to_cuda }).to be_empty
      expect(source).to include("__global__", "select<", "SortPass<")
      expect(chain.inspect).to eq("#<CUEnumerator float[8].select.map.sort>")
    end

    it "fuses its steps into one launch", :simulated do
      expect(launches { floats.gpu.select { _1 > 0.5 }.map { _1 * _1 }.sum }).to match([/\Aruby_sum_\h{8}\z/])
    end

    it "loads and stores 16 bytes at a time" do
      headers = Dir["#{Subprocess::ROOT}/lib/sgc/cuda/device/*.cuh"].to_h { [File.basename(_1), File.read(_1)] }

      [floats.gpu.map(&double), floats.gpu.running_sum].each do |chain|
        ptx = CUProgram.compile(chain.to_cuda, arch: "compute_80", headers:, options: "-default-device").ptx
        expect(ptx).to match(/ld\.global\S*\.v4\.[fbu]32/).and match(/st\.global\S*\.v4\.[fbu]32/)
      end
    end
  end

  it "warns once that a large array's own Enumerable methods run on the CPU" do
    result = ruby("-rsgc/cuda", "-e", <<~RUBY)
      SGC::CU::CUDevice.get(0).select
      large = SGC::CU::CUDeviceArray.zeros(:uint8, 1_000_001)
      [large[1..].sum, large.first(2), large.to_a, large.each]
      2.times { print large.find(&:zero?) }
    RUBY

    expect([result.out, result.err]).to match(["00", /\A-e:4: warning: .*CPU.*\.gpu.*\n\z/])
  end
end
