# frozen_string_literal: true

# rubocop:disable RSpec/InstanceVariable
RSpec.describe "What a block captures", :nvrtc do
  include Blocks

  let(:blocks) { SGC.const_get(:Internal)::Blocks }

  def value_of(type = :double, &function)
    result = CUDeviceArray.new(type, 1)
    CUKernel.times(1) { result[0] = function.call }
    result.first
  end

  def compilations
    count = 0
    allow(blocks::Translation).to(receive(:make).and_wrap_original { |make, *all| make.call(*all).tap { count += 1 } })
    yield
    count
  end

  it "is read at each run, with no new compilation" do
    results = []
    count = compilations do
      [1.5, 2.5, -4.0].each do |local|
        @factor = local * 2
        stub_const("SPEC_OFFSET", local.to_i)
        results << value_of { (local * @factor) + SPEC_OFFSET }
      end
    end

    expect([results, count]).to eq([[5.5, 14.5, 28.0], 1])
  end

  it "compiles again for another type, and keeps both" do
    results = []

    expect(compilations { [7, 7.0, 9, 9.0].each { |x| results << value_of { x / 2 } } }).to eq(2)
    expect(results).to eq([3, 3.5, 4, 4.5])
  end

  it "forgets a place's oldest translation when it has too many" do
    stub_const("#{blocks}::Translations::MOST_FOR_A_PLACE", 2)
    run = ->(x) { compilations { value_of { x.abs } } }

    expect([1, 2.0, 3i, 2.0, 3i, 1].map(&run)).to eq([1, 1, 1, 0, 0, 1])
  end

  it "takes booleans, Complex numbers, Ranges, small Arrays, Symbols and nil" do
    flag = true
    z = Complex(3, 4.0)
    range = 1..4
    weights = [0.5, [2, 8]]
    results = [[:fast, nil], [:slow, 10]].map do |mode, scale|
      value_of { (flag ? z.abs : 0) + range.sum + weights[1].max + (mode == :fast ? weights.first : 0) + (scale || 0) }
    end

    expect(results).to eq([23.5, 33.0])
  end

  it "follows an array to another size, and compiles again for another element type" do
    arrays = [[:int32, [1, 2]], [:int32, [1, 2, 3]], [:half, [0.5]]].map { CUDeviceArray.from(*_1) }
    sums = []

    expect(compilations { arrays.each { |array| sums << value_of { array.sum } } }).to eq(2)
    expect(sums).to eq([3, 6, 0.5])
  end

  it "compiles a redefined method again" do
    object = Object.new
    results = %w[1 2.5].map do |body|
      object.singleton_class.remove_method(:rate) if object.respond_to?(:rate)
      object.instance_eval("def rate = #{body} # def rate = 1", __FILE__, __LINE__)
      value_of { object.rate }
    end

    expect(results).to eq([1, 2.5])
  end

  it "follows a variable to another lambda, and to that lambda's own variables" do
    adder = ->(amount) { ->(x) { x + amount } }

    expect([adder[1], adder[2], ->(x) { -x }].map { |function| value_of { function.call(10) } }).to eq([11, 12, -10])
  end

  it "notices a method that takes the place of Kernel's" do
    object = Object.new
    run = ->(spec) { object.instance_exec { spec.value_of { Integer(2.5) } } }
    before = run.call(self)
    object.instance_eval("def Integer(_) = 99", __FILE__, __LINE__)

    expect([before, run.call(self)]).to eq([2, 99])
  end

  it "tells apart variables of one name and one slot at different levels" do
    x = 1.0
    inner = [20.0].map { |y| [300.0].map { |x| value_of { 2.times { x + y }.then { x + y } } } } # rubocop:disable Lint/ShadowingOuterLocalVariable

    expect([inner, value_of { x }]).to eq([[[320.0]], 1.0])
  end

  it "works in eval, whose variables live on between lines as irb's do" do
    scope = Object.new.instance_eval { binding }
    scope.local_variable_set(:out, CUDeviceArray.zeros(:int64, 2))
    lines = ["größe = 21", "def double(x) = x * 2", "SGC::CU::CUKernel.times(2) { |i| out[i] = double(größe) + i }"]
    lines.each { scope.eval(_1, "(irb)", 1) }

    expect(scope.local_variable_get(:out).to_a).to eq([42, 43])
  end

  %w[C C.UTF-8].each do |locale|
    it "finds variables with names in any encoding, in the #{locale} locale" do
      code = <<~'RUBY'
        CUDevice.get(0).select
        source = "gr\u00f6 = 7; CUEnumerator.range(0..2).sum { gr\u00f6 }"
        p(%w[UTF-8 ISO-8859-1].map { |encoding| eval(source.encode(encoding)) })
      RUBY

      expect(output_of(code, env: { "LC_ALL" => locale })).to eq("[21, 21]\n")
    end
  end

  it "calls a method that one Array has of its own" do
    weights = [1, 2]
    results = Array.new(2) do
      value_of { weights.sum }.tap { weights.instance_eval("def sum = 99", __FILE__, __LINE__) unless _1 == 99 }
    end

    expect(results).to eq([3, 99])
  end

  it "keeps nothing that a block has captured alive" do
    kept = ObjectSpace::WeakMap.new
    context = CUContext.current
    Thread.new do
      context.with do
        array = CUDeviceArray.zeros(:int32, 1)
        kept[array] = true
        CUKernel.times(1) { array[0] = 1 }
      end
    end.join
    3.times { GC.start }

    expect(kept.keys).to be_empty
  end

  it "lets no name, path or message into the generated source" do
    scope = Object.new.instance_eval { binding }
    %i[int __syncthreads e é 変数].each { scope.local_variable_set(_1, 1) }
    block = scope.eval(<<~'RUBY', "*/ #error path\n\\", 1)
      proc { |run| float = int + __syncthreads + e + é + 変数; raise "\"; #error */ %<detail>d" if float > run }
    RUBY

    expect(CUKernel.to_cuda(&block)).to be_ascii_only.and(satisfy { !_1.include?("#error") })
    expect { CUKernel.times(1, &block) }.to raise_error(RuntimeError, '"; #error */ %<detail>d (at index 0)')
  end
end
# rubocop:enable RSpec/InstanceVariable
