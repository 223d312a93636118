# frozen_string_literal: true

require_relative "compiling"

RSpec.describe "compiler: :nvcc" do
  include Compiling

  def with_nvcc(source, **options) = compiled(source, compiler: :nvcc, **options)

  it "is the only other choice" do
    [:clang, "nvcc", nil].each do |compiler|
      expect { compiled("", compiler:) }.to raise_error(ArgumentError, /compiler: must be :nvrtc or :nvcc/)
    end
  end

  it "says how to get nvcc where there is none" do
    code = 'CUProgram.compile("", arch: "sm_90", compiler: :nvcc)'

    expect(script(code, env: { "SGC_CUDA_NVCC" => "/no/nvcc" }).err)
      .to include("CULibraryNotFoundError", "SGC_CUDA_NVCC=/no/nvcc is no program")
  end

  describe "where it is installed" do
    before { require_nvcc }

    it "compiles what needs the host's library, and the instances that launches deduce" do
      program = with_nvcc(<<~CUDA, arch: "sm_90", instantiate: "clear<char>")
        #include <vector>
        struct Mesh { int size; std::vector<int> faces; };
        template <class T> __global__ void clear(T* p) { *p = T(); }
        namespace shapes { extern "C" __global__ void reset(Mesh* mesh, unsigned size) { mesh->size = size; } }
        int main() { clear<<<1, 1>>>((float*)nullptr); }
      CUDA

      expect(program.function_names).to contain_exactly("clear<char>", "clear<float>", "reset")
      expect(program.signature("reset")).to eq("reset(Mesh*, unsigned int)")
      expect([program.cubin[0, 4], program.ptx]).to match(["\x7FELF".b, satisfy { !_1.include?("sgc_") }])
    end

    it "keeps macros and folders as text, and caches until a header changes" do
      Dir.mktmpdir do |root|
        FileUtils.mkdir(folder = "#{root}/it's $HOME, `false`")
        options = { include_paths: folder, headers: { "sub/own.h" => "#define OWN 1" }, cache: true,
                    defines: { TEXT: '"$HOME, `false`"', _SETTING: '"$(false)"' } }
        source = "#include <value.h>\n#include \"sub/own.h\"\n" \
                 "__global__ void k(int* p) { *p = VALUE + OWN + sizeof(TEXT) + sizeof(_SETTING); }"
        outcomes = [1000, 1000, 2000].map do |value|
          File.write("#{folder}/value.h", "#define VALUE #{value}")
          with_nvcc(source, **options).then { [_1.cached?, _1.ptx[/, (\d{4});/, 1]] }
        end

        expect(outcomes).to eq([[false, "1025"], [true, "1025"], [false, "2025"]])
      end
    end

    it "gives errors with the caller's names and lines" do
      Dir.mktmpdir do |folder|
        File.write("#{folder}/bad.h", "\nint x = oops;\n")

        expect { with_nvcc("#include <bad.h>\n\nint y = worse;", name: "my.cu", include_paths: folder) }
          .to raise_error(CUCompileError) { expect(_1.log).to include("#{folder}/bad.h(2): error", "my.cu(3): error") }
      end
    end

    it "refuses bad options, architectures and header names" do
      { { options: ["--nonsense"] } => /refused an option/, { options: ["-Xptxas=$HOME"] } => /shell/,
        { arch: "sm_10" } => /unknown to .*nvcc/, { headers: { "../up.h" => "" } } => /cannot have `..`/ }
        .each { |options, error| expect { with_nvcc("", **options) }.to raise_error(ArgumentError, error) }
    end
  end
end
