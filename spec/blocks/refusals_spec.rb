# frozen_string_literal: true

RSpec.describe "Code that cannot run on a GPU" do
  include Blocks

  let(:scope) do
    Object.new.instance_eval { binding }.tap do |scope|
      variables = { a: CUDeviceArray.zeros(:int32, 4), bytes: CUDeviceArray.zeros(:uint8, 4), name: "x",
                    table: { 1 => 2 }, missing: nil, huge: 2**70, long: Array.new(1000, 0), total: 0, ratio: 1r / 3 }
      variables.each { |name, value| scope.local_variable_set(name, value) }
      scope.eval("def factorial(n) = n < 2 ? 1 : n * factorial(n - 1)", "helpers.rb", 7)
    end
  end

  def block(code) = scope.eval(["proc do |i|", code, "end"].join("\n"), "program.rb", 1)

  # Defines methods that each call the one before.
  def chain(count, text) = (1..count).each { scope.eval(format(text, own: _1, next: _1 - 1)) }

  {
    '"#{i}"' => /a String cannot be made/, # rubocop:disable Lint/InterpolationCheck
    '"a".size' => /`size` of a String/,
    "{ i => 1 }" => /a Hash cannot be made.*use `case`/,
    "table[i]" => /`\[\]` of `table` \(an instance of Hash\)/,
    "i + name" => /`name` \(an instance of String\) cannot be used as a number/,
    "i * ratio" => /`ratio` \(an instance of Rational\)/,
    "i == ratio" => /cannot be compared/,
    "missing * 2" => /undefined method '\*' for nil; give the variable a value/,
    "a[missing]" => /an index must be an Integer, not nil/,
    "a[1.5]" => /an index must be an Integer, not a Float/,
    "a[0, 2]" => /one Integer index for each dimension/,
    "i + huge" => /`huge` holds 1180591620717411303424, which does not fit/,
    "i & 0xffff_ffff_ffff_ffff" => /the Integer 18446744073709551615 cannot be held/,
    "long[i]" => /an Array of 1000, which belongs in a CUDeviceArray/,
    "puts i" => /`puts` of/,
    "i.to_s" => /`to_s` of an Integer/,
    "Undefined + i" => /uninitialized constant \S*Undefined\z/,
    "total += i" => /`total` is from outside.*cannot be assigned.*use `sum`, or use `atomic_add`.*rename it/,
    "@total = i" => /instance variable cannot be assigned.*`atomic_add`/,
    "$stdout" => /global or class variable/,
    "break if i > 1" => /`break` cannot leave.*write `next`/,
    "return if i > 1" => /`return` cannot leave.*write `next`/,
    "a[0] += i" => /would lose updates; use `array.atomic_add/,
    "a[a[i] % 4] += 1" => /would lose updates/,
    "k = bytes[i]; a[k + 1] = a[k + 1] + 1" => /would lose updates/,
    "bytes.atomic_add(i, 1)" => /atomics need an array of :int32/,
    "list = [i]; list << 2" => /fixed size and fixed elements/,
    "list = []; list = [list] while a[i] > 0" => /cannot grow in a loop/,
    "x, y = i > 0 ? [1, 2] : 3" => /an Array of one size on every path/,
    "a.each_with_index.sum" => /`each_with_index` needs a block/,
    "i.times.map { _1 }" => /`map` of an Enumerator.*give the block to `sum`/,
    "a.inject" => /`inject` needs a block or a Symbol/,
    "a[0] = i if i > a[0]" => /would lose updates/,
    "a[0] = a[i] if a[i] > a[0]" => /would lose updates/,
    "a[bytes[i]] = bytes[i] + 1 if a[bytes[i]] >= bytes[i] + 1" => /would lose updates/,
    "(0..i).sum { _1.odd? ? 0.5 : 1 } / 2" => /would round down on some paths/,
    "1.5.round(i)" => /must be known before the block runs/,
    "raise ArgumentError, name" => /`raise` takes a class/,
    "loop { raise StopIteration }" => /other than StopIteration/,
    "f = ->(n) { n > 0 ? f.(n - 1) : 0 }; f.(i)" => /recursion/,
    "factorial(i, 2)" => /wrong number of arguments for `factorial` \(given 2, expected 1\)/,
    "i in 0..3" => /pattern matching/
  }.each do |code, message|
    it "is refused at its line: #{code}" do
      expect { CUKernel.times(4, &block(code)) }.to refuse(/\Aprogram\.rb:2: .*#{message}/)
    end
  end

  it "names the line in a helper, and the way there" do
    expect { CUKernel.times(4, &block("factorial(i)")) }.to raise_error(CUUnsupportedCodeError) do |error|
      expect(error.message).to start_with("helpers.rb:7: recursion cannot run on the GPU, as in `factorial`")
      expect(error.backtrace.first(3)).to match([/\Ahelpers\.rb:7:in 'factorial'/, /\Aprogram\.rb:2/, /#{__FILE__}/])
    end
  end

  it "refuses rescue" do
    expect { CUKernel.times(4, &block("1 / i rescue 0")) }.to refuse(/`rescue` and `ensure`/)
  end

  it "refuses a refinement, which it would not see" do
    output = output_of(<<~RUBY)
      using Module.new { refine(Integer) { def abs = 42 } }
      CUDevice.get(0).select
      begin; CUKernel.times(1) { _1.abs }; rescue CUUnsupportedCodeError => e; print e.message; end
    RUBY

    expect(output).to match(/`abs` is refined here/)
  end

  it "refuses a Proc that has no code" do
    expect { CUKernel.times(1, &scope.receiver.method(:factorial)) }.to refuse(/no Ruby code.*write a block that calls/)
  end

  it "refuses the variables around define_method, which Ruby does not show" do
    scope.eval("define_singleton_method(:shifted) { |x| x + total }")

    expect { CUKernel.times(1, &block("shifted(i)")) }.to refuse(/`total` is out of reach.* made `shifted`.* local/)
  end

  it "refuses calls that would be written out millions of times" do
    chain(24, "def level%<own>d(x) = level%<next>d(x) + level%<next>d(x + 1)")
    scope.eval("def level0(x) = x")

    expect { CUKernel.times(1, &block("level24(i)")) }.to refuse(/too large/)
  end

  it "refuses calls nested more deeply than a Fiber's stack could follow" do
    chain(200, "def depth%<own>d(x) = depth%<next>d(x)")
    deep = block("depth200(i)")

    expect { Fiber.new { CUKernel.to_cuda(&deep) }.resume }.to refuse(/nested too deeply/)
  end

  it "launches nothing", :simulated do
    launches = CUSimulator.record { expect { CUKernel.times(4, &block("a[i] = 1; puts i")) }.to refuse(/puts/) }

    expect(launches).to be_empty
  end
end
