# frozen_string_literal: true

RSpec.describe "Numbers in a block", :nvrtc do
  include Blocks

  let(:integers) { [0, 1, -1, 2, -7, 63, 64, 255, -(2**31), (2**53) + 1, (2**63) - 1, -(2**63)] }
  let(:small) { [0, 1, -1, 2, -3, 7, 15, -25, 149, 1250] }
  let(:extremes) { [Float::INFINITY, -Float::INFINITY, Float::NAN] }
  let(:floats) { [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 2.675, 1e-320, 2.0**53, 2.0**63, -1e300, *extremes] }

  describe "between Integers" do
    %i[+ - * / % & | ^ div].each do |operator|
      it "gives Ruby's #{operator}, or raises past 64 bits" do
        expect_as_ruby(integers, integers) { |a, b| [a].inject(b, &operator) }
      end
    end

    it "shifts both ways by any count" do
      counts = [0, 1, -1, 31, 62, 63, 64, 200, -63, -64, -200]
      expect_as_ruby(integers, counts) { |a, b| a << b }
      expect_as_ruby(integers, counts) { |a, b| a >> b }
      expect_as_ruby(integers, counts) { |a, b| a[b] }
    end

    it "has gcd, lcm, modular powers and roots" do
      expect_as_ruby(integers, integers) { |a, b| a.gcd(b) }
      expect_as_ruby(integers, integers) { |a, b| a.lcm(b) }
      power = ->(a, b, modulus) { a.pow(b, modulus) }
      expect_as_ruby([0, 2, -7, (2**53) + 1, -(2**63)], [0, 5, 2**62, -1], [1, 7, -7, (2**63) - 25], &power)
      # Versions of Ruby differ on whether zero raises here too.
      expect_as_ruby([2, -7], [5, -1], [0], &power)
      roots = [1, 2, 4096, 94_906_267, 3_037_000_499].flat_map { [(_1**2) - 1, _1**2] }
      %i[double single].each { |precision| expect_as_ruby(integers + roots, precision:) { Integer.sqrt(_1) } }
    end

    it "raises to a power, but gives no Rational" do
      expect_as_ruby(integers, [0, 1, 2, 3, 21, 62, 63, 64, -1, -2]) { |a, b| a**b }
    end

    it "has Integer's own methods" do
      expect_as_ruby(integers) do |a|
        [a.even?, a.odd?, a.zero?, a.positive?, a.negative?, a.bit_length, ~a, a.to_f, +a]
      end
      expect_as_ruby(integers) { |a| [a.abs, -a] }
      expect_as_ruby(small, small) { |a, b| [*a.divmod(b), a.fdiv(b), a <=> b, a.succ, a.pred] }
    end

    it "rounds to tens and hundreds" do
      expect_as_ruby(small) { |a| [a.round(-1), a.round(-2), a.floor(-1), a.ceil(-2), a.truncate(-1), a.round(2)] }
    end
  end

  describe "under a mask" do
    it "keeps sums, products and left shifts exact" do
      expect_as_ruby(integers, integers) { |a, b| ((a * 2_654_435_761) + b - (a << 40)) & 0xffff_ffff }
    end

    it "takes a mask from a variable, and raises if a negative one keeps the high bits" do
      expect_as_ruby([3, 2**62, -(2**62)], [255, (2**63) - 1, -8]) { |a, mask| mask & ((a * 5) ^ 1) }
    end

    it "raises for a product that a variable has held" do
      result = CUDeviceArray.new(:int64, 1)
      large = 2**62

      expect { CUKernel.times(1) { result[0] = (product = large * 4) & (product >> 60) } }.to raise_error(RangeError)
    end
  end

  describe "with Floats" do
    it "matches + - * / and sqrt bit for bit, with nothing fused" do
      expect_as_ruby(floats, floats) { |a, b| [a + b, a - b, a * b, a / b, (a * b) + 0.1, -a, a.abs, Math.sqrt(a.abs)] }
      expect_as_ruby([0.1, 1 / 3.0], [10.0, 3.0]) { |a, b| (a * b) - 1 }
    end

    it "mixes them with Integers" do
      expect_as_ruby(integers, floats) { |a, b| [a + b, b - a, a * b, a / b, b / a] }
    end

    it "compares them with Integers exactly" do
      expect_as_ruby(integers, floats) { |a, b| [a < b, a <= b, a > b, a >= b, a == b, a != b, b < a, b >= a] }
    end

    it "takes remainders with the divisor's sign" do
      expect_as_ruby(floats, floats) { |a, b| a % b }
      expect_as_ruby([7.5, -7.5, 0.0, 1e18], [2.0, -2.0, 0.0, 0.3, Float::INFINITY]) { |a, b| a.divmod(b) }
      expect_as_ruby(small, [2.5, -0.75]) { |a, b| [a % b, a.div(b), *a.divmod(b)] }
    end

    it "turns them into Integers" do
      expect_as_ruby(floats + [1.5, 2.5, -0.5, 0.49999999999999994]) do |a|
        [a.floor, a.ceil, a.round, a.to_i, a.truncate]
      end
    end

    it "rounds them to digits" do
      random = Random.new(RSpec.configuration.seed)
      near_ties = Array.new(150) { (random.rand(-99_999..99_999) + 0.5) / (10**random.rand(1..9)) }
      expect_as_ruby(floats + near_ties) { |a| [a.round(1), a.round(2), a.round(5), a.round(14)] }
      expect_as_ruby([1234.5, -15.0, 4.9]) { |a| a.round(-1) }
    end

    it "has their predicates" do
      expect_as_ruby(floats) { |a| [a.nan?, a.finite?, a.zero?, a.positive?, a.negative?, a.infinite? || 0] }
    end

    it "is exact where a power, a logarithm, a hypotenuse or a factorial is" do
      expect_as_ruby([9.0, 2.0, 19.0, -2.0, 1.5, 10.0], [11, 3, -4, 0, 1, -3]) { |a, b| [a.abs**0.5, a**b] }
      expect_as_ruby([3, 6, 12, 21, 23]) do |n|
        [Math.log2(2**n), Math.hypot(3 * n, 4 * n), Math.gamma(n), 2.0**(-n * 44)]
      end
    end

    it "raises to a power, but gives no Complex" do
      expect_as_ruby([0.0, 1.5, -8.0, 1e10], [0.0, 2.0, 0.5, -3.0], ulps: 2) { |a, b| a**b }
      expect_as_ruby([0, 2, -8], [0.0, 0.5, -2.0, 3.0], ulps: 2) { |a, b| [a**b, b**a] }
    end

    it "clamps and orders them, and raises on a NaN" do
      expect_as_ruby(floats, [0.0, 2.0]) { |a, b| [a.clamp(b, 1.0), a.clamp(..b), a.between?(b, 1.0)] }
      expect_as_ruby(floats, floats) { |a, b| [[a, b].min, [b, a].max, *[a, b].minmax] }
    end
  end

  describe "that are an Integer on one path and a Float on another" do
    it "gives what equals Ruby's" do
      expect_as_ruby([-2.5, 0.5, 300.25]) do |x|
        [[x, 0].max * -3, x.clamp(0, 255).round, [x, 0].max**2, 1.0 / ([x, 0].max * -1)]
      end
    end

    it "refuses to divide one by an Integer, and Integer's own methods" do
      x = 1.5

      expect { CUKernel.times(1) { [x, 0].max / 2 } }.to refuse(/round down.*write `0.0`/)
      expect { CUKernel.times(1) { [x, 0].max.even? } }.to refuse(/`even\?` of a Float.*write `0.0`/)
    end
  end

  describe "in Math" do
    let(:points) { [0.0, -0.0, 0.3, -0.9, 1.0, -1.0, 2.5, -3.5, 20.0, 1e5, *extremes] }

    it "is within 4 ulps for the functions that take any number" do
      expect_as_ruby(points, ulps: 4) do |x|
        [Math.sin(x), Math.cos(x), Math.tan(x), Math.atan(x), Math.exp(x), Math.cbrt(x)]
      end
      expect_as_ruby(points, ulps: 4) { |x| [Math.sinh(x), Math.cosh(x), Math.tanh(x), Math.asinh(x), Math.erf(x)] }
      expect_as_ruby(points, points, ulps: 4) { |x, y| [Math.atan2(x, y), Math.hypot(x, y)] }
    end

    it "raises outside a function's domain" do
      expect_as_ruby(points, ulps: 4) { |x| [Math.sqrt(x), Math.log(x), Math.log2(x), Math.log10(x), Math.log(x, 3)] }
      expect_as_ruby(points, ulps: 4) { |x| [Math.asin(x), Math.acos(x), Math.atanh(x)] }
      expect_as_ruby(points, ulps: 4) { |x| Math.acosh(x) }
    end

    it "is within 16 ulps for erfc and the gamma functions" do
      expect_as_ruby(points, ulps: 16) { |x| [Math.erfc(x), Math.gamma(x)] }
      expect_as_ruby(points, ulps: 16) { |x| Math.lgamma(x) }
    end

    it "splits and scales exactly, and takes Integers" do
      expect_as_ruby(floats - [Float::INFINITY, -Float::INFINITY]) do |x|
        [*Math.frexp(x.nan? ? 3 : x), Math.ldexp(x, -3)]
      end
      expect_as_ruby([0, 16, -1]) { |n| Math.sqrt(n) * Math::PI }
    end
  end

  describe "that are Complex" do
    let(:parts) { [0.0, -0.0, 1.5, -0.1, Float::INFINITY] }

    it "adds, subtracts and multiplies them bit for bit" do
      expect_as_ruby(parts, parts, parts) do |a, b, c|
        z = Complex(a, b)
        [*(z * Complex(c, 0.3)).rect, *(z + c).rect, *(c - z).rect, *(c * z).rect, *(2 + z - 1i).rect, z.abs2, z == a]
      end
    end

    it "divides them, and has their other methods" do
      expect_as_ruby([1.5, -0.1], [0.25, -7.0], [0.5, -9.0], ulps: 2) do |a, b, c|
        z = Complex(a, b)
        [*(z / Complex(c, 2)).rect, *(1 / z).rect, *(z / 2).rect, *(-z.conj).rect, *(z**2).rect, z.abs, z.arg]
      end
    end

    it "lets a variable start as a real number" do
      expect_as_ruby([0.1, -1.3], [0, 3]) do |x, rounds|
        z = 0
        rounds.times { z = (z * z) + Complex(x, 0.2) }
        z.abs2.to_f
      end
    end
  end

  it "computes in floats under precision: :single" do
    result = CUDeviceArray.new(:double, 1)
    third = 1 / 3.0
    CUKernel.times(1, precision: :single) { result[0] = third + 16_777_216 - 16_777_216 + third }

    expect(result.first).to eq([third].pack("f").unpack1("f"))
  end

  describe "from rand" do
    def draw(type, **options, &function)
      CUDeviceArray.new(type, 2000).tap { |out| CUKernel.times(out.size, **options) { out[_1] = function.call } }.to_a
    end

    it "are uniform, and differ between elements and between draws" do
      quarters = draw(:double, seed: 1) { rand }.map { (_1 * 4).floor }.tally

      expect(quarters).to match((0..3).to_h { [_1, 420..580] })
      expect(draw(:double, seed: 1) { rand + -rand }.uniq.size).to eq(2000)
    end

    it "take a limit or a Range" do
      expect(draw(:int64, seed: 2) { (rand(3) * 10) + rand(-1..1) }.uniq)
        .to contain_exactly(-1, 0, 1, 9, 10, 11, 19, 20, 21)
      expect(draw(:double, seed: 2) { rand(2.0...3.0) }.minmax).to match([2.0..2.01, 2.99...3.0])
      expect { draw(:int64) { rand(0) } }.to raise_error(ArgumentError, /something to choose from/)
    end

    it "follow the seed, and differ without one" do
      runs = [7, 7, 8, nil, nil].map { |seed| draw(:double, seed:) { rand } }

      expect(runs.map { runs.index(_1) }).to eq([0, 0, 2, 3, 4])
    end
  end
end
