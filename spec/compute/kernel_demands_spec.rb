# frozen_string_literal: true

require_relative "../driver/helpers"

RSpec.describe "What a kernel declares" do
  include DriverHelpers

  def loaded(...) = CUModule.load_data(ptx(...).sub("sm_50", "sm_90")).function("kernel")

  def shape(kernel, **keywords) = kernel.bind(**keywords).then { [_1.grid, _1.block] }

  describe "of its shape" do
    it "makes threads: round up to whole clusters", :nvrtc do
      kernel = CUModule.compile("__global__ void __cluster_dims__(4, 2, 1) k() {}").function("k")

      expect(shape(kernel, threads: 5000, block: 1024)).to eq([[8, 2, 1], [1024, 1, 1]])
      expect(shape(kernel, threads: 5000).first).to match([satisfy { (_1 % 4).zero? }, 2, 1])
      expect { kernel.call(threads: 5000) }.not_to raise_error
      expect { kernel.call(grid: 5, block: 1) }.to raise_error(CUStandardError, /requires clusters of/)
    end

    { "96" => [96, 1, 1], "8, 4, 2" => [8, 4, 2] }.each do |declared, block|
      it "makes threads: pick the block of .reqntid #{declared}" do
        kernel = loaded(tuning: ".reqntid #{declared}")

        expect(shape(kernel.call(threads: 192), threads: 192)).to eq([[192 / block.first, 1, 1], block])
        expect(kernel.best_block_size).to eq(block.reduce(:*))
        expect { kernel.call(grid: 1, block: 32) }.to raise_error(CUInvalidValueError, /requires blocks of/)
      end
    end

    it "is read from a cubin too", :gpu, :nvrtc do
      source = "__global__ void __block_size__((8, 4, 2)) k(int* count) { atomicAdd(count, 1); }"
      cubin = CUProgram.compile(source, arch: "sm_#{device.arch_version / 10}").cubin
      count = CUDeviceArray.zeros(:int, 1)
      CUModule.load_data(cubin).function("k").call(count, threads: [16, 4, 2])

      expect(count.first).to eq(128)
    end
  end

  describe "of its parameters" do
    it "is checked against any number of surplus arguments" do
      kernel = loaded

      [[kernel], [1] * 5, [1] * 100].each do |surplus|
        expect { kernel.call(*surplus, threads: 1) }
          .to raise_error(ArgumentError, /given #{surplus.size}, expected 0\) for kernel\(\)/)
      end
    end

    it "holds for more bytes and pointers than most kernels have", :nvrtc do
      names = Array.new(40) { "p#{_1}" }
      stores = names.map { "*#{_1} = n++;" }.join
      source = "__global__ void k(#{names.map { "int* #{_1}" }.join(", ")}, int n) { #{stores} }"
      kernel = CUModule.compile(source).function("k")
      arrays = names.map { CUDeviceArray.zeros(:int, 1) }
      kernel.launch_kernel(1, 1, 1, 1, 1, 1, 0, nil, [*arrays, 5])

      expect(arrays.map(&:first)).to eq([*5...45])
      arrays.last.free
      expect { kernel.call(*arrays, 5, threads: 1) }.to raise_error(CUInvalidValueError, /argument 40.*freed/)
    end

    it "gives a driver before CUDA 12.4 the same offsets", :nvrtc, :simulated do
      source = "struct alignas(32) V { int n; }; __global__ void k(int a, V v, int* out) { *out = a + v.n; }"
      program = CUProgram.compile(source, arch: "sm_90")
      out = CUDeviceArray.zeros(:int, 1)
      kernel = CUSimulator.hide("cuFuncGetParamInfo") { program.load.function("k") }
      launch = CUSimulator.record(run: true) { kernel.call(1, [2].pack("lx28"), out, threads: 1) }.first

      expect([launch.arguments.unpack("lx12lx28Q"), out.first]).to eq([[1, 2, out.address], 3])
    end
  end

  describe "that its module lacks", :nvrtc do
    it "is named as a matter of linking, for an extern" do
      unlinked = CUModule.compile("extern __device__ int f(); __global__ void k(int* p) { *p = f(); }",
                                  options: "-rdc=true")

      expect { unlinked.function("k") }.to raise_error(CUReferenceNotFoundError, /could not be linked.*extern/)
    end

    it "points to instantiate:, for a template" do
      templates = CUModule.compile("template <class T> __global__ void scale(T* p) {}")

      expect do
        templates.function("scale<int>")
      end.to raise_error(CUReferenceNotFoundError, /instantiate: \["scale<int>"/)
      expect { templates.function("scale") }.to raise_error(CUReferenceNotFoundError, /instantiate:/)
    end
  end

  it "gives warnings that its module keeps", :nvrtc do
    expect(CUModule.compile("__global__ void k() { int idle; }").log).to include("idle", "warning")
    expect(CUModule.load_data(ptx).log).to eq("")
    expect { CUModule.new.log }.to raise_error(CUInvalidHandleError)
  end
end
