# frozen_string_literal: true

RSpec.describe "a block in the corners of its language", :nvrtc do
  include Blocks

  let(:greatest) { (2**63) - 1 }
  let(:least) { -(2**63) }

  def run(&) = CUKernel.times(1, &)

  describe "at the ends of 64 bits" do
    it "counts up to either end" do
      expect_as_ruby([greatest - 2, least]) do |low|
        high = low + 2
        found = (low..high).count
        low.upto(high) { found += 10 }
        high.downto(low) { found += 100 }
        low.step(high, 5) { found += 1000 }
        found
      end
    end

    it "measures a Range that is empty, and finds the ends of one that is too long to measure" do
      expect_as_ruby([least, 0], [least, greatest]) { |a, b| [(b...a).then { _1.min ? 0 : _1.size }, (a..b).max || 1] }
    end

    it "rounds to tens wherever the result fits" do
      numbers = [least, least + 4, -25, -24, -15, 0, 14, 15, 25, greatest - 3, greatest]

      expect_as_ruby(numbers) { |i| i.round(-1) }
      expect_as_ruby(numbers) { |i| i.ceil(-1) }
    end
  end

  it "raises Ruby's ArgumentError for a comparison with what turns out to be nil" do
    expect_as_ruby([1, 2], [0, 1, 2, 3, 4]) do |i, form|
      maybe = (7 if i.odd?)
      case form
      when 0 then i < maybe ? 1 : 0
      when 1 then [maybe, i].max
      when 2 then [i, maybe].min
      when 3 then [0, 1].min_by { _1.zero? ? maybe : i }
      else (i <=> maybe) || 9
      end
    end
  end

  it "knows that `a && b || c` is a number, though `b` has several types" do
    expect_as_ruby([-1, 1, 2]) { |i| ((i.positive? && (i.odd? ? i : 0.5)) || 3).abs + 0.25 }
  end

  it "raises a Complex to a power in Ruby's order" do
    expect_as_ruby([1.1, -0.7], [3.3, 0.9]) { |x, y| [Complex(x, y)**7, Complex(x, y)**12].map(&:real) }
  end

  describe "with its parameters" do
    it "gives `for` its variable" do
      expect_as_ruby([0, 4]) do |i|
        sum = 0
        for k in 1..i do sum += k end # rubocop:disable Style/For
        for pair in [[i, 2]] do sum += pair.last end # rubocop:disable Style/For
        sum
      end
    end

    it "has `it`", if: RUBY_VERSION >= "3.4" do
      expect_as_ruby([0, 4], &instance_eval("proc { it + [[1, 2]].sum { it.last } }", __FILE__, __LINE__))
    end

    it "takes an Array apart only where Ruby does" do
      expect_as_ruby([4]) do |i|
        [[[i, 2]].sum { |_first = 1, *rest| rest.size }, [[i, 2]].sum { |_first = 1, second = 7| second }]
      end
      expect { run { |i| [[i, 2]].sum { |first, scale: 1| first * scale } } }.to refuse(/a block with keywords/)
    end
  end

  describe "with a lambda that is made in a loop" do
    it "lets a variable outside the loop hold it" do
      expect_as_ruby([3]) do |i|
        scaled = nil
        (1..i).sum { |factor| (scaled = ->(x) { x * factor }).call(i) + scaled.call(1) }
      end
    end

    it "refuses a call from the next round, which would see that round's variables" do
      expect do
        run do |i|
          before = nil
          (i + 2).times do |round|
            before&.call
            before = -> { round }
          end
        end
      end.to refuse(/cannot outlive/)
    end
  end

  it "compiles hundreds of loops, each of which changes a type" do
    loops = Array.new(300) { "total = 0; i.times { total += 0.5 }; sum += total" }
    block = instance_eval(["proc { |i| sum = 0.0", *loops, "raise if sum > 9 }"].join("; "), __FILE__, __LINE__)

    expect(CUKernel.to_cuda(&block).scan("while (true)").size).to eq(300)
  end

  describe "with what it captures" do
    it "calls a subclass's own methods, after it has run with a plain Array, Range and Proc" do
      array = Class.new(Array) { def size = 40 }
      range = Class.new(Range) { def size = 500 }
      function = Class.new(Proc) { def call = 6000 }

      [[Array, Range, Proc], [array, Range, Proc], [Array, range, Proc], [Array, Range, function]].each do |kinds|
        a, b, c = kinds.zip([[1], [1, 2], []]).map { |kind, arguments| kind.new(*arguments) { 3 } }
        expect_as_ruby([0]) { |i| i + a.size + b.size + c.call }
      end
    end

    it "looks for a constant in the ancestors of `class << self`" do
      stub_const("Rates", Module.new.tap { _1.const_set(:RATE, 5) })
      stub_const("RATE", 6)
      account = Class.new { extend Rates }
      account.class_eval("class << self; def rate = RATE; end", __FILE__, __LINE__)

      expect_as_ruby([0]) { |i| i + account.rate }
    end

    it "names an array or a tensor that was freed after the first run" do
      [CUDeviceArray.new(:int32, 1), CUTensor.new(:int32, [1])].each do |cells|
        block = proc { cells[0] = 1 }
        run(&block)
        cells.free

        expect { run(&block) }.to raise_error(CUInvalidValueError, "`cells`, which the block uses, has been freed")
      end
    end

    it "names an array whose context is gone" do
      cells = CUContext.create(CUDevice.get(0)) { CUDeviceArray.new(:int32, 1) }

      expect { run { cells[0] = 1 } }.to raise_error(CUContextIsDestroyedError, /`cells`/)
    end

    it "tells a misspelt name from one that cannot run" do
      expect { run { |i| i + limti } }.to refuse(/undefined local variable or method `limti`/)
      expect { run { |i| Math.sqr(i) } }.to refuse(/undefined local variable or method `sqr` for Math/)
    end

    it "refuses more values than a kernel can take, and an Array that holds itself" do
      circle = []
      circle.fill(circle, 0, 20)

      [Array.new(100) { Array.new(100, 1) }, circle].each do |table|
        expect { run { table.size } }.to refuse(/more than 4000 values; put them in a CUDeviceArray/)
      end
    end
  end

  it "takes Enumerable's methods after a loop that has no block" do
    expect_as_ruby([0, 1, 7]) do |n|
      [n.times.sum { _1 * _1 }, 2.upto(n).count(&:odd?), n.downto(3).sum, (0..n).step(2).max, 1.step(n, 2.5).sum(0.0),
       n.times.include?(1.5), (0..n).reverse_each.inject(:-)]
    end
  end

  it "ends such a loop as Ruby does" do
    expect_as_ruby([0, 2]) { |n| [(0..n).reverse_each.each(&:itself).size, 1.step(5, n).nil?] }
  end

  it "lets each element sort a segment of its own" do
    values = CUDeviceArray.from(:int, [3, 1, 4, 1])
    starts = CUDeviceArray.from(:int, [0, 2])
    CUKernel.times(2) do |segment|
      k = starts[segment]
      values[k], values[k + 1] = values[k + 1], values[k] if values[k] > values[k + 1]
    end

    expect(values.to_a).to eq([1, 3, 1, 4])
  end

  it "injects with an operator, and with no initial value" do
    expect_as_ruby([1, 5, 25]) { |n| [(1..n).inject(:*), (1..n).reduce(3, :-), (1..n).inject { |a, b| (a * 2) - b }] }
    expect_as_ruby([0, 2]) { |n| (1..n).inject(:+).nil? }
  end

  it "divides a sum of Floats by an Integer" do
    expect_as_ruby([0, 3], [0, 2]) { |n, m| (0...n).sum { _1 * 0.25 } / m }
    expect_as_ruby([0, 4]) { |n| (0...n).sum(5) { _1 * 0.5 } / 2 }
  end

  it "gives an array's first and last elements" do
    ends = [[3, 4, 5], []].map do |values|
      array = CUDeviceArray.from(:int, values)
      CUEnumerator.range(0..0).map { [array.first || -1, array.last || -1] }.first
    end

    expect(ends).to eq([[3, 5], [-1, -1]])
  end

  it "lets elements lower one place to a value that they share" do
    levels = CUDeviceArray.fill(:int, 2, 9)
    level = 4
    CUKernel.times(8) { levels[0] = level if levels[0] > level }

    expect(levels.to_a).to eq([4, 9])
  end

  it "names the method that the program called, and what to write instead" do
    expect { run { |i| (0..i).each.sum } }.to refuse(/`each` needs a block/)
    expect { run { |i| i.clamp(1, 2, 3) } }.to refuse(/`clamp` cannot run on the GPU with these arguments/)
    expect { run { |i| (0..i).map { _1 * 2 } } }.to refuse(/give the block to `sum`, `count` or `each`/)
    expect { run { |i| warn i } }.to refuse(/store the value in a device array/)
  end
end
