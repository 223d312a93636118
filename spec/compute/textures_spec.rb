# frozen_string_literal: true

RSpec.describe "CUTexture", :nvrtc do
  let(:samplers) do
    CUModule.compile(<<~CUDA)
      using Texture = cudaTextureObject_t;
      __global__ void line(Texture t, const float* x, float* out) { out[threadIdx.x] = tex1D<float>(t, x[threadIdx.x]); }
      __global__ void plane(Texture t, float x, float y, float4* out) { *out = tex2D<float4>(t, x, y); }
      __global__ void volume(Texture t, float x, float y, float z, int* out) { *out = tex3D<short>(t, x, y, z); }
    CUDA
  end
  let(:ramp) { CUDeviceArray.from(:float, [10, 20, 40, 80]) }

  def along(texture, *points)
    results = CUDeviceArray.new(:float, points.size)
    samplers.function("line").call(texture, CUDeviceArray.from(:float, points), results, grid: 1, block: points.size)
    results.to_a
  end

  def at(kernel, texture, *point, into:)
    into.tap { samplers.function(kernel).call(texture, *point, into, grid: 1, block: 1) }.to_a
  end

  it "takes the memory that freed arrays have left in the pool", :simulated do
    expect(output_of(<<~RUBY)).to eq("false")
      CUDevice.get(0).select
      image = CUTensor.new(:float, [2048, 2048])
      arrays = Enumerator.produce { CUDeviceArray.new(:uint8, 8 << 20) rescue raise StopIteration }.to_a
      arrays.each(&:free)
      print CUTexture.new(image).destroyed?
    RUBY
  end

  it "gives the nearest element, or what lies between the centres of two" do
    expect(along(CUTexture.new(ramp), 0, 0.99, 2.5, 3.99)).to eq([10, 10, 40, 80])
    expect(along(CUTexture.new(ramp, filter: :linear), 0.5, 1, 2.75, 3.5)).to eq([10, 15, 50, 80])
  end

  { clamp: [10, 80, 80], border: [0, 0, 0], wrap: [80, 10, 20], mirror: [10, 80, 40] }.each do |address, expected|
    it "has address: :#{address} beyond its edge" do
      expect(along(CUTexture.new(ramp, address:, normalized: true), -0.125, 1.125, 1.375)).to eq(expected)
    end
  end

  it "has channels, and reads small integers as fractions when it filters" do
    image = CUTensor.from(:uint8, [[[0, 255, 0, 51], [255, 255, 0, 51]], [[0, 0, 0, 51], [255, 0, 0, 51]]])
    texture = CUTexture.new(image, channels: 4, filter: :linear)

    expect(at("plane", texture, 1.0, 0.75, into: CUDeviceArray.new(:float, 4)))
      .to match([0.5, 0.75, 0, 0.2].map { be_within(0.005).of(_1) })
  end

  it "has three dimensions, with x along the last, and takes a view" do
    volume = CUDeviceArray.ascending(:int16, 24, -12).reshape(4, 3, 2).transpose

    expect(at("volume", CUTexture.new(volume), 3, 2, 1, into: CUDeviceArray.new(:int, 1))).to eq([volume[1, 2, 3]])
  end

  it "is a copy, which write replaces" do
    texture = CUTexture.new(ramp)
    ramp.fill(7)

    expect([along(texture, 0), along(texture.write(ramp), 0)]).to eq([[10], [7]])
    expect { texture.write(ramp[1..]) }.to raise_error(ArgumentError, /a shape of \[4\], not \[3\]/)
    expect { texture.write(CUDeviceArray.new(:int, 4)) }.to raise_error(TypeError, /float elements, not int/)
  end

  it "lasts while a graph or queued work uses it, and no longer" do
    results = CUDeviceArray.zeros(:float, 1)
    line = samplers.function("line")
    texture = CUTexture.new(ramp)
    graph = CUGraph.capture { line.call(texture, results, results, grid: 1, block: 1) }.tap(&:launch)
    2.times { texture.destroy }

    expect([results.first, texture.destroyed?, texture.inspect]).to eq([10, true, "#<CUTexture float[4] destroyed>"])
    expect { along(texture, 0) }.to raise_error(CUInvalidHandleError, /texture has been destroyed/)
    expect { graph.launch }.to raise_error(CUInvalidHandleError, /texture has been destroyed/)
  end

  it "cannot be written in the body of a loop" do
    texture = CUTexture.new(ramp)

    expect { CUGraph.capture { CUGraph.if(ramp) { texture.write(ramp) } } }
      .to raise_error(CUStreamCaptureUnsupportedError, /write to a texture in the body/)
  end

  it "names the rule that is broken" do
    expect { CUTexture.new(CUDeviceArray.new(:double, 4)) }.to raise_error(TypeError, /not double/)
    expect { CUTexture.new(CUDeviceArray.new(:int, 4), filter: :linear) }.to raise_error(ArgumentError, /8 or 16 bits/)
    expect { CUTexture.new(ramp, address: :wrap) }.to raise_error(ArgumentError, /need normalized: true/)
    expect { CUTexture.new(ramp, filter: :cubic) }.to raise_error(ArgumentError, /filter: is one of/)
    expect { CUTexture.new(ramp, channels: 2) }.to raise_error(ArgumentError, /must hold the 2 channels/)
    expect { CUTexture.new(ramp.reshape(1, 1, 2, 2)) }.to raise_error(ArgumentError, /one to three dimensions/)
    expect { CUTexture.new(CUDeviceArray.new(:float, 2**20)) }.to raise_error(CUInvalidValueError, /along x must be/)
    expect { samplers.function("line").call(ramp, CUTexture.new(ramp), ramp, threads: 1) }.to raise_error(TypeError)
  end
end
