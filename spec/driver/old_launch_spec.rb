# frozen_string_literal: true

require_relative "helpers"

RSpec.describe "Old-style launches" do
  include DriverHelpers

  let(:saxpy) { kernels.function("saxpy") }
  let(:x) { upload([1, 2, 3].pack("f*")) }
  let(:y) { upload([10, 20, 30].pack("f*")) }

  def set_one_by_one
    saxpy.param_setf(0, 2).param_setv(8, x, 8).param_setv(16, y, 8).param_seti(24,
                                                                               3).param_set_size(28)
  end

  it "return the function from the named setters and from each launch" do
    expect(set_one_by_one).to be(saxpy)
    expect([saxpy.launch, saxpy.launch_grid(1), saxpy.launch_grid_async(1, 0)]).to all(be(saxpy))
  end

  it "compute with either way to set the arguments" do
    saxpy.block_shape = 3
    set_one_by_one.launch
    saxpy.param = 0.5, x, y, 3
    saxpy.block_shape = 1, 1, 1
    CUStream.create { |stream| saxpy.launch_grid_async(3, stream) && stream.synchronize }
    expect(download(y, :float)).to eq([12.5, 25.0, 37.5])
  end

  describe "as the driver gets them", :simulated do
    let(:laid_out) { [2, x.address, y.address, 3].pack("fx4QQl") }

    it "have param='s values at their natural alignment, for every launch that follows" do
      saxpy.param = 2.0, x, y, 3
      expect(CUSimulator.record { 2.times { saxpy.launch } }.map(&:arguments)).to eq([laid_out] * 2)
    end

    it "take one value, or an array" do
      greet = kernels.function("greet")
      expect([7, [8]].map { |values| (greet.param = values) && recorded { greet.launch }.arguments })
        .to eq([[7].pack("l"), [8].pack("l")])
    end

    it "have the bytes that the setters stored, in any order" do
      saxpy.param_set_size(28).param_seti(24, 3).param_setv(16, y, 8).param_setv(8, x, 8).param_setf(0, 2.0)
      expect(recorded { saxpy.launch }.arguments).to eq(laid_out)
    end

    it "let a setter amend what param= laid out" do
      saxpy.param = 2.0, x, y, 99
      expect(recorded { saxpy.param_seti(24, 3).launch }.arguments).to eq(laid_out)
    end

    it "have a signed or an unsigned integer, and the first bytes of an address" do
      greet = kernels.function("greet")
      expect([-1, (2**32) - 1].map { |value| recorded { greet.param_seti(0, value).launch }.arguments })
        .to all(eq("\xFF".b * 4))
      expect(recorded { greet.param_setv(0, x, 4).launch }.arguments).to eq([x.address].pack("Q")[0, 4])
    end

    it "have the shape that was set, and one block for launch" do
      empty = kernels.function("empty")
      stream = CUStream.create
      empty.block_shape = 4, 2
      empty.shared_size = 64
      launches = CUSimulator.record do
        empty.launch.launch_grid(5).launch_grid(5, 6).launch_grid_async(7, stream).launch_grid_async(7, 8, 0)
      end
      expect(launches).to all(have_attributes(block: [4, 2, 1], shared: 64))
      expect(launches.map { [*_1.grid, _1.stream] })
        .to eq([[1, 1, 1, 0], [5, 1, 1, 0], [5, 6, 1, 0], [7, 1, 1, stream.address], [7, 8, 1, 0]])
    end

    it "keep their settings between look-ups of one kernel, and apart from launch_kernel's" do
      kernels.function("greet").param = 7
      kernels.function("greet").block_shape = 32
      recorded { kernels.function("greet").launch_kernel(1, 1, 1, 2, 1, 1, 0, nil, [8]) }
      expect(recorded { kernels.function("greet").launch }).to have_attributes(block: [32, 1, 1], arguments: "\7\0\0\0")
    end
  end

  describe "with bad input" do
    it "leave the arguments unchecked until the launch" do
      saxpy.param = 2.0, x
      expect { saxpy.launch }.to raise_error(CUInvalidValueError, /28.*16/)
      set_one_by_one.param_set_size(24)
      expect { saxpy.launch }.to raise_error(CUInvalidValueError, /28.*24/)
      expect { kernels.function("greet").launch }.to raise_error(CUInvalidValueError, /greet/)
    end

    it "heed a size that is set after param=" do
      saxpy.param = 2.0, x, y, 3
      expect { saxpy.param_set_size(4).launch }.to raise_error(CUInvalidValueError, /28.*4/)
    end

    it "refuse memory that was freed after it was set" do
      set_one_by_one
      y.free
      expect { saxpy.launch }.to raise_error(CUInvalidValueError, /freed/)
      saxpy.param = 2.0, x, y, 3
      expect { saxpy.launch }.to raise_error(CUInvalidValueError, /freed/)
    end

    it "refuse bad offsets, sizes and values, and keep what was set" do
      set_one_by_one
      [-> { saxpy.param_seti(_1, 1) }, -> { saxpy.param_setf(_1, 1) }, -> { saxpy.param_setv(_1, x, 8) },
       -> { saxpy.param_setv(8, x, _1) }, -> { saxpy.param_set_size(_1) }].each do |set|
        expect_refusal([*out_of_range, 2**31], RangeError, &set)
        expect_refusal(non_integers, TypeError, &set)
      end
      expect_refusal([2**32, -(2**31) - 1], RangeError) { saxpy.param_seti(24, _1) }
      expect_refusal(non_integers, TypeError) { saxpy.param_seti(24, _1) }
      expect_refusal([nil, "1", *strangers], TypeError) { saxpy.param_setf(0, _1) }
      expect_refusal([1, "text", *strangers], TypeError) { saxpy.param_setv(8, _1, 8) }
      expect(saxpy.launch).to be(saxpy)
    end

    it "refuse a value that no parameter takes" do
      greet = kernels.function("greet")
      expect_refusal(["7", *strangers], TypeError) do |value|
        greet.param = value
        greet.launch
      end
    end

    it "refuse a bad shape" do
      empty = kernels.function("empty")
      expect_refusal([[], [1] * 4], ArgumentError, /1 to 3/) { empty.block_shape = _1 }
      %i[block_shape= shared_size= launch_grid].each do |name|
        expect_refusal(out_of_range, RangeError) { empty.public_send(name, _1) }
        expect_refusal(non_integers, TypeError) { empty.public_send(name, _1) }
      end
      empty.block_shape = 1025
      expect { empty.launch }.to raise_error(CUInvalidValueError, /1025.*1024/)
    end
  end
end
