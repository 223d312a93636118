# frozen_string_literal: true

RSpec.describe "Complex and 8-bit elements" do
  it "holds complex numbers, and real ones as such" do
    narrow = CUDeviceArray.from(:complex64, [Complex(1, -2), 0.1])
    wide = CUDeviceArray.fill(:complex128, 5, Complex(0.1, 3))

    expect(narrow.to_binary).to eq([1, -2, 0.1, 0].pack("f*"))
    expect([narrow[0], wide.last(2), wide.element_size]).to eq([Complex(1, -2), [Complex(0.1, 3)] * 2, 16])
    expect { narrow[0] = Complex(0, 1e39) }.to raise_error(RangeError, /too large for float/)
  end

  it "passes complex numbers to a pointer to their parts", :nvrtc do
    conjugate = CUModule.compile("__global__ void k(float2* z) { z->y = -z->y; }").function("k")
    numbers = CUDeviceArray.from(:complex64, [Complex(1, 2)])
    conjugate.call(numbers, grid: 1, block: 1)

    expect(numbers.first).to eq(Complex(1, -2))
    expect { conjugate.call(CUDeviceArray.new(:complex128, 1), threads: 1) }.to raise_error(TypeError, /not of double/)
  end

  { float8_e4m3: [3, 7, 0x7e], float8_e5m2: [2, 15, 0x7b] }.each do |type, (digits, bias, greatest)|
    describe ":#{type}" do
      # By the formats' definition, for each pattern up to the greatest finite one.
      let(:values) do
        (0..greatest).map do |bits|
          exponent, fraction = bits.divmod(2**digits)
          Math.ldexp(exponent.zero? ? fraction : fraction + (2**digits), [exponent, 1].max - bias - digits)
        end
      end

      # Each value, each tie and its two neighbours, with the pattern that it must get.
      let(:roundings) do
        positive = values.each_cons(2).with_index.flat_map do |(low, high), bits|
          tie = (low + high) / 2
          [[low, bits], [tie.prev_float, bits], [tie, bits + (bits % 2)], [tie.next_float, bits + 1]]
        end
        positive + positive.map { |value, bits| [-value, bits | 0x80] }
      end

      it "reads every pattern, on the host and in a block", :nvrtc do
        array = CUDeviceArray.from(type, [*0..255].pack("C*"))
        others = type == :float8_e5m2 ? [Float::INFINITY, *[Float::NAN] * 3] : [Float::NAN]
        expected = (values + others).then { _1 + _1.map(&:-@) }

        expect([array.to_a, array.gpu.to_a].map(&:inspect)).to all(eq(expected.inspect))
      end

      it "rounds to the nearest, and a tie to the even, on the host and in a block", :nvrtc do
        numbers = CUDeviceArray.from(:double, roundings.map(&:first))
        stored = CUDeviceArray.new(type, numbers.size)
        CUKernel.times(numbers.size) { stored[_1] = numbers[_1] }

        expect([CUDeviceArray.from(type, numbers.to_a), stored].map { _1.to_binary.bytes })
          .to all(eq(roundings.map(&:last)))
      end

      it "refuses what is too large, and keeps a NaN", :nvrtc do
        array = CUDeviceArray.from(type, [Float::NAN, values.last])
        large = values.last * 1.08
        CUKernel.times(1) { array[1] = array[0] }

        expect(array.to_a).to all(be_nan)
        expect { array[0] = large }.to raise_error(RangeError, /too large for #{type}/)
        expect { CUKernel.times(1) { array[0] = -large } }.to raise_error(RangeError, /too large/)
      end
    end
  end
end
