# frozen_string_literal: true

# rubocop:disable Lint/AmbiguousOperatorPrecedence, Lint/Loop
RSpec.describe "The language of a block", :nvrtc do
  include Blocks

  let(:numbers) { [0, 1, 2, 5, 12, -3] }

  it "has conditions" do
    expect_as_ruby(numbers, numbers) do |a, b|
      size = if a > b then 1 elsif a == b then 2 else 3 end
      size += 10 unless a.zero? || (b.positive? && a < 5)
      [size, a.odd? ? a : b, (a > 0 && b > 0), (not a > 0), (a > 1 && b || 7), a&.abs]
    end
  end

  it "has case on numbers and ranges" do
    expect_as_ruby(numbers, [0.5, 2.0, Float::NAN]) do |a, x|
      [case a when 0, 1 then 10 when 2...5 then 20 when 5.. then 30 else 40 end,
       case x when 2 then 1 when ..1 then 2 else 3 end,
       case when a < 0 then -1 when a > 0 then 1 else 0 end]
    end
  end

  it "has while, until and loop, with next and break" do
    expect_as_ruby(numbers) do |n|
      i = total = 0
      found = while i < n
                i += 1
                next if i.even?
                break i * 100 if i > 6

                total += i
              end
      begin total *= 2 end until total.abs >= n || total.zero?
      [total, found || -1, loop { (i += 3) > 10 and break i }]
    end
  end

  it "has inner blocks, which share its variables" do
    expect_as_ruby(numbers) do |n|
      total = 0
      n.times { |i| 1.upto(i) { |j| next if j == 2; total += i * j; break if total > 200 } }
      n.downto(1) { total = total * 3 + _1 }
      1.step(n, 2) { total += _1 }
      n.step(by: -4, to: 0) { total -= _1 }
      (0..n).step(3) { total ^= _1 }
      (1...n).reverse_each { total = total * 2 - _1 }
      [total, (1..).each { break _1 if _1 * _1 > n }]
    end
  end

  it "steps through Floats as Ruby does" do
    expect_as_ruby([0.0, 1.0, 0.3], [1.0, 0.9, -1.0], [0.1, -0.25, 0.3]) do |first, last, stride|
      count, total = 0, 0.0
      first.step(last, stride) { count += 1; total += _1 }
      [count, total]
    end
  end

  it "sums, counts and searches a Range" do
    expect_as_ruby(numbers) do |n|
      [(1..n).sum, (0...n).sum { _1 * _1 }, (0..n).sum(0.0) { 0.1 * _1 + 1e16 * (1 - _1 % 3) }, (1..n).count(&:odd?),
       (1..n).max || -1, (1...n).min || -1, (0..n).max { |a, b| a % 5 <=> b % 5 } || -1,
       (0..n).min_by { (_1 - 3).abs } || -1, (1..n).inject(1) { |a, b| a * b },
       (2..n).any? { n % _1 == 1 }, (1..n).all?(&:odd?), (2..n).find { n % _1 == 0 } || 0]
    end
  end

  it "has Array literals and multiple assignment" do
    expect_as_ruby(numbers, [1, 4]) do |a, b|
      3.times { a, b = b, a + b }
      first, *middle, last = a, b, 3, 4
      (x, y), z = [middle, last]
      [first, x, y, z, [a, b, 7][b % 3], [a, b].sum, [a, b].map { _1 * 2 }.last, [a, 2].include?(b), [a, b] == [b, a]]
    end
  end

  it "lets a variable be nil at first" do
    expect_as_ruby(numbers) do |n|
      best = nil
      n.times { |i| best = i * 7 % 5 if best.nil? || i * 7 % 5 > best }
      best + 1
    end
  end

  it "has lambdas of its own" do
    expect_as_ruby(numbers) do |n|
      calls = 0
      limit = ->(x, most = 9) { calls += 1; return most if x > most; x }
      [limit.(n), limit[n * 3, 4], (1..n).sum(&limit), calls]
    end
  end

  it "takes its arguments as a block does" do
    results = CUDeviceArray.zeros(:int64, 3)
    CUKernel.times(1, 2) { results[0] = _1 + _2 + 10 if _2 == 1 }
    CUKernel.times(2, 1) { |*indices| results[1] = indices.size if indices.first == 1 }
    CUKernel.times(1) { |i, missing, extra = 5| results[2] = missing ? 0 : i + extra }

    expect(results.to_a).to eq([11, 2, 5])
  end

  it "knows `it`", if: RUBY_VERSION >= "3.4" do
    results = CUDeviceArray.zeros(:int64, 3)
    binding.eval("CUKernel.times(3) { results[it] = (0..it).sum { it * 2 } }", __FILE__, __LINE__)

    expect(results.to_a).to eq([0, 2, 6])
  end

  describe "with the program's methods" do
    def polynomial(x, first, second = 2, *rest, scale: 1, shift: scale * 2)
      (x * first + second + rest.sum) * scale + shift
    end

    def first_divisor(number)
      2.upto(number) { |candidate| return candidate if (number % candidate).zero? }
      0
    end

    def twice(start) = block_given? ? yield(yield(start)) : start

    def apply(value, &function) = function.call(value)

    it "passes optional, spread and keyword arguments" do
      pair = [1, 5]

      expect_as_ruby(numbers) do |n|
        [polynomial(n, 1), polynomial(n, *pair, 6, 7), polynomial(n, 1, scale: 3), polynomial(n, 1, shift: n)]
      end
    end

    it "returns from inside a block, and yields" do
      expect_as_ruby(numbers) do |n|
        [first_divisor(n), twice(n) { |a| twice(a) { _1 * 2 } }, twice(n), apply(n, &:abs)]
      end
    end

    it "reaches other objects' methods, attributes and constants" do
      stub_const("Pricing", Module.new)
      Pricing.module_eval(<<~RUBY, __FILE__, __LINE__ + 1)
        RATE = 3
        Limits = Struct.new(:least)
        class Tariff
          BASE = 10
          private_constant :BASE
          attr_reader :limits
          def initialize = (@fee, @limits = 0.5, Limits.new(20))
          def price(units) = [BASE + units * RATE, limits.least].max + @fee + self.class.rebate
          def self.rebate = -1
        end
      RUBY
      tariff = Pricing::Tariff.new

      expect_as_ruby(numbers) { |n| tariff.price(n) + Pricing::RATE + ::Float::MAX_10_EXP }
    end

    it "takes a method that the program has given to numbers" do
      Numeric.class_eval("def spec_squared = self * self", __FILE__, __LINE__)

      expect_as_ruby(numbers, [1.5]) { |n, x| [n.spec_squared, [x].sum(&:spec_squared)] }
    ensure
      Numeric.remove_method(:spec_squared)
    end
  end
end
# rubocop:enable Lint/AmbiguousOperatorPrecedence, Lint/Loop
