# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "A launch's arguments" do
  include DriverHelpers

  let(:out) { upload("\0" * 16) }

  def run(function, *arguments) = function.call(*arguments, grid: 1, block: 1)

  def bytes(function, *arguments) = recorded { function.call(*arguments, grid: 1, block: 1) }.arguments

  # A kernel whose mangled name tells its one parameter's type.
  def taking(mangled_type, declaration)
    CUModule.load_data(ptx(".param #{declaration}", name: "_Z1k#{mangled_type}")).function("k")
  end

  it "are shown by the signature, as far as they are known" do
    expect(%w[empty choose math::add transform widen mixed].map { kernels.function(_1).signature }).to eq [
      "empty()", "choose(bool, unsigned int, unsigned int, unsigned int*)",
      "math::add(const int*, const int*, int*, int)", "transform(Affine, double2, double2*)", "widen(__half, float*)",
      "mixed(int8, double, int16, int64 or pointer, int64 or pointer)"
    ]
  end

  it "are counted" do
    saxpy = kernels.function("saxpy")
    expect { run(saxpy, 1, out, out) }.to raise_error(ArgumentError, include("given 3, expected 4", saxpy.signature))
    expect do
      saxpy.launch_kernel(1, 1, 1, 1, 1, 1, 0, nil, [1, out, out, 1, 1])
    end.to raise_error(ArgumentError, /given 5/)
  end

  it "show the signature, the position and the value on a mismatch, and launch nothing" do
    choose = kernels.function("choose")
    expect { choose.call(true, 1, 2.5, out, threads: 1) }
      .to raise_error(TypeError, include("argument 3", choose.signature, "2.5"))
    expect { choose.call(true, 1, -7, out, threads: 1) }
      .to raise_error(RangeError, include("argument 3", choose.signature, "-7"))
    expect(download(out)).to all(eq(0))
  end

  describe "known from a mangled name", :simulated do
    { "a" => "c", "h" => "C", "s" => "s", "t" => "S", "i" => "l", "j" => "L", "l" => "q", "m" => "Q", "x" => "q",
      "y" => "Q" }.each do |mangled, directive|
      it "take just the range of the integer type #{mangled}" do
        bits = [0].pack(directive).bytesize * 8
        least = directive.match?(/[a-z]/) ? -(2**(bits - 1)) : 0
        most = least + (2**bits) - 1
        kernel = taking(mangled, ".u#{bits} n")
        expect([least, most].map { bytes(kernel, _1) }).to eq([least, most].map { [_1].pack(directive) })
        expect_refusal([least - 1, most + 1, 10**40], RangeError) { run(kernel, _1) }
        expect_refusal([1.0, 1r, out, *non_integers], TypeError) { run(kernel, _1) }
      end
    end

    it "take true or false for a bool" do
      kernel = taking("b", ".u8 flag")
      expect([bytes(kernel, true), bytes(kernel, false)]).to eq(["\1", "\0"])
      expect_refusal([0, 1, nil, *strangers], TypeError, /true or false/) { run(kernel, _1) }
    end

    it "take any real number for each floating type" do
      { %w[f .f32] => [3].pack("f"), %w[d .f64] => [3].pack("d"), ["6__half", ".align 2 .b8"] => [0x4200].pack("S"),
        ["13__nv_bfloat16", ".align 2 .b8"] => [0x4040].pack("S") }.each do |(mangled, type), three|
        kernel = taking(mangled, type.end_with?("b8") ? "#{type} x[2]" : "#{type} x")
        expect([3, 3.0, 3r].map { bytes(kernel, _1) }).to all(eq(three))
        expect_refusal([3i, nil, "3", true, out, *strangers], TypeError) { run(kernel, _1) }
        expect_refusal([10**400], RangeError) { run(kernel, _1) }
      end
    end

    it "take an Integer for an enum" do
      kernel = taking("6Colour", ".u32 colour")
      expect(bytes(kernel, 2)).to eq([2].pack("l"))
      expect { run(kernel, 2.0) }.to raise_error(TypeError)
      expect { run(kernel, 2**32) }.to raise_error(RangeError)
    end

    { "Pf" => 4, "Pd" => 8, "P6float2" => 8, "P6float3" => 4, "PK6float4" => 16, "P7double4" => 16, "P7__half2" => 4,
      "P11double4_32a" => 32, "PPf" => 8, "PA3_6float4" => 16 }.each do |mangled, alignment|
      it "take memory for #{mangled} at multiples of #{alignment} bytes alone" do
        kernel = taking(mangled, ".u64 p")
        memory = CUDevice.malloc(128)

        expect(bytes(kernel, memory.offset(alignment)).unpack1("Q")).to eq(memory.address + alignment)
        expect { run(kernel, memory.offset(alignment / 2)) }
          .to raise_error(CUInvalidValueError, /argument 1 of .*not aligned to the #{alignment} bytes/)
      end
    end

    it "refuse a misaligned view for a vector, unless it is empty" do
      kernel = taking("P6float4", ".u64 p")
      floats = CUDeviceArray.zeros(:float, 9)

      expect { run(kernel, floats[1..]) }.to raise_error(CUInvalidValueError, /float4.*not aligned/)
      expect(bytes(kernel, floats[9..]).unpack1("Q")).to eq(floats.address + 36)
    end

    it "take an array of a pointer's own type, or of its vector's base type" do
      floats = CUDeviceArray.zeros(:float, 8)
      { "Pf" => 1, "PKf" => 1, "P6float4" => 4 }.each do |mangled, lanes|
        kernel = taking(mangled, ".u64 p")
        expect([floats, floats[lanes..], out.offset(4 * lanes), nil].map { bytes(kernel, _1).unpack1("Q") })
          .to eq([floats.address, floats.address + (4 * lanes), out.address + (4 * lanes), 0])
        wrong = [CUDeviceArray.zeros(:int, 4), Buffer.new(:int, 4, pinned: true)]
        expect_refusal(wrong, TypeError, /float.*int/) { run(kernel, _1) }
        expect_refusal([out.address, 0, 1.0, "12345678", [1.0], false, *strangers], TypeError) { run(kernel, _1) }
      end
    end

    it "take any array for a pointer to void, char or a struct" do
      array = CUDeviceArray.zeros(:double, 1)
      expect(%w[Pv Pc P4Body].map { bytes(taking(_1, ".u64 p"), array) }).to all(eq([array.pointer.address].pack("Q")))
    end

    it "take a String of a struct's size, and an Array too for a vector" do
      transform = kernels.function("transform")
      affine = [2.0, 3].pack("dlx4")
      expect([[1, 2.5], [1, 2.5].pack("d2")].map { bytes(transform, affine, _1, nil) })
        .to all(eq(affine + [1, 2.5, 0].pack("d2Q")))
      expect_refusal([affine.chop, "#{affine}x"], ArgumentError, /16 bytes/) { run(transform, _1, [1, 2], nil) }
      expect_refusal([[2.0, 3], 1, nil, *strangers], TypeError) { run(transform, _1, [1, 2], nil) }
      expect_refusal([[1], [1, 2, 3]], ArgumentError, /2 numbers/) { run(transform, affine, _1, nil) }
      expect_refusal([[1, nil], [1, BasicObject.new], 1.0], TypeError) { run(transform, affine, _1, nil) }
    end
  end

  describe "known from PTX", :simulated do
    let(:mixed) { kernels.function("mixed") }

    it "lie at the offsets that the driver gives" do
      expect(bytes(mixed, -2, 3, -4, 5, out)).to eq([-2, 3, -4, 5, out.address].pack("cx7dsx6qQ"))
    end

    it "take the signed or the unsigned range" do
      expect(bytes(mixed, 255, 0, 65_535, (2**64) - 1, -(2**63))).to eq([-1, 0, -1, -1, 2**63].pack("cx7dsx6qQ"))
      expect_refusal([256, -129], RangeError) { run(mixed, _1, 0, 0, 0, out) }
      expect_refusal([2**64, -(2**63) - 1], RangeError) { run(mixed, 0, 0, 0, _1, out) }
      expect { run(mixed, 0, 0, 0, 1.0, out) }.to raise_error(TypeError)
    end

    it "take a boolean for one byte, and a pointer or nil for eight" do
      expect(bytes(mixed, true, 0, 0, out, nil)).to eq([1, 0, 0, out.address, 0].pack("cx7dsx6qQ"))
      expect_refusal([true, nil, out], TypeError) { run(mixed, 0, 0, _1, 0, out) }
      expect_refusal([nil, out], TypeError) { run(mixed, 0, _1, 0, 0, out) }
    end

    it "take a CUScalar of the same size" do
      scalars = { int8: -1, int64: 7, half: 3, double: 0.5 }.map { |type, value| CUScalar.new(type, value) }
      expect(bytes(mixed, *scalars, nil)).to eq([-1, 7, 0x4200, 0.5, 0].pack("cx7qSx6dQ"))
      expect { run(mixed, CUScalar.new(:int, 1), 0, 0, 0, nil) }.to raise_error(TypeError, /4 bytes/)
    end

    it "are known without cuFuncGetParamInfo too" do
      function = CUSimulator.hide("cuFuncGetParamInfo") { mixed }
      expect(bytes(function, 1, 2, 3, 4, nil)).to eq([1, 2, 3, 4, 0].pack("cx7dsx6qQ"))
      expect { run(function, 1, 2) }.to raise_error(ArgumentError, /expected 5/)
    end

    it "may fill nearly 4 KiB, or number hundreds" do
      block = Random.new(1).bytes(4000)
      expect(bytes(CUModule.load_data(ptx(".param .align 4 .b8 s[4000]")).function("kernel"), block)).to eq(block)
      many = CUModule.load_data(ptx(Array.new(300) { ".param .u64 p#{_1}" }.join(", "))).function("kernel")
      expect(bytes(many, *[out] * 300).unpack("Q*")).to eq([out.address] * 300)
    end
  end

  describe "that are memory" do
    let(:read_answer) { kernels.function("read_answer") }

    it "may be a pinned buffer, or a place in one" do
      pinned = Buffer.new(:int, 3, pinned: true)
      [pinned, pinned.offset(2)].each { run(read_answer, _1) }
      CUContext.synchronize
      expect(pinned.to_a).to eq([42, 0, 42])
    end

    it "may be no other host memory" do
      pageable = Buffer.new(:int, 1)
      expect_refusal([pageable, pageable.offset(0), "12345678"], TypeError, /pinned/) { run(read_answer, _1) }
    end

    it "may not be freed, or lie outside their allocation" do
      expect_refusal([out.offset(-1), out.offset(17), CUDevice.malloc(4).tap(&:free)], CUInvalidValueError) do |bad|
        run(read_answer, bad)
      end
    end
  end

  describe "CUScalar" do
    it "holds a value as its type does, and checks it" do
      expect(CUScalar.new(:half, 0.1)).to have_attributes(type: :half, value: 0.0999755859375)
      expect(CUScalar.new(:float, 1)).to eq(CUScalar.new(:float, 1.0))
      expect { CUScalar.new(:uint8, 256) }.to raise_error(RangeError, /256/)
      expect { CUScalar.new(:quad, 1) }.to raise_error(ArgumentError, /quad/)
      expect_refusal(non_integers, TypeError) { CUScalar.new(:int, _1) }
    end
  end

  describe "on the device" do
    it "arrive in the kernel's own types" do
      run(kernels.function("mixed"), 3, 0.5, -300, -(2**20), out)
      run(kernels.function("choose"), false, 1, 4_000_000_000, out.offset(4))
      run(kernels.function("widen"), 1.5, out.offset(8))
      run(kernels.function("store(float*, float)"), out.offset(12), 7)
      expect(download(out).pack("C*").unpack("fLff")).to eq([3.5 - 300 - (2**20), 4_000_000_000, 1.5, 7.0])
    end

    it "arrive as a struct and a vector" do
      run(kernels.function("transform"), [2.0, 3].pack("dlx4"), [1, 2.5], out)
      expect(download(out, :double)).to eq([5.0, 8.0])
    end

    it "are known by count and size from a bare cubin, and in full from a mangled name in it", :gpu do
      skip "needs compute capability 9.0 and CUDA 12.4" unless device.arch_version == 900 && driver_version >= 12_040

      cubin = CUModule.load(fixture("kernels.sm_90.cubin"))
      mixed = cubin.function("mixed")
      expect(mixed.signature).to eq("mixed(8 bits, 64 bits, 16 bits, 64 bits, 64 bits)")
      run(mixed, true, 0.5, 65_535, -(2**20), out)
      expect(download(out, :float, 1)).to eq([0.5 - (2**20)])
      expect { run(mixed, 1, 0.5, 1, 1) }.to raise_error(ArgumentError, /expected 5/)
      expect { run(mixed, 256, 0.5, 1, 1, out) }.to raise_error(RangeError)
      expect { run(mixed, 1, 0.5, out, 1, out) }.to raise_error(TypeError)
      expect { run(cubin.function("choose"), true, -1, 1, out) }.to raise_error(RangeError)
    end

    it "follow a bare cubin's own layout when the driver tells nothing of it", :gpu do
      skip "needs compute capability 9.0" unless device.arch_version == 900

      # Every other entry point comes from the real driver, on which this library depends.
      real_driver = File.read("/proc/self/maps")[%r{/\S*/libcuda\.so\S*}]
      with_library("int cuFuncGetParamInfo(void) { return 801; }", "-Wl,--no-as-needed", real_driver) do |path|
        expected = "saxpy(32 bits, 64 bits, 64 bits, 32 bits) [10.5, 9.0]"
        expect(output_of(<<~RUBY, env: { "SGC_CUDA_DRIVER" => path })).to eq(expected)
          CUDevice.get(0).select
          cubin = CUModule.load(#{fixture("kernels.sm_90.cubin").dump})
          values = CUDeviceArray.from(:float, [0, 3])
          scalars = { int8: 1, double: 0.5, int16: -2, int64: 4 }.map { |type, value| CUScalar.new(type, value) }
          cubin.function("mixed").call(*scalars, values, grid: 1, block: 1)
          cubin.function("saxpy").launch_kernel(1, 1, 1, 32, 1, 1, 0, nil, [2.0, values, values, 2])
          print cubin.function("saxpy").signature, " ", values.to_a
        RUBY
      end
    end
  end
end
