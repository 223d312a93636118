# frozen_string_literal: true

RSpec.describe "Arrays made on the device" do
  # Around the 16 bytes that a thread stores at once, and the 256 threads of a block.
  let(:awkward_sizes) { [1, 2, 3, 15, 16, 17, 255, 257, 1000, 4099] }

  describe "ascending" do
    ElementTypes::ALL.each do |type|
      it "counts from zero in #{type}" do
        [1, 7, 16, 17, 127].each { |size| expect(CUDeviceArray.ascending(type, size).to_a).to eq([*0...size]) }
      end
    end

    ElementTypes::INTEGERS.each do |type, range|
      it "reaches both ends of #{type}, upwards and downwards" do
        step = (range.end - range.begin) / 17
        values = range.step(step).to_a

        expect(CUDeviceArray.ascending(type, 18, range.begin, step).to_a).to eq(values)
        expect(CUDeviceArray.ascending(type, 18, range.end, -step).to_a).to eq(values.reverse)
      end
    end

    ElementTypes::REALS.each_key do |type|
      it "rounds first + i * step once to #{type}, so that no error builds up" do
        answer = Array.new(1001) { |index| ElementTypes.round(type, -3.3 + (index * 0.1)) }

        expect(CUDeviceArray.ascending(type, 1001, -3.3, 0.1).to_a).to eq(answer)
      end
    end

    it "repeats the first value for a step of zero" do
      expect(CUDeviceArray.ascending(:int, 5, 9, 0).to_a).to eq([9] * 5)
    end

    it "sets every element of a large array" do
      expect(CUDeviceArray.ascending(:int, 1_000_003).to_binary == [*0...1_000_003].pack("l*")).to be(true)
    end

    it "makes managed and plain memory too" do
      managed = CUDeviceArray.ascending(:long, 3, 5, memory: :managed)

      expect([managed.managed?, managed.to_a]).to eq([true, [5, 6, 7]])
      expect(CUDeviceArray.ascending(:long, 3, 5, allocator: :plain).to_a).to eq([5, 6, 7])
    end
  end

  describe "the model of random" do
    it "gives SplitMix64's published outputs" do
      expect(Array.new(3) { |index| RandomModel.split_mix(1_234_567, index) })
        .to eq([6_457_827_717_110_365_317, 3_203_168_211_198_807_973, 9_817_491_932_198_370_423])
    end
  end

  describe "random" do
    ElementTypes::INTEGERS.each do |type, whole|
      it "gives a seed's exact integers in #{type}" do
        # The last range is a little over half of the type, where a 64-bit draw is most often rejected.
        [whole, whole.begin...(whole.end + 1), 3...100,
         whole.begin..(whole.begin + (whole.size / 2) + 9)].each do |range|
          expect(CUDeviceArray.random(type, 203, range,
                                      seed: 42).to_a).to eq(RandomModel.new(type, range, 42).first(203))
        end
      end
    end

    ElementTypes::REALS.each_key do |type|
      it "gives a seed's exact reals in #{type}" do
        [0.0...1.0, -0.1..0.7, -1000..-3].each do |range|
          values = CUDeviceArray.random(type, 203, range, seed: (2**64) - 1).to_a

          expect(values).to eq(RandomModel.new(type, range, (2**64) - 1).first(203))
        end
      end

      it "honours an excluded end in #{type}, even where rounding would reach it" do
        step = 2.0**(1 - ElementTypes::REALS[type].first)
        top = 1 + (2 * step)

        expect(CUDeviceArray.random(type, 500, 1.0...top, seed: 1).to_a.uniq.sort).to eq([1, 1 + step])
        expect(CUDeviceArray.random(type, 500, 1.0..top, seed: 1).to_a.uniq.sort).to eq([1, 1 + step, top])
      end
    end

    it "honours an included and an excluded end in integers" do
      expect(CUDeviceArray.random(:int, 1000, -2..2, seed: 1).to_a.uniq.sort).to eq([-2, -1, 0, 1, 2])
      expect(CUDeviceArray.random(:int, 1000, -2...2, seed: 1).to_a.uniq.sort).to eq([-2, -1, 0, 1])
      expect(CUDeviceArray.random(:int, 100, 7..7).to_a.uniq).to eq([7])
    end

    it "stays finite over the whole of a real type" do
      { float: 3.4e38, double: Float::MAX }.each do |type, most|
        expect(CUDeviceArray.random(type, 1000, -most..most, seed: 1).to_a.minmax)
          .to match([be_between(-most, -0.9 * most), be_between(0.9 * most, most)])
      end
    end

    {
      int8: -128...128, int32: 0...1600, int64: -(2**63)...(2**63), uint64: 0...(3 * (2**62)), half: 0.0...1.0,
      float: -1.0...1.0, double: 5.0...6.0
    }.each do |type, range|
      it "is uniform over #{range} in #{type}" do
        values = CUDeviceArray.random(type, 32_000, range, seed: 3).to_a
        counts = values.map { |value| ((value - range.begin) * 16 / (range.end - range.begin)).floor }.tally

        expect(counts.keys.sort).to eq([*0..15])
        # Chi-squared with 15 degrees of freedom passes 45 once in 13,000 times.
        expect(counts.values.sum { |count| ((count - 2000)**2) / 2000.0 }).to be < 45
      end
    end

    %i[int64 uint64].each do |type|
      it "sets each of the 64 bits of #{type} half of the time" do
        values = CUDeviceArray.random(type, 2000, ElementTypes::INTEGERS[type], seed: 4).to_a

        expect(Array.new(64) { |bit| values.sum { |value| value[bit] } }).to all(be_within(110).of(1000))
      end
    end

    it "gives a longer array the same start, and every index its own value" do
      long = CUDeviceArray.random(:uint32, 3_000_001, 0...(2**32), seed: 5)
      model = RandomModel.new(:uint32, 0...(2**32), 5)

      expect(long.first(9)).to eq(model.first(9))
      [65_536, 1_048_577, 3_000_000].each { |index| expect(long[index]).to eq(model.at(index)) }
    end

    it "differs between seeds, and between calls without one" do
      draws = [0, 1, -1, 2**64, 2**100, nil, nil].map { |seed| CUDeviceArray.random(:long, 4, 0..(2**62), seed:).to_a }

      expect(draws.flatten.uniq.size).to eq(28)
    end
  end

  describe "sorted_random" do
    ElementTypes::ALL.each do |type|
      it "is random, sorted, in #{type}" do
        range = ElementTypes::INTEGERS.fetch(type, -100.0...100.0)
        awkward_sizes.each do |size|
          sorted = CUDeviceArray.sorted_random(type, size, range, seed: size)

          expect(sorted.to_a).to eq(CUDeviceArray.random(type, size, range, seed: size).to_a.sort)
        end
      end
    end

    it "sorts a large array with many repeats" do
      size = SGC::CU.simulated? ? 16_387 : 262_147
      sorted = CUDeviceArray.sorted_random(:int, size, -50..50, seed: 6).to_a

      expect(sorted == CUDeviceArray.random(:int, size, -50..50, seed: 6).to_a.sort).to be(true)
    end
  end

  it "makes empty arrays" do
    arrays = [CUDeviceArray.ascending(:int, 0), CUDeviceArray.random(:int, 0, 1..2),
              CUDeviceArray.sorted_random(:int, 0, 1..2)]

    expect(arrays.map(&:to_a)).to eq([[], [], []])
  end

  it "launches on the current stream, with no NVRTC", :simulated do
    expect(output_of(<<~RUBY, env: { "SGC_CUDA_NVRTC" => File::NULL })).to eq("[true]\n")
      CUDevice.get(0).select
      stream = CUStream.create
      launches = CUSimulator.record { stream.with { CUDeviceArray.ascending(:int, 9); CUDeviceArray.sorted_random(:int, 9, 0..5) } }
      p launches.map { |launch| launch.stream == stream.address }.uniq
    RUBY
  end

  it "refuses a sequence that leaves its type" do
    expect { CUDeviceArray.ascending(:int8, 129) }.to raise_error(RangeError, /128.*int8/)
    expect { CUDeviceArray.ascending(:uint32, 3, 1, -1) }.to raise_error(RangeError, /-1/)
    expect { CUDeviceArray.ascending(:uint64, 3, 0, 2**63) }.to raise_error(RangeError)
    expect { CUDeviceArray.ascending(:half, 70_000) }.to raise_error(RangeError, /half/)
    expect { CUDeviceArray.ascending(:int, 3, 0.5) }.to raise_error(TypeError, /0\.5/)
    expect { CUDeviceArray.ascending(:int, 3, 0, 0.5) }.to raise_error(TypeError, /0\.5/)
    expect { CUDeviceArray.ascending(:float, 3, "0") }.to raise_error(TypeError)
  end

  %i[random sorted_random].each do |name|
    it "refuses a bad range or seed in #{name}" do
      {
        [:int, 5...5] => ArgumentError, [:int, 5..4] => ArgumentError, [:int, 1..] => ArgumentError,
        [:float, 1.0...1.0] => ArgumentError, [:half, 1.0001..1.0002] => ArgumentError, [:uint8, 0..256] => RangeError,
        [:uint64, -1..1] => RangeError, [:float, 0..Float::INFINITY] => RangeError, [:half, 0..1e6] => RangeError,
        [:int, 0.0..1.0] => TypeError, [:int, "a".."z"] => TypeError, [:int, 10] => TypeError
      }.each do |(type, range), error|
        expect { CUDeviceArray.public_send(name, type, 4, range) }.to raise_error(error)
      end
      expect { CUDeviceArray.public_send(name, :int, 4, 0..1, seed: 1.5) }.to raise_error(TypeError, /seed/)
    end
  end
end
