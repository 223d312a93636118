# frozen_string_literal: true

require_relative "compiling"

RSpec.describe "A whole program", :nvrtc do
  include Compiling

  # Each file's kernels, and what the first makes of [1, 2, 3, 4] with that many threads.
  programs = {
    "tutorial" => [%w[degrees], 64, [57, 115, 172, 229]],
    "templates" => [["fold<float, 4, Largest>", "fold<double, 1, Largest>", "step<true>"], 1, [40, 2, 3, 4]],
    "classes" => [%w[measure], 1, [6, 11, 18, 27]],
    "macros" => [%w[shifted capped singles cleared], 1, [11, 12, 13, 14]],
    "namespaces" => [["physics::drop(float*, int)", "physics::drop(int*)", "physics::rest"], 4, [81, 161, 241, 321]],
    "headers" => [%w[reverse zero], 1, [4, 3, 2, 1]],
    "blocks" => [%w[running_sum], 32, [1, 3, 6, 10]]
  }

  programs.each do |name, (kernels, block, result)|
    %i[nvrtc nvcc].each do |compiler|
      it "gives the kernels of #{name}.cu through #{compiler}" do
        require_nvcc if compiler == :nvcc
        loaded = CUModule.compile_file(fixture("programs/#{name}.cu"), compiler:)
        x = CUDeviceArray.from(:float, [1, 2, 3, 4])
        loaded.function(kernels.first).call(x, 4, grid: 1, block:)

        # CUB and Thrust bring kernels of their own, for the host's use.
        expect(loaded.function_names.grep_v(/\Acub::/)).to match_array(kernels)
        expect(x.to_a).to eq(result)
      end
    end
  end

  it "follows the caller's macros into conditions and launches" do
    path = fixture("programs/macros.cu")

    expect(CUModule.compile_file(path, defines: { WITH_DOUBLES: 1, WITH_ARGUMENTS: 1 }).function_names)
      .to contain_exactly("shifted", "capped", "doubles", "cleared")
    expect(compiled(<<~CUDA, defines: { BIG: nil }, instantiate: "k<Own>").function_names).to eq(%w[k<Own> k<double>])
      struct Own { int x; };
      template <class T> __global__ void k(T*) {}
      template <class T> void launch() { k<T><<<1, 1>>>(nullptr); }
      int main() {
      #ifdef BIG
        k<double><<<1, 1>>>(nullptr);
      #else
        k<float><<<1, 1>>>(nullptr);
      #endif
      }
    CUDA
  end

  it "lays a struct out by the attributes after its closing brace" do
    above = <<~CUDA
      #define PACKED __attribute__((packed))
      typedef struct { char tag; int value; } __attribute__((packed)) Record;
      struct Point { float x, y, z; } __attribute__((aligned(16)));
      struct Outer { struct Inner { char tag; short value; } PACKED inner; char last; };
    CUDA
    sizes = "*p = sizeof(Record) * 10000 + sizeof(Point) * 100 + sizeof(Outer);"

    expect([above, "#{above}int main() {}"].map { stored(sizes, _1) }).to eq([51_604] * 2)
  end

  it "leaves out host declarations that share a line" do
    above = <<~CUDA
      #include <string>
      using std::max; using std::abs;
      int at = rand(); std::string name = "a";
      int main() {}
    CUDA

    expect(stored("int at = 0, name = -2; p[at] = max(1, 2) + abs(name * 1.0);", above)).to eq(4)
    expect(stored("*p = max(1, 2) + abs(-2.0);", above.lines[1])).to eq(4)
  end

  it "puts no host variable on the device, and says which functions it left out" do
    loaded = CUModule.compile_file(fixture("programs/tutorial.cu"), name: "t.cu")

    expect { loaded.global("x") }.to raise_error(CUReferenceNotFoundError)
    expect(loaded.log).to eq("t.cu: note: host code is left out: fail, main\n")
  end

  it "is cached, until one of its headers changes" do
    Dir.mktmpdir do |folder|
      source = "#include <iostream>\n#include \"value.h\"\n__global__ void k(int* p) { *p = value(); }"
      outcomes = [111, 111, 222].map do |value|
        File.write("#{folder}/value.h", "int value() { return #{value}; }\nvoid show() { std::cout << 1; }")
        compiled(source, include_paths: folder, cache: true).then { [_1.cached?, _1.ptx.include?(value.to_s)] }
      end

      expect(outcomes).to eq([[false, true], [true, true], [false, true]])
    end
  end

  it "leaves a library's headers as they are" do
    Dir.mktmpdir do |folder|
      File.write("#{folder}/library.h", <<~CUDA)
        #include <iostream>
        #define PASTE(a, b) a##b
        struct PASTE(Ti, le) { int size = 42; };
      CUDA

      expect(stored("*p = Tile().size;", "#include <library.h>\nint main() {}\n", include_paths: folder)).to eq(42)
    end
  end

  it "survives an error in a header that is read both edited and from its file" do
    Dir.mktmpdir do |folder|
      host = Array.new(330) { |index| "void f#{index}() {} //#{"x" * 200}\n" }.join
      File.write("#{folder}/twice.h", "#{host}template <class T> __device__ void use(T t) { t.oops(); }\n")
      File.write("#{folder}/main.cu", <<~CUDA)
        #include <stdio.h>
        #include "twice.h"
        #define COMPUTED "twice.h"
        namespace again {
        #include COMPUTED
        }
        __global__ void k() { again::use(1); }
      CUDA

      expect(script("CUDevice.get(0).select; CUModule.compile_file(#{"#{folder}/main.cu".dump})").err)
        .to include("CUCompileError", "twice.h(331)")
    end
  end

  describe "and the standard names" do
    it "takes each usual header above a kernel" do
      headers = %w[stdint.h stdio.h stdlib.h stddef.h string.h math.h float.h limits.h assert.h cfloat climits cmath
                   cstdint cstdio cassert type_traits limits algorithm cuda.h cuda_runtime.h device_launch_parameters.h]
      above = headers.map { "#include <#{_1}>\n" }.join

      expect(stored("*p = FLT_MAX > INT_MAX && sizeof(uint16_t) == 2;", above)).to eq(1)
    end

    it "has C's values for them, with no header" do
      values = {
        "sizeof(uint32_t)" => 4, "sizeof(intptr_t)" => 8, "(int8_t)200" => -56, "(uint)-1" => (2**32) - 1,
        "INFINITY" => Float::INFINITY, "isnan(NAN)" => 1, "M_PI" => Math::PI, "M_E" => Math::E, "M_LN2" => Math.log(2),
        "M_SQRT2" => Math.sqrt(2), "FLT_MAX" => (2 - (2.0**-23)) * (2.0**127), "FLT_MIN" => 2.0**-126,
        "FLT_EPSILON" => 2.0**-23, "DBL_MAX" => Float::MAX, "DBL_MIN" => Float::MIN, "DBL_EPSILON" => Float::EPSILON,
        "INT_MIN" => -(2**31), "INT64_MIN" => -(2**63), "UINT64_C(1) << 40" => 2**40, "offsetof(dim3, z)" => 8,
        "std::min(3, 4)" => 3, "std::max(3.0, 4.0)" => 4, "std::sqrt(16)" => 4, "sizeof(std::size_t)" => 8,
        "sqrt(2)" => Math.sqrt(2), "fmax(0.5f, 0.1)" => 0.5, "sizeof(sqrt(2.0f))" => 4, "sizeof(pow(2.0f, 2.0f))" => 4
      }
      body = values.keys.each_with_index.map { |text, index| "p[#{index}] = #{text};" }.join("\n")
      results = CUDeviceArray.zeros(:double, values.size)
      CUModule.compile("__global__ void k(double* p) { #{body} }").function("k").call(results, threads: 1, block: 1)

      expect(values.keys.zip(results.to_a).to_h).to eq(values)
    end

    it "has them where nothing brings in NVIDIA's std, and in constants" do
      ["", "#include <math.h>\n"].each do |above|
        body = "*p = (big > 1e300) + (HUGE_VAL == -least) + (HUGE_VALF > 0) + (isnan(NAN) && !signbit(NAN));"
        constants = "#{above}__constant__ float big = INFINITY; constexpr float least = -INFINITY;"

        expect(stored(body, constants)).to eq(4)
      end
      expect(stored('*p = sizeof("%" PRIu64) + sizeof(u_int32_t);', "#include <cinttypes>\n")).to eq(9)
    end

    it "leaves alone a program's own meanings for them, also beside host code" do
      own = "typedef unsigned short uint32_t;\nconst int M_PI = 3;\n#define INFINITY 100\n"
      body = "*p = sizeof(uint32_t) + M_PI + INFINITY;"

      expect([own, "#{own}#include <iostream>\n"].map { stored(body, _1) }).to eq([105, 105])
    end

    it "prefers a program's own header of a standard name" do
      above = "#include <stdint.h>\n#include <iostream>\n"

      expect(stored("*p = sizeof(uint32_t);", above, headers: { "stdint.h" => "typedef char uint32_t;" })).to eq(1)
    end
  end

  describe "with unmarked code" do
    it "compiles what a kernel uses for the device" do
      above = "struct A { int x; A() { x = 40; } };\nint two() { return 2; }\nconst int table[] = {0, 100};\n"

      expect(stored("A a; *p = a.x + two() + table[*p + 1];", above)).to eq(142)
    end

    it "keeps what only a pasted name or a library's template reaches" do
      above = <<~CUDA
        #include <cuda/std/type_traits>
        #define SIZE_OF(kind) size_of_##kind()
        int size_of_tile() { return 30; }
        struct Fixed {};
        template <> struct cuda::std::common_type<Fixed, int> { using type = char[12]; };
        int main() { std::puts("host"); }
      CUDA

      expect(stored("*p = SIZE_OF(tile) + sizeof(cuda::std::common_type_t<Fixed, int>);", above)).to eq(42)
    end

    it "reports an error there, and never takes another overload or constructor in its place" do
      ["struct A { int x;\nA() { x = oops; } };\n__global__ void k(int* p) { A a; *p = a.x; }",
       "int f(double) { return 1; }\nint f(int) { return oops; }\n__global__ void k(int* p) { *p = f(1); }",
       "struct A {\nint x = oops; };\n__global__ void k(A* a) { a->x = 1; }"].product(%w[sm_90
                                                                                         compute_90]) do |source, arch|
        expect { compiled(source, arch:) }.to raise_error(CUCompileError, /^kernel.cu\(2\): error: .*"oops"/)
      end
    end

    it "takes a member with host code that no kernel calls, in a debug build too" do
      source = "#include <iostream>\nstruct A { int x;\n~A() { std::cout << x; } };\n" \
               "__global__ void k(A* a) { a->x = 1; }"

      expect([[], ["-G"]].map { compiled(source, options: _1).function_names }).to all(eq(["k"]))
    end
  end

  describe "that is wrong" do
    let(:host) { "#include <iostream>\nint main() {\n  std::cout << R\"(two\nlines)\";\n}\n" }

    it "has its error at the true line, and none about its host code" do
      expect { compiled("#{host}__global__ void k(uint32_t* p) {\n  *p = oops;\n}") }
        .to raise_error(CUCompileError) { expect(_1.log.scan(/^.*error:.*/)).to match([/\Akernel.cu\(7\).*"oops"/]) }
    end

    it "keeps a failed assertion, a misspelt kernel and text that never ends" do
      { "static_assert(sizeof(int) == 2);" => /static assertion/, "__globl__ void other() {}" => /__globl__/,
        "void f() {" => /expected a "}"/ }.each do |text, error|
        expect { compiled("#{host}__global__ void k() {}\n#{text}") }.to raise_error(CUCompileError, error)
      end
    end

    it "warns of a missing header beside host code, and refuses one in a file of kernels" do
      source = "#include \"helper_cuda.h\"\n__global__ void k() {}\n"

      expect(compiled(source + host).log).to match(/^kernel.cu\(1\): warning.*helper_cuda.h" was not found/)
      expect { compiled(source) }.to raise_error(CUCompileError, /cannot open source file "helper_cuda.h"/)
    end

    it "says when only nvcc could compile it, and not otherwise" do
      source = "#include <vector>\nstruct Mesh { int size;\nstd::vector<int> faces; };\n" \
               "__global__ void k(Mesh* mesh) { mesh->size = 0; }"

      expect { compiled(source) }.to raise_error(CUCompileError, /kernel.cu\(3\).*compiler: :nvcc/m)
      expect { compiled("#{host}__global__ void k() { oops(); }") }
        .to raise_error(CUCompileError) { expect(_1.message).not_to include("nvcc") }
    end
  end
end
