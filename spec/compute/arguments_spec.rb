# frozen_string_literal: true

RSpec.describe "A launch's arguments" do
  let(:out) { CUDeviceArray.zeros(:uint8, 64) }

  # The first bytes that a kernel gets. Each of these kernels copies them to its last parameter.
  def received(function, *arguments, nbytes:)
    function.call(*arguments, out, grid: 1, block: 1)
    out[0, nbytes].to_binary
  end

  def expect_bytes(function, value, bytes) = expect(received(function, value, nbytes: bytes.bytesize)).to eq(bytes.b)

  def expect_address(function, value, address) = expect_bytes(function, value, [address].pack("Q"))

  def expect_refusal(function, value, error, message = //)
    expect { function.call(value, out, grid: 1, block: 1) }
      .to raise_error(error, include("argument 1", function.signature).and(match(message)))
  end

  numbers = {
    "signed char" => :int8, "unsigned char" => :uint8, "short" => :int16, "unsigned short" => :uint16, "int" => :int32,
    "unsigned" => :uint32, "long" => :int64, "size_t" => :uint64, "long long" => :int64,
    "unsigned long long" => :uint64, "__half" => :half, "__nv_bfloat16" => :bfloat16, "float" => :float,
    "double" => :double
  }
  types = numbers.keys + numbers.keys.map { |name| "#{name}*" } +
          ["bool", "Colour", "Small", "Body", "double2", "int3", "uchar4", "real", "const float* __restrict__", "void*",
           "const char*", "Body*", "float4*", "__half2*", "float**"]
  definitions = types.each_with_index.flat_map do |type, index|
    ["__global__ void mangled#{index}", %(extern "C" __global__ void plain#{index})].map do |start|
      "#{start}(#{type} value, void* out) { memcpy(out, (const void*)&value, sizeof value); }"
    end
  end
  source = <<~CUDA
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    enum Colour { RED, GREEN, BLUE };
    enum class Small : unsigned char { ONE = 1 };
    struct Body { double mass; int id; int flags; };
    typedef double real;
    #{definitions.join("\n")}
    struct Several { char a; double b; short c; float4 d; bool e; };
    __global__ void several(char a, double b, short c, float4 d, bool e, Several* out) {
      out->a = a, out->b = b, out->c = c, out->d = d, out->e = e;
    }
  CUDA
  compiled = nil
  # One module serves every example.
  define_method(:echoes) { compiled ||= CUModule.compile(source) }

  { "a C++ kernel" => "mangled", 'an extern "C" kernel' => "plain" }.each do |origin, prefix|
    context "with #{origin}", :nvrtc do
      define_method(:taking) { |type| echoes.function("#{prefix}#{types.index(type)}") }

      numbers.each do |name, type|
        if (range = ElementTypes::INTEGERS[type])
          it "gives #{name} its whole range, and nothing else" do
            [range.begin, range.end, 5].each do |value|
              expect_bytes(taking(name), value, ElementTypes.pack(type, [value]))
            end
            [range.begin - 1, range.end + 1].each do |value|
              expect_refusal(taking(name), value, RangeError, /#{value}/)
            end
            [1.0, 1r, true, nil, "1", :one, out].each { |value| expect_refusal(taking(name), value, TypeError) }
          end
        else
          it "rounds any real number to #{name}" do
            [1.5, -3, 3r / 8, 0.1, 1r / 3].each do |value|
              expect_bytes(taking(name), value, ElementTypes.pack(type, [ElementTypes.round(type, value)]))
            end
            [Complex(1, 2), true, nil, "1.0", out].each { |value| expect_refusal(taking(name), value, TypeError) }
            expect_refusal(taking(name), 10**400, RangeError)
          end
        end

        next if name.end_with?("char")

        it "gives #{name}* an array of #{type}, and no other" do
          array = CUDeviceArray.new(type, 4)
          expect_address(taking("#{name}*"), array, array.address)
          (ElementTypes::ALL - [type]).each do |other|
            expect_refusal(taking("#{name}*"), CUDeviceArray.new(other, 4), TypeError, /#{type}.*#{other}/)
          end
        end
      end

      it "gives bool only true or false" do
        expect_bytes(taking("bool"), true, "\1")
        expect_bytes(taking("bool"), false, "\0")
        [0, 1, nil, "true"].each { |value| expect_refusal(taking("bool"), value, TypeError, /true or false/) }
      end

      it "gives an enum an Integer of its size" do
        expect_bytes(taking("Colour"), 2, [2].pack("l"))
        expect_bytes(taking("Small"), 255, "\xff")
        expect_refusal(taking("Small"), 256, RangeError)
        [1.0, :RED, nil, true].each { |value| expect_refusal(taking("Small"), value, TypeError) }
      end

      it "sees through a typedef" do
        expect_bytes(taking("real"), 2, [2.0].pack("d"))
      end

      it "gives a struct a String of exactly its size" do
        body = [2.5, 7, -1].pack("dll")
        expect_bytes(taking("Body"), body, body)
        expect_refusal(taking("Body"), body.chop, ArgumentError, /16 bytes.*15/)
        expect_refusal(taking("Body"), "#{body}x", ArgumentError, /16 bytes.*17/)
        [[2.5, 7, -1], 0, nil, out].each { |value| expect_refusal(taking("Body"), value, TypeError) }
      end

      it "gives a vector an Array or a String" do
        expect_bytes(taking("double2"), [1, 2.5], [1, 2.5].pack("d2"))
        expect_bytes(taking("double2"), [3, 4].pack("d2"), [3, 4].pack("d2"))
        expect_bytes(taking("int3"), [-1, 2, 3], [-1, 2, 3].pack("l3"))
        expect_bytes(taking("uchar4"), [255, 0, 1, 2], [255, 0, 1, 2].pack("C4"))
        expect_refusal(taking("int3"), [1, 2], ArgumentError, /3 .*2/)
        expect_refusal(taking("uchar4"), [256, 0, 0, 0], RangeError)
        [[1, 2, 3.5], [1, 2, nil], 1].each { |value| expect_refusal(taking("int3"), value, TypeError) }
      end

      it "gives a pointer a view, a CUDevicePtr, a pinned buffer or nil" do
        function = taking("const float* __restrict__")
        array = CUDeviceArray.new(:float, 8)
        pointer = CUDevice.malloc(32)

        expect_address(function, array[3..], array.address + 12)
        expect_address(function, pointer.offset(8), pointer.address + 8)
        expect_address(function, nil, 0)
        expect(received(function, Buffer.new(:float, 4, pinned: true), nbytes: 8).unpack1("Q")).to be_positive
        expect_refusal(function, Buffer.new(:int, 4, pinned: true), TypeError, /float.*int/)
      end

      it "gives a pointer no other host memory, and no bare address" do
        expect_refusal(taking("float*"), Buffer.new(:float, 4), TypeError, /pinned/)
        ["12345678", [1.0], out.address, 0, false].each { |value| expect_refusal(taking("float*"), value, TypeError) }
      end

      it "gives a vector's pointer an array of its base type" do
        { "float4*" => :float, "__half2*" => :half }.each do |name, type|
          array = CUDeviceArray.new(type, 8)
          expect_address(taking(name), array, array.address)
          expect_refusal(taking(name), CUDeviceArray.new(:double, 8), TypeError)
        end
      end

      it "gives void*, char*, a struct's pointer and a pointer's pointer any array" do
        ["void*", "const char*", "Body*", "float**"].product(%i[uint64 half]).each do |name, type|
          array = CUDeviceArray.new(type, 8)
          expect_address(taking(name), array, array.address)
        end
      end

      it "gives any parameter a CUScalar of its size" do
        expect_bytes(taking("int"), CUScalar.new(:float, 1), [1.0].pack("f"))
        expect_bytes(taking("float*"), CUScalar.new(:uint64, 4096), [4096].pack("Q"))
        expect_bytes(taking("uchar4"), CUScalar.new(:int, -2), [-2].pack("l"))
        expect_refusal(taking("float"), CUScalar.new(:double, 1), TypeError, /8 bytes/)
      end
    end
  end

  it "lays out parameters of mixed alignment", :nvrtc do
    bytes = received(echoes.function("several"), 65, 0.25, -300, [1, 2, 3, 4], true, nbytes: 49)

    expect(bytes.unpack("c@8d@16s@32f4C")).to eq([65, 0.25, -300, 1, 2, 3, 4, 1])
  end

  describe "of a kernel known only by its image" do
    let(:saxpy) { CUModule.load(fixture("kernels.ptx")).function("saxpy") }
    let(:floats) { CUDeviceArray.from(:float, [1, 2]) }

    it "counts them, showing the signature" do
      [[], [1, floats, floats], [1, floats, floats, 2, 2]].each do |arguments|
        expect { saxpy.call(*arguments, threads: 2) }
          .to raise_error(ArgumentError, include("given #{arguments.size}, expected 4", saxpy.signature))
      end
    end

    it "tells floats from integers in PTX" do
      expect { saxpy.call(1, floats, floats, 2.0, threads: 2) }.to raise_error(TypeError, /argument 4/)
      expect { saxpy.call(floats, floats, floats, 2, threads: 2) }.to raise_error(TypeError, /argument 1/)
      expect { saxpy.call(1, floats, floats, floats, threads: 2) }.to raise_error(TypeError, /argument 4/)
    end

    it "takes the signed or the unsigned range, and for one byte a boolean", :simulated do
      mixed = kernels.function("mixed")
      launches = CUSimulator.record do
        mixed.call(true, 1, 65_535, (2**64) - 1, nil, threads: 1)
        mixed.call(-128, 1, -32_768, floats, 64, threads: 1)
      end

      expect(launches.map { |launch| launch.arguments.unpack("C@8dS@24Q2") })
        .to eq([[1, 1.0, 65_535, (2**64) - 1, 0], [128, 1.0, 32_768, floats.address, 64]])
      [65_536, -32_769].each do |value|
        expect do
          mixed.call(0, 0, value, 0, nil, threads: 1)
        end.to raise_error(RangeError)
      end
    end

    it "knows the count, the sizes and mangled types in a bare cubin", :gpu do
      skip "the fixture is for sm_90" unless device.arch_version == 900
      cubin = CUModule.load(fixture("kernels.sm_90.cubin"))

      expect { cubin.function("saxpy").call(1.0, threads: 1) }.to raise_error(ArgumentError, /expected 4/)
      expect { cubin.function("saxpy").call(1.0, floats, floats, 2**32, threads: 1) }.to raise_error(RangeError)
      expect { cubin.function("math::add").call(floats, nil, nil, 0, threads: 1) }.to raise_error(TypeError, /float/)
    end

    it "refuses freed memory" do
      view = floats[1..]
      floats.free

      expect { saxpy.call(1, view, view, 1, threads: 1) }.to raise_error(CUInvalidValueError, /argument 2.*freed/)
    end

    it "refuses the memory of another context" do
      function = saxpy
      CUContext.create(device) do
        theirs = CUDevice.malloc(8)
        expect do
          function.call(1, theirs, theirs, 2, threads: 2)
        end.to raise_error(CUInvalidContextError, /another context/)
      end
    end

    it "launches nothing after a mismatch", :simulated do
      launches = CUSimulator.record do
        expect do
          saxpy.call(1, floats, floats, nil, threads: 2)
        end.to raise_error(TypeError)
      end

      expect(launches).to be_empty
    end
  end
end
