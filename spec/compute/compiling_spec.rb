# frozen_string_literal: true

require "pathname"

RSpec.describe "Compiling", :nvrtc do
  let(:folder) { Dir.mktmpdir("a folder, with spaces") }

  after { FileUtils.rm_rf(folder) }

  def compile(source, **options) = CUProgram.compile(source, arch: "sm_90", **options)

  def save(name, text) = File.join(folder, name).tap { |path| File.binwrite(path, text) }

  def storing(value) = "__global__ void put(int* out) { *out = #{value}; }\n"

  describe "CUProgram" do
    it "gives PTX, a cubin, warnings, names and signatures, with no context", :no_context do
      program = compile("__global__ void scale(float* x, int n) { int unused; }")

      expect(program.ptx).to include(".target sm_90", ".entry")
      expect(program.cubin).to start_with("\x7fELF".b)
      expect(program.log).to include("unused")
      expect([program.function_names, program.signature("scale")]).to eq([["scale"], "scale(float*, int)"])
      expect(CUContext.stack).to be_empty
    end

    it "needs no driver", :simulated do
      expect(output_of('p CUProgram.compile("__global__ void k() {}", arch: "sm_80").function_names',
                       env: { "SGC_CUDA_DRIVER" => File::NULL })).to eq(%(["k"]\n))
    end

    it "gives PTX alone for a virtual architecture, which loads too" do
      program = compile(storing(1), arch: "compute_75")

      expect([program.cubin, program.load.function("put").ptx_version]).to eq([nil, 750])
    end

    it "refuses an architecture that is none" do
      ["90", "sm_90 -G", ""].each { |arch| expect { compile("", arch:) }.to raise_error(ArgumentError, /sm_90/) }
      expect { compile("", arch: "sm_11") }.to raise_error(/sm_11/)
    end

    it "refuses bad options" do
      expect { compile("", define: {}) }.to raise_error(ArgumentError, /define/)
      [{ defines: ["A"] }, { defines: { A: [] } }, { headers: { "a.h" => 1 } }, { options: [1] }].each do |options|
        expect { compile("", **options) }.to raise_error(TypeError)
      end
      expect { compile(nil) }.to raise_error(TypeError, /source/)
    end
  end

  describe "names" do
    let(:compiled) { CUModule.compile(<<~CUDA, instantiate: ["scale<float>", "tools::tile<int, 4>"]) }
      extern "C" __global__ void plain(const double* x, unsigned n) {}
      __global__ void store(int* out) {}
      __global__ void store(float* out) {}
      template <class T> __global__ void scale(T* values, T factor) {}
      __constant__ short table[3] = {1, 2, 3};
      namespace tools {
        __device__ int total = 7;
        __global__ void add(int* out) { total += table[2]; *out = total; }
        template <class T, int N> __global__ void tile(T* out) {}
      }
    CUDA

    it "finds kernels as the source names them" do
      expect(["plain", :plain, "tools::add", "scale<float>", "tools::tile<int,4>", "store(float*)"]
        .map { |name| compiled.function(name).signature })
        .to eq(["plain(const double*, unsigned int)", "plain(const double*, unsigned int)", "tools::add(int*)",
                "scale<float>(float*, float)", "tools::tile<int, 4>(int*)", "store(float*)"])
    end

    it "lists the candidates for an ambiguous name, and what there is for an unknown one" do
      expect { compiled.function("store") }
        .to raise_error(CUReferenceNotFoundError, include("store(int*)", "store(float*)"))
      expect { compiled.function("scale<double>") }.to raise_error(CUReferenceNotFoundError, /scale<float>/)
    end

    it "gives variables as arrays" do
      table = compiled.global_array("table", :int16)

      expect([table.size, table.write([4, 5, 6]).to_a]).to eq([3, [4, 5, 6]])
      expect(compiled.global_array("tools::total", :int).size).to eq(1)
      expect { compiled.global_array("table", :int) }.to raise_error(ArgumentError, /6 bytes/)
      expect { compiled.global_array("absent", :int) }.to raise_error(CUReferenceNotFoundError, /absent/)
    end

    it "shares those variables with its kernels" do
      compiled.global_array("table", :int16)[2] = 30
      compiled.function("tools::add").call(CUDeviceArray.new(:int, 1), grid: 1, block: 1)

      expect(compiled.global_array("tools::total", :int).to_a).to eq([37])
    end

    it "reports a template that cannot be instantiated" do
      expect { compile(storing(1), instantiate: ["absent<int>"]) }.to raise_error(CUCompileError, /absent/)
    end
  end

  describe "options" do
    it "defines macros" do
      source = "#if defined(FLAG) && ON\n__global__ void NAME(TYPE* out) { *out = COUNT; }\n#endif"
      program = compile(source, defines: { FLAG: nil, ON: true, "NAME" => :put, TYPE: "unsigned short", COUNT: 4321 })

      expect(program.signature("put")).to eq("put(unsigned short*)")
      expect(program.ptx).to include("4321")
    end

    it "defines macros whose names NVRTC's own header uses" do
      program = compile("__global__ void put(T* out) { *out = width + size; }",
                        defines: { T: "short", width: 4000, size: 321 })

      expect([program.signature("put"), program.ptx]).to match(["put(short*)", include("4321")])
    end

    it "finds headers by text and by path" do
      save("disk.h", "#define DISK 4000")
      source = %(#include "lib/text.h"\n#include <disk.h>\n#{storing("DISK + TEXT")})

      expect(compile(source, headers: { "lib/text.h" => "#define TEXT 321" }, include_paths: [Pathname(folder)]).ptx)
        .to include("4321")
    end

    it "passes raw flags, and reports a bad one" do
      source = "__global__ void wave(float* x) { *x = sinf(*x); }"

      expect(compile(source, options: ["--use_fast_math"]).ptx).to include("sin.approx")
      expect { compile(source, options: ["--no-such-flag"]) }.to raise_error(ArgumentError, /no-such-flag/)
    end

    it "keeps a define's value, a file's name and a folder's name as text" do
      source = "#ifdef EXTRA\n#error a second flag\n#endif\n#{storing(1)}"
      [{ defines: { A: "1 -DEXTRA" } }, { defines: { A: '1" -DEXTRA "' } }, { defines: { A: "1,EXTRA" } },
       { name: "-DEXTRA" }, { name: "a.cu -DEXTRA" }, { include_paths: ["#{folder} -DEXTRA"] }].each do |options|
        expect(compile(source, **options).function_names).to eq(["put"])
      end
    end

    it "refuses a define that is more than one name and one line" do
      [{ "A -DEXTRA" => 1 }, { "" => 1 }, { A: "1\n#define EXTRA" }, { A: "1\0" }].each do |defines|
        expect { compile(storing(1), defines:) }.to raise_error(ArgumentError, /define/)
      end
    end
  end

  describe "errors" do
    it "carry the log, with the user's file name and line" do
      expect { compile("\n\n#{storing("missing")}", name: "mine.cu", defines: { A: 1 }) }
        .to raise_error(CUCompileError, /missing/) { |error| expect(error.log).to include("mine.cu(3)", "missing") }
    end

    it "name a compiled file, and a header" do
      save("broken.h", "\nnonsense here;")
      path = save("main.cu", %(#include "broken.h"\n#{storing("missing")}))

      expect { CUModule.compile_file(path) }
        .to raise_error(CUCompileError) { |error| expect(error.log).to include("broken.h(2)", "#{path}(2)") }
    end

    it "name a header or a file that is missing" do
      expect { compile("#include <absent.h>") }.to raise_error(CUCompileError, /absent\.h/)
      expect { CUModule.compile_file("#{folder}/absent.cu") }.to raise_error(CUFileNotFoundError, /absent\.cu/)
      expect { CUModule.compile_file(folder) }.to raise_error(CUStandardError, include(folder))
    end

    it "refuse source over 64 MiB" do
      path = save("huge.cu", "").tap { |huge| File.truncate(huge, (64 << 20) + 1) }

      expect { compile(" " * ((64 << 20) + 1)) }.to raise_error(ArgumentError, /64(\.0)? MiB/)
      expect { CUModule.compile_file(path) }.to raise_error(ArgumentError, /64(\.0)? MiB/)
      expect { compile(%(#include "#{path}")) }.to raise_error(ArgumentError, /huge\.cu .* 64 MiB/)
    end

    it "do not cut source short at a NUL byte" do
      expect { compile("#{storing(1)}\0 nonsense") }.to raise_error(/NUL/)
    end

    it "list what was tried, and how to install it, when there is no NVRTC", :simulated do
      expect(output_of(<<~RUBY, env: { "SGC_CUDA_NVRTC" => folder })).to include("libnvrtc", folder, "install", "nil")
        begin
          CUProgram.compile("", arch: "sm_90")
        rescue CULibraryNotFoundError => e
          puts e.message, SGC::CU.libraries[:nvrtc].inspect
        end
      RUBY
    end
  end

  describe "for an architecture that CUDA 13 dropped", :simulated do
    let(:nvrtc) { SGC::CU.libraries[:nvrtc] }

    before { skip "NVRTC 13 is not the one installed" unless nvrtc[:version].start_with?("13.") }

    it "turns to NVRTC 12, even after NVRTC 13 has compiled" do
      older = save("libnvrtc.so.12", "no library, so that the error shows which file was chosen")
      env = { "SGC_CUDA_NVRTC" => folder }
      Dir["#{File.dirname(nvrtc[:path])}/libnvrtc*.so.13*"].each { |file| FileUtils.ln_s(file, folder) }

      expect(output_of(<<~RUBY, env:).lines).to include("true\n", include(older))
        p CUProgram.compile("", arch: "sm_75", cache: false).ptx.include?("release 13")
        CUProgram.compile("", arch: "sm_61") rescue puts $!.message
      RUBY
    end

    it "says what to install when there is no NVRTC 12" do
      expect(output_of(%(CUProgram.compile("", arch: "sm_70") rescue puts $!.message),
                       env: { "SGC_CUDA_NVRTC" => nvrtc[:path] })).to include("sm_70", "nvidia-cuda-nvrtc-cu12")
    end
  end

  describe "source as people save it" do
    it "may have CRLF, a byte-order mark and comments in any encoding" do
      text = "\xEF\xBB\xBF// caf\xE9 \x93\xFA\x96\x7B\r\n#define VALUE \\\r\n 4321\r\n".b

      expect(compile(text + storing("VALUE")).ptx).to include("4321")
      expect(compile(%(#include "#{save("saved.h", text)}"\n#{storing("VALUE")})).ptx).to include("4321")
    end

    it "may be a UTF-16 String" do
      expect(compile("// é\n#{storing(1)}".encode("UTF-16LE")).function_names).to eq(["put"])
    end

    it "may be in a path with spaces, beside its headers" do
      save("my header.h", "typedef double real;")
      path = save("my kernel é.cu", %(#include "my header.h"\n__global__ void k(real x) {}))

      expect(CUModule.compile_file(Pathname(path)).function("k").signature).to eq("k(double)")
    end
  end

  it "compiles for the current device" do
    expect(CUModule.compile(storing(1)).function("put").ptx_version).to eq(device.arch_version)
  end

  it "needs a context to load into", :no_context do
    expect { CUModule.compile(storing(1)) }.to raise_error(CUInvalidContextError, /select/)
  end

  # It takes seconds and needs no GPU, so the simulated run alone pays for it.
  it "finds CUB", :simulated do
    expect(compile(<<~CUDA).function_names).to include("total")
      #include <cub/warp/warp_reduce.cuh>
      __global__ void total(int* values) {
        __shared__ cub::WarpReduce<int>::TempStorage storage;
        *values = cub::WarpReduce<int>(storage).Sum(values[threadIdx.x]);
      }
    CUDA
  end
end
