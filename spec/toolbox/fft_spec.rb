# frozen_string_literal: true

RSpec.describe "CUFFT", :nvrtc do
  let(:fft) { CUFFT.new }
  let(:random) { Random.new(RSpec.configuration.seed) }

  before { skip "cuFFT is not installed" unless SGC::CU.simulated? || SGC::CU.libraries[:cufft] }

  def noise(type, *shape)
    draw = -> { random.rand(-1.0..1.0) }
    values = Array.new(shape.inject(:*)) { type.start_with?("complex") ? Complex(draw.call, draw.call) : draw.call }
    CUDeviceArray.from(type, values).reshape(shape)
  end

  # By the definition, over the last dimensions of nested Arrays.
  def spectrum(nested, shape, dimensions)
    return nested.map { spectrum(_1, shape.drop(1), dimensions) } if shape.size > dimensions

    places = [[]].product(*shape.map { [*0..._1] }).map(&:flatten)
    places.map do |frequency|
      places.sum { |place| nested.dig(*place) * Complex.polar(1, -2 * Math::PI * turns(frequency, place, shape)) }
    end
  end

  def turns(frequency, place, shape) = frequency.zip(place, shape).sum { |k, n, size| (k * n).fdiv(size) }

  def error(actual, expected) = actual.to_a.flatten.zip(expected.flatten).map { |a, b| (a - b).abs }.max

  { complex64: 1e-5, complex128: 1e-13 }.each do |type, tolerance|
    [[[6], 1], [[3, 5], 1], [[3, 4], 2], [[2, 2, 3, 5], 3]].each do |shape, dimensions|
      it "transforms #{dimensions} of #{shape} in :#{type}, and back" do
        x = noise(type, *shape)
        result = fft.forward(x, dimensions:)

        expect([result.shape, result.type]).to eq([shape, type])
        expect(error(result, spectrum(x.to_a, shape, dimensions))).to be < tolerance
        expect(error(fft.inverse(result, into: result, dimensions:), x.to_a)).to be < tolerance
      end
    end
  end

  { float: 1e-5, double: 1e-13 }.each do |type, tolerance|
    [[7], [3, 4]].each do |shape|
      it "gives half the spectrum of #{shape} in :#{type}, and keeps it whole on the way back" do
        x = noise(type, *shape)
        half = spectrum(x.to_a, shape, shape.size).each_slice(shape.last).map { _1.first((shape.last / 2) + 1) }
        result = fft.forward(x)
        back = fft.inverse(result, into: CUTensor.new(type, shape))

        expect(result.size).to eq(half.flatten.size)
        expect([error(result, half), error(back, x.to_a)]).to all(be < tolerance)
      end
    end
  end

  it "takes arrays, views that are misaligned or transposed, and an empty batch" do
    square = noise(:complex128, 3, 3).transpose

    expect(fft.forward(CUDeviceArray.from(:float, [9, 1, 1, 1, 1])[1..]).to_a).to eq([4, 0, 0])
    expect(error(fft.forward(square), spectrum(square.to_a, [3, 3], 2))).to be < 1e-13
    expect(fft.forward(CUTensor.new(:float, [0, 4]), dimensions: 1).shape).to eq([0, 3])
  end

  it "keeps another stream's kernel behind the scaling of an inverse", :simulated do
    x, y = Array.new(2) { CUDeviceArray.from(:complex64, [1] * 8) }
    reader = CUModule.compile("__global__ void reader(const float2* y) {}").function("reader")
    own, other, gate = Array.new(3) { CUStream.create(:NON_BLOCKING) }
    fft = CUFFT.new(own).tap { _1.inverse(x, into: y) }
    # The transform is over, and only the scaling waits.
    allow(fft).to receive(:native_transform).and_wrap_original do |transform, *arguments|
      transform.call(*arguments)
      own.synchronize
      own.wait(gate)
    end

    busy(gate) do
      reader.call(fft.inverse(x, into: y), threads: 1, stream: other)
      expect { other.synchronize(timeout: 0.1) }.to raise_error(CUTimeoutError)
    end
  end

  it "replays an inverse with its scaling" do
    x = CUDeviceArray.from(:complex64, [4, 0, 0, 0])
    y = fft.inverse(x).fill(0)
    CUGraph.capture { fft.inverse(x, into: y) }.launch

    expect(y.to_a).to eq([1] * 4)
  end

  it "is a stream context's, and is replayed in a graph after its plan has left the cache" do
    own = CUStreamContext.create(device)
    x = CUDeviceArray.from(:complex64, [1, 0, 0, 0])
    own.fft.inverse(own.fft.forward(x))
    graph = CUGraph.capture { own.fft.forward(x, into: x) }
    (5..22).each { own.fft.forward(CUDeviceArray.zeros(:complex64, _1)) }
    2.times { graph.launch }

    expect([x.to_a, own.fft.stream]).to eq([[4, 0, 0, 0], own.stream])
    expect { CUGraph.capture { own.fft.forward(x, into: x) } }.to raise_error(CUStreamCaptureUnsupportedError, /first/)
  end

  it "names what does not fit" do
    x = CUTensor.zeros(:float, [2, 4])

    expect { fft.forward(CUTensor.zeros(:int, [4])) }.to raise_error(TypeError, /float or double or complex64/)
    expect { fft.inverse(x) }.to raise_error(TypeError, /complex64 or complex128, not of float/)
    expect { fft.forward(x, dimensions: 3) }.to raise_error(ArgumentError, /3 dimensions of \[2, 4\]/)
    expect { fft.forward(x, into: CUTensor.new(:complex64, [2, 4])) }.to raise_error(ArgumentError, /does not go with/)
    expect { fft.forward(x, into: CUTensor.new(:complex128, [2, 3])) }.to raise_error(TypeError, /of complex64, not/)
    expect { fft.forward(x.tap(&:free)) }.to raise_error(CUInvalidValueError, /freed/)
  end
end
