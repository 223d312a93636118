# frozen_string_literal: true

RSpec.describe "CUStruct" do
  let(:particle) { CUStruct.define(:Particle, position: [:float, 3], mass: :float, id: :int64, alive: :bool) }
  let(:step) { CUStruct.define(:Step, data: :pointer, size: :int32, dt: :double) }
  let(:rows) { Array.new(3) { { position: [_1, 1.5, -2.0], mass: 0.5 * _1, id: -(2**40) - _1, alive: _1.odd? } } }
  let(:particles) { CUDeviceArray.from(particle, rows) }

  describe "a type" do
    it "has C's layout, and its declaration" do
      inner = CUStruct.define(:Inner, flag: :bool, pair: :float2)
      outer = CUStruct.define(:Outer, tag: :uint8, parts: [inner, 2], grid: [[:int16, 3], 2])

      expect([particle.size, particle.offset(:id), outer.size, outer.offset(:grid)]).to eq([32, 16, 56, 40])
      expect(outer.to_cuda).to eq(<<~CUDA)
        struct Inner {
          bool flag;
          float2 pair;
        };

        struct Outer {
          unsigned char tag;
          Inner parts[2];
          short grid[2][3];
        };
      CUDA
    end

    it "declares several types together, and what they share once" do
      point = CUStruct.define(:Point, x: :half)
      body = CUStruct.define(:Body, at: point)
      spring = CUStruct.define(:Spring, ends: [point, 2])

      expect(body.to_cuda(spring, point).lines(chomp: true).grep(/\A(#|struct)/))
        .to eq(["#include <cuda_fp16.h>", "struct Point {", "struct Body {", "struct Spring {"])
      expect { body.to_cuda(:float) }.to raise_error(TypeError, /a type from CUStruct.define/)
    end

    it "agrees with the compiler on random structs of every kind of field", :nvrtc do
      random = Random.new(RSpec.configuration.seed)
      vectors = %w[char uchar short ushort int uint long ulong longlong ulonglong float double].product([*1..4])
      kinds = %i[bool int8 uint16 int long float double complex64 complex128 float8_e5m2 pointer]
      kinds += vectors.map { _1.join.to_sym }
      types = Array.new(40) do |number|
        fields = (0..random.rand(5)).to_h { [:"field#{_1}", kinds.sample(random:)] }
        fields.transform_values! { random.rand(3).zero? ? [_1, random.rand(1..3)] : _1 }
        CUStruct.define("Random#{number}", **fields).tap { kinds << _1 if _1.size < 100 }
      end
      source = "#{types.first.to_cuda(*types)}__global__ void k() {}"

      expect(CUProgram.compile(source, arch: "sm_90", structs: types).function_names).to eq(["k"])
    end

    it "names what is wrong with a definition" do
      expect { CUStruct.define(:Empty) }.to raise_error(ArgumentError, /at least one field/)
      expect { CUStruct.define("a; b", x: :int) }.to raise_error(ArgumentError, /a name in C too/)
      expect { CUStruct.define(:A, "x\"": :int) }.to raise_error(ArgumentError, /a name in C too/)
      expect { CUStruct.define(:A, x: :real) }.to raise_error(ArgumentError, /field :x of A: unknown.* :real/)
      expect { CUStruct.define(:A, x: [:int, 0]) }.to raise_error(ArgumentError, /field :x of A: .*at least 1/)
      expect { CUStruct.define(:A, x: String) }.to raise_error(TypeError, /field :x of A: expected a type from/)
      expect { CUStruct.define(:A, x: [:int, 2**62]) }.to raise_error(RangeError, /a struct can take/)
      expect { particle.offset(:speed) }.to raise_error(ArgumentError, /no field :speed; its fields are position, mass/)
    end
  end

  describe "as an element type" do
    it "goes to the device and back, as Hashes or as values" do
      particles[2] = particle.new(**rows.first)

      expect(particles.to_a.map(&:to_h)).to eq([rows[0], rows[1], rows[0]])
      expect([particles[-2].mass, particles[3], particles.type, particles.nbytes]).to eq([0.5, nil, particle, 96])
    end

    it "takes packed bytes, and zeros its padding" do
      packed = rows.map { [*_1[:position], _1[:mass], _1[:id], _1[:alive] ? 1 : 0].pack("f4qCx7") }.join

      expect(particles.to_binary).to eq(packed)
      expect(CUDeviceArray.from(particle, StringIO.new(packed))).to eq(particles)
    end

    it "has views, fills, copies and host buffers" do
      array = CUDeviceArray.zeros(particle, 11)
      array[2..8].fill(rows[1])
      buffer = array.dup.read(into: Buffer.new(particle, 11, pinned: true))
      buffer[0] = rows[2]

      expect(buffer.map(&:mass)).to eq([1, 0, *[0.5] * 7, 0, 0])
    end

    it "is filled with any value in a graph" do
      array = CUDeviceArray.zeros(particle, 5)
      graph = CUGraph.capture { array.fill(rows[1]) }

      expect { graph.launch }.to change(array, :to_a).to([particles[1]] * 5)
    end

    it "refuses a pointer to memory that a kernel cannot reach" do
      expect { CUDeviceArray.from(step, [{ data: Buffer.new(:int, 4), size: 1, dt: 0 }]) }
        .to raise_error(TypeError, /field data: .*a pinned Buffer/)
    end

    it "fills and copies a tensor's view" do
      tensor = CUTensor.zeros(particle, [2, 3])
      tensor[0] = particles
      tensor[1, 1..] = rows[1]

      expect(tensor.transpose.to_a.map { _1.map(&:mass) }).to eq([[0, 0], [0.5, 0.5], [1, 0.5]])
    end

    it "names a missing, unknown or unfit field, and changes nothing" do
      row = rows.first

      expect { particles.write([rows[2], row.except(:id)]) }
        .to raise_error(ArgumentError, "element 1: the field :id of Particle is missing")
      expect { particles[0] = row.except(:id).merge(ID: 1) }.to raise_error(ArgumentError, /Particle has no field :ID/)
      expect { particles[0] = row.merge(position: [1, 2]) }
        .to raise_error(ArgumentError, /field position: .*of 3, not of 2/)
      expect { particles[0] = row.merge(id: 2**63) }.to raise_error(RangeError, /field id: /)
      expect { particles[0] = step.new }.to raise_error(TypeError, /a Particle or a Hash/)
      expect(particles.map(&:to_h)).to eq(rows)
    end

    it "is refused by what needs plain numbers" do
      expect { CUDeviceArray.ascending(particle, 2) }.to raise_error(TypeError, /not Particle/)
      expect { CUDeviceArray.from(step, particles) }.to raise_error(TypeError, /elements of Step, not of Particle/)
      expect { particles.gpu }.to raise_error(TypeError, /use CUEnumerator.range/)
      expect { CUDeviceArray.view(particles.offset(4), particle, 1) }.to raise_error(CUInvalidValueError, /not aligned/)
    end

    it "lasts through a compaction" do
      particles
      GC.compact

      expect(CUDeviceArray.from(particle, rows).to_a).to eq(particles.to_a)
    end
  end

  describe "as a kernel's parameter", :nvrtc do
    let(:source) do
      <<~CUDA
        #{particle.to_cuda}
        struct Step { Particle* data; int size; double dt; };
        __global__ void advance(const Step step) {
          if (threadIdx.x < step.size) step.data[threadIdx.x].position[0] += step.dt * step.data[threadIdx.x].mass;
        }
      CUDA
    end
    let(:advance) { CUModule.compile(source, structs: [step, particle]).function("advance") }

    it "takes a Hash once its type is known, and a value in any case" do
      unknown = CUModule.compile(source).function("advance")
      advance.call({ data: particles, size: 3, dt: 2 }, threads: 3)
      advance.bind(threads: 3).call({ data: particles[1..], size: 1, dt: 20 })
      unknown.call(step.new(data: particles, size: 3, dt: 200), threads: 3)

      expect(particles.map { _1.position.first }).to eq([0, 112, 204])
      expect { unknown.call({ size: 0 }, threads: 1) }.to raise_error(TypeError, /a Hash, which serves only.*structs:/)
      expect { unknown.call(particles[0], threads: 1) }.to raise_error(ArgumentError, /struct of 24 bytes, not of 32/)
    end

    it "checks the memory inside it, and names the argument" do
      expect { advance.call({ data: Buffer.new(particle, 1), size: 0, dt: 0 }, threads: 1) }.to raise_error(/pinned/)
      expect { advance.call({ data: particles.tap(&:free), size: 0, dt: 0 }, threads: 1) }
        .to raise_error(CUInvalidValueError, /argument 1 of advance\(Step\): field data: .*freed/)
    end

    it "orders a read after the kernel, though on another stream" do
      stream = CUStream.create(:NON_BLOCKING)
      advance.call({ data: particles, size: 0, dt: 0 }, threads: 1)
      reader = busy(stream) do
        advance.call({ data: particles, size: 3, dt: 2 }, threads: 3, stream:)
        Thread.new { particles[2].position.first }.tap { _1.join(0.02) }
      end

      expect(reader.value).to eq(4)
    end

    it "is held to the source's floats and integers" do
      mixed = "struct Mixed { float a; long long b[2]; };\n__global__ void k(Mixed) {}"
      compile = ->(a, b) { CUModule.compile(mixed, structs: CUStruct.define(:Mixed, a:, b: [b, 2])).function_names }

      expect(compile.call(:float, :uint64)).to eq(["k"])
      expect { compile.call(:int, :long) }.to raise_error(CUCompileError, /Mixed has integers in its field a/)
      expect { compile.call(:float, :double) }.to raise_error(CUCompileError, /Mixed has floats in its field b/)
    end

    it "declares a field of 16-bit floats with its header" do
      small = CUStruct.define(:Small, a: :half, b: [:bfloat16, 2])

      expect(CUModule.compile("#{small.to_cuda}__global__ void k(Small) {}", structs: small).function_names)
        .to eq(["k"])
    end

    it "is held to the source's layout, also in a file with host code" do
      shifted = CUStruct.define(:Step, data: :pointer, size: :int64, dt: :double)
      longer = CUStruct.define(:Step, data: :pointer, size: :int32)
      whole = "#include <iostream>\n#{source}\nint main() { std::cout << 1; }"

      expect { CUModule.compile(source, structs: shifted) }
        .to raise_error(CUCompileError, /field size in 8 bytes at offset 8/)
      expect { CUModule.compile(whole, structs: longer) }.to raise_error(CUCompileError, /Step has 16 bytes/)
      expect { CUModule.compile(source, structs: [:float]) }.to raise_error(TypeError, /a type from CUStruct.define/)
    end
  end
end
