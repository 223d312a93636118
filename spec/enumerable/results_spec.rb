# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "CUEnumerator, against Array", :nvrtc do
  include EnumerableHelpers

  let(:nan) { Float::NAN }
  let(:infinity) { Float::INFINITY }
  let(:floats) { [[], [2.5], [0.0, -0.0], [-0.0, 0.0], [infinity, -1, -infinity], quarters(700)] }
  let(:with_nan) { [[nan], [nan, 1], [1, 2, nan], [*quarters(600), nan, 1]] }
  let(:whole) { [[], [7], [3, -3, 3, -3], integers(700, -20..20)] }

  describe "steps" do
    it "fuses select, map and reject, and reads captured values at each run" do
      [-3, 10].each do |limit|
        expect_like_ruby(:int, *whole) do |all|
          all.select { _1 > limit }.map { [_1 / 2, _1 * 0.5] }.reject { |half, _| half.odd? }
        end
      end
    end

    it "keeps one call's options from the next, and takes a frozen array" do
      x = array(:double, [0.1])
      sums = [{}, { precision: :single }, {}].map { |options| x.gpu(**options).sum { _1 * 3 } }

      expect(sums).to eq([0.1 * 3, [0.3].pack("f").unpack1("f"), 0.1 * 3])
      expect(array(:int, [1, 2]).freeze.gpu.sum).to eq(3)
    end

    it "zips, also after a selection, and numbers what a selection has left" do
      values = integers(300)
      others = [array(:half, quarters(values.count(&:even?))), array(:bool, values.select(&:even?).map(&:negative?))]

      expect_like_ruby(:int, values) do |all|
        all.select(&:even?).zip(*others.map { all.is_a?(Array) ? _1.to_a : _1 }).each_with_index.to_a
      end
    end

    it "gives an index to the block of the method before with_index" do
      expect_like_ruby(:int, *whole) do |all|
        all.map.with_index(1) { |value, index| value * index }.reject.with_index { |value, index| value > index }
      end
    end

    it "counts through a Range, past 32 bits too" do
      [0...0, 5..4, -3..3, (2**40)...((2**40) + 70)].each do |range|
        expect(CUEnumerator.range(range).to_a).to eq(range.to_a)
      end
      expect(CUEnumerator.range((2**33)..(2**47)).first(2)).to eq([2**33, (2**33) + 1])
    end

    it "draws the same numbers for one seed, and others in each pass" do
      draws = [1, 1, 2].map { |seed| CUEnumerator.range(0...4, seed:).map { rand }.sort.map { [_1, rand] }.to_a }

      expect(draws.uniq).to eq(draws.values_at(0, 2))
      expect(draws.first.flatten.uniq.size).to eq(8)
    end

    it "rounds only what a block sees with precision: :single" do
      all = array(:double, [0.1, 0.1 + 1e-12, 0.1]).gpu(precision: :single)

      expect(all.map { _1 * 1 }.first).to eq([0.1].pack("f").unpack1("f"))
      expect(all.running_sum.first(2)).to eq([0.1, 0.1 + (0.1 + 1e-12)])
    end

    it "takes a view that starts between vectors, and a tensor" do
      values = array(:float, quarters(300))

      expect(values[1..].gpu.sum).to eq(values.to_a.drop(1).sum)
      expect(values[3..].gpu.sort.to_a).to eq(values.to_a.drop(3).sort)
      expect(values.reshape(20, 15).gpu.sum).to eq(values.to_a.sum)
    end
  end

  describe "sums" do
    it "adds Floats, with infinities and NaN" do
      expect_like_ruby(:float, *floats, *with_nan, [-0.0], &:sum)
      expect_like_ruby(:float, [], [1.5]) { |all| all.sum(0.25) }
    end

    it "adds floats in doubles, the same on every run" do
      values = CUDeviceArray.random(:float, 20_000, 0.0...1.0, seed: 1)
      sums = Array.new(3) { values.gpu.sum }

      expect(sums.uniq).to match([be_within(1e-9).of(values.to_a.sum)])
    end

    it "adds Integers exactly, past 64 bits" do
      range = -(2**63)...(2**63)
      expect_like_ruby(:int64, *whole, [range.max] * 3000, [range.min] * 3000, integers(3000, range), &:sum)
    end

    it "gives 0 for the sum of nothing, and nil for its mean" do
      expect_like_ruby(:float, *floats) { |all| all.select { _1 > 3 }.sum }
      expect([[], [1, 2]].map { array(:int64, _1).gpu.mean }).to eq([nil, 1.5])
    end

    it "adds Complex numbers" do
      expect_like_ruby(:float, [], quarters(100)) { |all| all.sum { Complex(_1, _1 * 2) } }
    end

    it "keeps running sums" do
      expect_like_ruby(:float, *floats, *with_nan, &:running_sum)
      # The third and fourth elements together overflow, though no running sum does.
      expect_like_ruby(:int64, *whole, [0, -(2**63), (2**63) - 1, (2**63) - 1, 0, -(2**63), 2] * 50, &:running_sum)
    end

    it "raises at the first running sum that overflows" do
      expect { array(:int64, [2**55] * 900).gpu.running_sum.to_a }.to raise_error(RangeError, /running sum.*\b255\b/m)
    end
  end

  describe "reduce and scan" do
    # Composing x -> a * x + b is associative and does not commute.
    let(:compose) { proc { |(a, b), (c, d)| [a * c % 1009, ((b * c) + d) % 1009] } }
    let(:line) { proc { |value| [(value % 7) + 1, value % 1009] } }

    it "keeps the order for a block that does not commute" do
      expect_like_ruby(:int, *whole, integers(5000)) { |all| all.reject(&:zero?).map(&line).reduce([2, 5], &compose) }
      expect_like_ruby(:int, *whole, integers(5000)) { |all| all.map(&line).then { oracle_or(_1) }.scan(&compose) }
    end

    it "takes an operator, and gives the block no value that the input lacks" do
      expect_like_ruby(:int, *whole) { |all| all.reduce(:^) }
      expect_like_ruby(:int, [], [5] * 700) { |all| all.scan(5) { |a, b| a * b / b } }
    end

    it "widens an Integer initial value for Floats" do
      expect_like_ruby(:float, [], [1.5, 4, 2.0**60]) { |all| all.inject(1, :*) }
    end

    it "refuses a block that is plainly not associative" do
      all = array(:int, [1, 2, 3]).gpu

      expect { all.reduce(0) { |sum, x| sum + (x * x) } }.to raise_error(ArgumentError, /2, 3 and 7 .* 60 .* 2706 /)
      expect { all.map(&:to_f).scan { |a, b| (a + b) / 2 }.to_a }.to raise_error(ArgumentError, /associative/)
    end

    it "refuses one that fails only for even numbers, zeros or negative ones" do
      [proc { |sum, x| x.even? ? sum + x : sum }, proc { |count, x| x.zero? ? count + 1 : count },
       proc { |count, x| x.negative? ? count + 1 : count }, proc { |sum, x| sum + x.abs }].each do |block|
        expect { array(:int, [1, 2]).gpu.inject(0, &block) }.to raise_error(ArgumentError, /must be associative/)
      end
    end

    it "tries no zero on a loop, and no negative number for unsigned elements" do
      expect(array(:int, [12, 18, 30]).gpu.reduce { |a, b| (a > b ? a -= b : b -= a until a == b) || a }).to eq(6)
      expect(array(:uint8, [200, 100, 3]).gpu.reduce { |a, b| (a + b).clamp(0, 255) }).to eq(255)
    end

    it "takes one that divides by zero in the trial" do
      expect(array(:double, [2, 2, 1]).gpu.reduce { |a, b| 1 / ((1 / a) + (1 / b)) }).to eq(0.5)
    end

    it "raises the block's error" do
      expect { array(:int, [5, 5, 0, 5]).gpu.scan(5) { |a, b| a * b / b }.to_a }.to raise_error(ZeroDivisionError)
    end

    def oracle_or(all) = all.is_a?(Array) ? oracle(all) : all
  end

  it "takes, finds and looks for a value" do
    expect_like_ruby(:int, *whole) { |all| [all.take(2), all.find { _1 > 1 }, all.include?(2)] }
  end

  it "says what to do about a method of Array's that it lacks" do
    all = array(:int, [1]).gpu

    expect { all.group_by(&:odd?) }.to raise_error(NoMethodError, /'group_by' for .*call to_a first/)
    expect { all.groups }.to raise_error(NoMethodError) { expect(_1.message).not_to include("to_a first") }
    expect([[all]].flatten.size).to eq(1)
  end

  describe "extremes" do
    it "gives the first among equals, nil for nothing, and raises on a NaN that is compared" do
      expect_like_ruby(:float, *floats, *with_nan, &:minmax)
      expect_like_ruby(:float, *floats, *with_nan, [nan, 7]) { |all| all.reject { _1 == 7 }.max }
    end

    it "compares keys, and Arrays part by part" do
      expect_like_ruby(:int, *whole) { |all| all.each_with_index.min_by { |value, _| value.abs } }
      expect_like_ruby(:int, *whole) { |all| all.each_with_index.max }
    end

    it "gives the first n, whatever the order and the ties" do
      inputs = [quarters(3000), [*1..3000], [*1..3000].reverse, [1.5] * 3000, [*quarters(2990), 999, 998], [], [2, 1]]

      [0, 1, 3, 2500].each do |count|
        expect_like_ruby(:float, *inputs.first(count > 3 ? 1 : 7)) { |all| [all.max(count), all.min(count)] }
      end
      expect_like_ruby(:float, [nan], [nan, *quarters(3000)], [*quarters(3000), nan]) { |all| all.max(3) }
    end

    it "keeps ties in order among the first n" do
      values = integers(3000, 0..400)
      pairs = array(:int, values).gpu.with_index

      expect(pairs.max_by(4) { |value, _| value }).to eq(values.each_with_index.min_by(4) { |value, at| [-value, at] })
    end

    it "sorts only a small part for the first n", :simulated do
      values = array(:float, quarters(40_000))
      passes = CUSimulator.record(run: true) { values.gpu.max(3) }.select { _1.name == "ruby_sort_pass" }

      expect(passes.map(&:grid).uniq).to eq([[1, 1, 1]])
    end
  end

  describe "tests" do
    it "counts, and answers any?, all? and none?" do
      [-21, 0, 19].each do |limit|
        above = proc { |value| value > limit }
        expect_like_ruby(:int, *whole) do |all|
          [all.count, all.count(&above), all.any?(&above), all.all?(&above), all.none?(&above)]
        end
      end
    end

    it "takes a value or a Range in place of a block, or tests the values themselves" do
      expect_like_ruby(:int, *whole) { |all| [all.count(3), all.any?(8..15)] }
      expect_like_ruby(:bool, [], [false], [true, false], [true] * 40, &:all?)
    end

    it "finds an index among the values that are left" do
      [3, 20, 99].each { |wanted| expect_like_ruby(:int, *whole) { |all| all.select(&:positive?).find_index(wanted) } }
    end

    it "gives the first values of a selection" do
      expect_like_ruby(:int, *whole) { |all| all.select(&:even?).then { [_1.first, _1.first(0), _1.first(40)] } }
    end
  end

  describe "sorting" do
    it "sorts Floats, and raises on a NaN" do
      expect_like_ruby(:float, *floats.values_at(0, 1, 3, 4, 5), *with_nan, [1e-45, -1e-45, 3e38, -3e38], &:sort)
    end

    { int8: -128..127, uint8: 0..255, int16: -32_768..32_767, uint32: 0...(2**32), int64: -(2**63)...(2**63),
      uint64: 0...(2**64), half: -99.0..99.0, bfloat16: -1e30..1e30, double: -1e300..1e300 }.each do |type, range|
      it "sorts :#{type} both ways" do
        expect_like_ruby(type, [*integers(200, range), *range.minmax]) { |all| [all.sort.to_a, all.max(150)] }
      end
    end

    it "keeps the order of equal keys, of which the two zeros are a pair" do
      values = [0.0, -0.0, 0.0, -0.0, *quarters(600)]
      stable = values.sort_by.with_index { |value, index| [value % 3 * value, index] }

      expect(array(:float, values).gpu.sort_by { _1 % 3 * _1 }.to_a.inspect).to eq(stable.inspect)
    end

    it "sorts Arrays part by part" do
      others = integers(400)
      expect(array(:float, [0.0, -0.0, 1, -1] * 100).gpu.zip(array(:int, others)).sort.to_a)
        .to eq(([0.0, -0.0, 1, -1] * 100).zip(others).sort)
    end
  end

  describe "groups" do
    it "keeps and counts first occurrences, with each NaN apart" do
      inputs = [[], [2.5], [3, 1, 3, 2, 1], [nan, 1, nan, 1], quarters(700)]
      expect_like_ruby(:float, *inputs) { |all| [all.uniq.to_a, all.tally] }
      expect(array(:float, [-0.0, 1, 0.0]).gpu.tally.inspect).to eq({ -0.0 => 2, 1.0 => 1 }.inspect)
    end

    it "compares what uniq's block gives" do
      expect_like_ruby(:float, quarters(300)) { |all| all.uniq { [_1 > 0, _1 % 2 < 1] } }
    end

    it "sums by few keys and by many" do
      [[1, 0..0], [10, 0..9], [5000, 0..4999], [9000, 0..8999], [9000, 100..109]].each do |size, used|
        pairs = integers(3000, used).zip(quarters(3000))
        keys, amounts = %i[int float].zip(pairs.transpose).map { array(*_1) }

        expect(keys.gpu.zip(amounts).sum_by_key(size).to_a)
          .to eq(pairs.each_with_object([0.0] * size) { |(key, amount), sums| sums[key] += amount })
      end
    end

    it "sums by any keys, in their order" do
      [[], quarters(900)].each do |keys|
        amounts = integers(keys.size, -(2**50)..(2**50))
        expected = keys.zip(amounts).group_by(&:first).sort.map { |key, pairs| [key, pairs.sum(&:last)] }

        expect(array(:float, keys).gpu.zip(array(:int64, amounts)).sum_by_key.map(&:to_a).transpose).to eq(expected)
      end
    end

    it "raises for a key outside the size, and for a sum that overflows" do
      amounts = array(:int64, [1, 2**62, 2**62, 1])
      sum = ->(keys, size) { array(:int, keys).gpu.zip(amounts).sum_by_key(size) }

      expect { sum[[0, 1, 7, -1], 7] }.to raise_error(IndexError, /key 7 is outside.*index 2/)
      expect { sum[[0, 1, 1, 2], 7] }.to raise_error(RangeError, /does not fit/)
    end

    it "counts Floats in bins, with the end only if the range has it" do
      values = array(:float, [-0.1, 0, 0.24, 0.25, 0.99, 1, 1.1, nan, infinity])

      expect([0..1, 0...1.0].map { values.gpu.histogram(4, _1).to_a }).to eq([[2, 1, 0, 2], [2, 1, 0, 1]])
    end

    it "divides a range of Integers by how many it holds" do
      values = integers(900, 0..7)

      expect(array(:uint8, values).gpu.histogram(3, 1..6).to_a).to eq([1..2, 3..4, 5..6].map { values.grep(_1).size })
    end
  end
end
