# frozen_string_literal: true

require "pathname"
require_relative "compiling"

RSpec.describe "CUModule.link", :nvrtc do
  include Compiling

  let(:caller_source) { <<~CUDA }
    extern __device__ float twice(float);
    extern __device__ int offset;
    extern "C" __global__ void apply(float* x, unsigned n) { if (threadIdx.x < n) x[threadIdx.x] = twice(x[threadIdx.x]) + offset; }
    template <class T> __global__ void clear(T* x) { *x = 0; }
  CUDA
  let(:callee_source) { "__device__ int offset = 100;\n__device__ float twice(float x) { return 2 * x; }" }
  let(:arch) { "sm_#{device.arch_version / 10}" }
  let(:folder) { Dir.mktmpdir }

  before do
    CUModule.link(part(""))
  rescue CULibraryNotFoundError
    raise if ENV["SGC_CUDA_NVJITLINK"]

    skip "nvJitLink is not installed"
  end

  after { FileUtils.rm_rf(folder) }

  def part(source, **options) = CUProgram.compile(source, arch:, relocatable: true, **options)

  def saved(name, bytes) = File.join(folder, name).tap { File.binwrite(_1, bytes) }

  def applied(linked)
    x = CUDeviceArray.from(:float, [1, 2, 3])
    linked.function("apply").call(x, 3, grid: 1, block: 32)
    x.to_a
  end

  # The simulated driver runs PTX alone, so there a link of files shows its success by getting as far as the load.
  def expect_to_link(*inputs)
    return expect(applied(CUModule.link(*inputs))).to eq([102, 104, 106]) unless SGC::CU.simulated?

    expect { CUModule.link(*inputs) }.to raise_error(CUNoBinaryForGPUError)
  end

  [{ relocatable: true }, { relocatable: false, lto: true }].each do |options|
    it "joins programs that have #{options}, and keeps what they knew" do
      linked = CUModule.link(part(caller_source, instantiate: "clear<int>", **options), part(callee_source, **options))

      expect(applied(linked)).to eq([102, 104, 106])
      expect(linked.function_names).to eq(%w[apply clear<int>])
      expect(linked.function("apply").signature).to eq("apply(float*, unsigned int)")
      expect(linked.global_array("offset", :int).to_a).to eq([100])
    end
  end

  it "takes programs for an older architecture, and whole programs" do
    whole = "#include <iostream>\n__device__ int offset = 100;\n" \
            "__host__ __device__ float twice(float x) { return 2 * x; }\nint main() { std::cout << 1; }"

    expect(applied(CUModule.link(part(caller_source, arch: "compute_75"), part(whole)))).to eq([102, 104, 106])
  end

  it "takes the files of PTX and cubins" do
    callee = part(callee_source)

    expect_to_link(part(caller_source), saved("callee.ptx", callee.ptx))
    expect_to_link(saved("caller.ptx", part(caller_source).ptx), Pathname(saved("callee.cubin", callee.cubin)))
  end

  it "takes nvcc's programs, objects and archives" do
    require_nvcc
    nvcc = ENV.fetch("SGC_CUDA_NVCC", "nvcc")
    skip "nvcc is not on PATH" unless system(nvcc, "--version", out: File::NULL)
    system(nvcc, "-dc", "-arch=#{arch}", saved("callee.cu", callee_source), chdir: folder, exception: true)
    system("ar", "rc", "libcallee.a", "callee.o", chdir: folder, exception: true)

    ["#{folder}/callee.o", "#{folder}/libcallee.a", part(callee_source, compiler: :nvcc)].each do |callee|
      expect_to_link(part(caller_source), callee)
    end
  end

  it "lets a kernel launch a kernel" do
    child = "__global__ void child(int* p) { *p = 42; }\n"
    parent = part("#{child}__global__ void k() { child<<<1, 1>>>(nullptr); }")
    launch = -> { stored("child<<<1, 1>>>(p);", child, relocatable: true) }

    expect(native.link([parent], arch, [], false).function_names).to eq(%w[child k])
    SGC::CU.simulated? ? expect(&launch).to(raise_error(CUNoBinaryForGPUError)) : expect(launch.call).to(eq(42))
  end

  it "keeps the struct types that its programs were given" do
    pair = CUStruct.define(:LinkedPair, first: :int, second: :int)
    source = "#{pair.to_cuda}__global__ void add(LinkedPair pair, int* sum) { *sum = pair.first + pair.second; }"
    sum = CUDeviceArray.zeros(:int, 1)
    CUModule.link(part(source, structs: [pair])).function("add").call({ first: 40, second: 2 }, sum, grid: 1, block: 1)

    expect(sum.first).to eq(42)
  end

  it "links a relocatable program by itself when it is loaded" do
    expect(applied(part(callee_source + caller_source).load)).to eq([102, 104, 106])
  end

  it "caches its result, until an input changes" do
    entries = -> { Dir.children(ENV.fetch("SGC_CUDA_CACHE_DIR")).size }
    inputs = [7001, 7001, 7002].map { [part(caller_source), part(callee_source.sub("100", _1.to_s))] }
    outcomes = inputs.map { |parts| entries.call.then { [applied(CUModule.link(*parts)).first, entries.call - _1] } }

    expect(outcomes).to eq([[7003, 1], [7003, 0], [7004, 1]])
  end

  it "names what is undefined or defined twice, prints nothing, and leaves the context usable" do
    first, second = [caller_source, callee_source].map { part(_1) }

    expect do
      expect { CUModule.link(first) }.to raise_error(CUCompileError, /twice\(float\)/)
      expect { CUModule.link(first, second, second) }.to raise_error(CUCompileError, /offset|twice/)
    end.not_to output.to_stderr_from_any_process
    expect(applied(CUModule.link(first, second))).to eq([102, 104, 106])
  end

  %i[cubin ptx].each do |format|
    it "names a function, a variable or a kernel that two #{format} files define" do
      { "__device__ int f(int x) { return x; }" => "f(int)", "__constant__ int table[2];" => "table",
        "__managed__ int count;" => "count", "__global__ void k() {}" => "k()" }.each do |source, name|
        paths = %w[a b].map { saved("#{_1}.#{format}", part("#{source} __device__ int #{_1};").public_send(format)) }

        expect { CUModule.link(*paths) }
          .to raise_error(CUCompileError, include("'#{name}' is defined in both #{paths.join(" and ")}"))
      end
    end

    it "lets two #{format} files share inline, template and static definitions" do
      shared = <<~CUDA
        #include <cstdio>
        template <class T> __global__ void fill(T* x) { __shared__ T s; s = *x; __syncthreads(); *x = s; }
        template __global__ void fill<int>(int*);
        template <class T> __device__ __noinline__ T half(T x) { return x / 2; }
        inline __device__ __noinline__ int next() { static int count; return count++; }
        static __device__ int hidden;
        extern __shared__ int room[];
        __global__ void NAME(double* x) { *x = half(pow(*x, 1.5)) / next() + hidden++ + *room; printf("%f", *x); }
      CUDA
      paths = %w[a b].map { saved("#{_1}.#{format}", part(shared.sub("NAME", _1)).public_send(format)) }

      expect_to_link(*paths, *[caller_source, callee_source].map { part(_1) })
    end
  end

  it "refuses bad inputs, and names them" do
    good = part(callee_source)
    {
      [] => [ArgumentError, /at least one/], [1] => [TypeError, /Integer/],
      [good, compiled("")] => [ArgumentError, /program 2 .*relocatable: true/],
      ["#{folder}/absent.a"] => [CUFileNotFoundError, /absent\.a/],
      [saved("notes.txt", "hello")] => [CUInvalidImageError, /notes\.txt/],
      [saved("cut.cubin", good.cubin[0, 200])] => [CUInvalidImageError, /cut\.cubin/],
      [saved("bad.ptx", "#{good.ptx}nonsense")] => [CUCompileError, /bad\.ptx/]
    }.each { |inputs, error| expect { CUModule.link(*inputs) }.to raise_error(*error) }
    expect { CUModule.link(good, options: "-nonsense") }.to raise_error(ArgumentError, /-nonsense/)
    expect { compiled("", lto: true, compiler: :nvcc) }.to raise_error(ArgumentError, /lto: needs NVRTC/)
  end
end
