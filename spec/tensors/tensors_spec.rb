# frozen_string_literal: true

RSpec.describe CUTensor do
  let(:rows) { [[1, 2, 3], [4, 5, 6]] }
  let(:matrix) { described_class.from(:int, rows) }

  describe "when it is made" do
    it "has a type, a shape and strides" do
      tensor = described_class.zeros(:float32, shape = [2, 3, 4])

      expect([tensor.type, tensor.shape, tensor.strides]).to eq([:float, [2, 3, 4], [12, 4, 1]])
      expect([tensor.size, tensor.nbytes, tensor.to_a.flatten.uniq]).to eq([24, 96, [0.0]])
      expect([tensor.shape, tensor.strides, shape].map(&:frozen?)).to eq([true, true, false])
    end

    it "may have no dimensions, or no elements" do
      expect(described_class.from(:double, 2.5).then { [_1.shape, _1[], _1.to_a] }).to eq([[], 2.5, [2.5]])
      expect(described_class.from(:int, [[], []]).then { [_1.shape, _1.to_a] }).to eq([[2, 0], [[], []]])
      expect(described_class.new(:int, [0, 3]).transpose.to_a).to eq([[], [], []])
    end

    it "takes the shape of a tensor or a Numo array, and gives flat data one dimension" do
      narray = stub_const("Numo::Int32", Struct.new(:to_binary, :shape)).new(rows.flatten.pack("l*"), [2, 3])

      expect(described_class.from(:int, narray).to_a).to eq(rows)
      expect(described_class.from(:int, matrix.transpose).to_a).to eq(rows.transpose)
      expect(described_class.from(:int, 1..4).shape).to eq([4])
    end

    it "refuses ragged or endless Arrays, and bad shapes" do
      expect { described_class.from(:int, [[[1], [2]], [[3], [4, 5]]]) }
        .to raise_error(ArgumentError, /expected 1 elements at \[1, 1\], not an Array of 2/)
      expect { described_class.from(:int, [1, [2]]) }.to raise_error(TypeError, /element 1/)
      expect { described_class.from(:int, [].tap { _1 << _1 }) }.to raise_error(ArgumentError, /64 dimensions/)
      expect { described_class.new(:int, 3) }.to raise_error(TypeError, /shape must be an Array/)
      expect { described_class.new(:int, [2, -1]) }.to raise_error(ArgumentError, /negative/)
      expect { described_class.new(:int, [2.0]) }.to raise_error(TypeError, /Integer/)
      expect { described_class.new(:int, [0, 2**40, 2**40]) }.to raise_error(RangeError, /any memory/)
      expect { described_class.allocate }.to raise_error(TypeError)
    end
  end

  describe "indexing" do
    it "gives an element, or a view of the same memory" do
      expect([matrix[1, 2], matrix[-1, -3], matrix[1].to_a, matrix[0.., 1].to_a]).to eq([6, 4, [4, 5, 6], [2, 5]])
      expect([matrix[..0, 1..9].to_a, matrix[0.., (0..).step(2)].to_a]).to eq([[[2, 3]], [[1, 3], [4, 6]]])
      expect([matrix[2..].shape, matrix[1.., 1..].address]).to eq([[0, 3], matrix.address + 16])
    end

    it "names what is wrong with an index" do
      expect { matrix[0, 3] }.to raise_error(IndexError, "index 3 is outside dimension 1, which has 3 elements")
      [[-3], [3..], [0, 0, 0]].each { |where| expect { matrix[*where] }.to raise_error(IndexError) }
      [[0.5], [nil], [0.0..1]].each { |where| expect { matrix[*where] }.to raise_error(TypeError, /Integer/) }
      expect { matrix[1.step(0, -1)] }.to raise_error(ArgumentError, /must be positive/)
    end

    it "sets elements, rows and columns, and repeats data that has fewer" do
      matrix[0, 0] = 9
      matrix[0.., 1] = [7, 8]
      matrix[0.., 2..] = 0
      expect(matrix.to_a).to eq([[9, 7, 0], [4, 8, 0]])
      matrix[] = CUDeviceArray.from(:int, 1..3)
      expect(matrix.to_a).to eq([[1, 2, 3], [1, 2, 3]])
      matrix[] = [[5], [6]]
      expect(matrix.to_a).to eq([[5, 5, 5], [6, 6, 6]])
    end

    it "copies between parts that overlap as if through a third" do
      square = CUDeviceArray.ascending(:int, 40 * 40).reshape(40, 40)
      expected = square.to_a.transpose
      square[] = square.transpose

      expect(square.to_a).to eq(expected)
    end

    it "copies from another context" do
      column = matrix[0.., 0]
      CUContext.create(device) { column[] = described_class.from(:int, rows)[0.., 2] }
      expect(matrix.to_a).to eq([[3, 2, 3], [6, 5, 6]])
    end

    it "changes nothing when the data does not fit" do
      expect { matrix[0] = [1, 2] }.to raise_error(ArgumentError, /shape \[2\] does not fit the shape \[3\]/)
      expect { matrix[0] = matrix }.to raise_error(ArgumentError, /does not fit/)
      expect { matrix[0] = described_class.zeros(:float, [3]) }.to raise_error(TypeError, /:int, not of :float/)
      expect { matrix[0.., 0] = 2**31 }.to raise_error(RangeError)
      expect(matrix.to_a).to eq(rows)
    end

    it "reaches past 2**32 elements" do
      output = output_of(<<~RUBY, env: { "SGC_CUDA_SIMULATED_MEMORY" => "8192" })
        CUDevice.get(0).select
        wide = CUTensor.new(:uint8, [3, (2**31) + 5])
        wide[0.., -2..] = [[1, 2], [3, 4], [5, 6]]
        p wide[0.., -2..].transpose.to_a, wide.flatten[-1]
      RUBY

      expect(output).to eq("[[1, 3, 5], [2, 4, 6]]\n6\n")
    end

    it "copies more than 2**32 elements", :gpu do
      tall = described_class.zeros(:uint8, [(2**31) + 1, 2])
      tall[-1] = [7, 8]

      expect(tall.transpose.contiguous[0.., -2..].to_a).to eq([[0, 7], [0, 8]])
    end
  end

  describe "reshaping and transposing" do
    it "gives views" do
      array = CUDeviceArray.ascending(:int, 6)
      array.reshape(-1, 3).transpose[2, 0] = 9

      expect(array.to_a).to eq([0, 1, 9, 3, 4, 5])
      expect(matrix.reshape([3, 1, 2]).transpose(-1, 0, 1)).to have_attributes(shape: [2, 3, 1], strides: [1, 2, 2])
      expect(matrix.flatten).to be_a(CUDeviceArray).and have_attributes(address: matrix.address, size: 6)
    end

    it "refuses what would need a copy, or cannot be" do
      expect { matrix.transpose.reshape(6) }.to raise_error(ArgumentError, /contiguous.reshape/)
      expect { matrix.transpose.flatten }.to raise_error(TypeError, /#contiguous/)
      [[4], [-1, 4], [-1, -1], [0, -1]].each do |shape|
        expect { matrix.reshape(*shape) }.to raise_error(ArgumentError, /6 elements cannot have the shape/)
      end
      [[0], [0, 0], [0, 2]].each { |axes| expect { matrix.transpose(*axes) }.to raise_error(ArgumentError, /once/) }
    end

    it "copies only what is not contiguous" do
      expect(matrix.contiguous).to be(matrix)
      expect(matrix.transpose.contiguous).to have_attributes(strides: [2, 1], to_binary: [1, 4, 2, 5, 3, 6].pack("l*"))
      expect([matrix[1], matrix[1..], matrix[..0].transpose]).to all(be_contiguous)
    end

    it "handles more dimensions than one launch does" do
      cube = CUDeviceArray.ascending(:int16, 1024).reshape([2] * 10).transpose

      expect(cube.to_a.flatten).to eq((0...1024).map { format("%010b", _1).reverse.to_i(2) })
    end
  end

  describe "in an array's place" do
    it "is copied to and from, if it is contiguous" do
      CUMemory.memcpy(matrix[1], matrix[0], 8)
      expect(CUDeviceArray.from(:int, matrix).to_a).to eq([1, 2, 3, 1, 2, 6])
      expect(CUDeviceArray.zeros(:int, 3).read(into: matrix[0]).to_a).to eq([0, 0, 0])
      expect(CUDeviceArray.view(matrix[1], :uint8, 1).to_a).to eq([1])
    end

    it "goes to a kernel and to cuBLAS, if it is contiguous", :nvrtc do
      twice = CUModule.compile("__global__ void twice(float* x) { x[threadIdx.x] *= 2; }").function("twice")
      floats = described_class.from(:float, rows)
      twice.call(floats[1], grid: 1, block: 3)
      CUBlas.new.scal(10, floats[0])

      expect(floats.to_a).to eq([[10, 20, 30], [8, 10, 12]])
      expect { twice.call(matrix, grid: 1, block: 1) }.to raise_error(TypeError, /float, not of int32/)
      expect { twice.call(floats.transpose, grid: 1, block: 1) }.to raise_error(TypeError, /#contiguous/)
    end

    it "raises otherwise" do
      column = matrix[0.., 0]
      array = CUDeviceArray.zeros(:int, 2)

      [-> { array.write(column) }, -> { array.read(into: column) }, -> { CUMemory.memset(column, 0, 4) },
       -> { CUBlas.new.nrm2(column) }, -> { Buffer.from(:int, column) }, -> { CUDeviceArray.view(column, :int, 1) }]
        .each { |use| expect(&use).to raise_error(TypeError, /lie apart.*#contiguous/) }
    end
  end

  it "orders its copies with work on other streams" do
    matrix.transpose.dup
    CUStream.create(:NON_BLOCKING) do |stream|
      copy = busy(stream) do
        stream.with { matrix[0.., 1] = 0 }
        matrix.transpose.dup
      end
      expect(copy.to_a).to eq([[1, 4], [0, 0], [3, 6]])
    end
  end

  it "has its copies and fills recorded in a graph, even as the context's first" do
    CUContext.create(device) do
      source, target = Array.new(2) { described_class.from(:int, rows) }
      graph = CUGraph.capture do
        target[0.., 0] = source[0.., 2]
        target[0.., 1] = 0
      end
      source.fill(7)
      graph.launch

      expect(target.to_a).to eq([[7, 0, 3], [7, 0, 6]])
    end
  end

  it "compares by contents, and is a Hash key by its place" do
    expect(matrix).to eq(matrix.transpose.dup.transpose)
    expect([matrix.reshape(3, 2), matrix.dup.fill(0), matrix.flatten, rows]).not_to include(eq(matrix))
    expect({ matrix[1] => :found }.values_at(matrix[1], matrix[1].dup)).to eq([:found, nil])
  end

  it "shows its corners" do
    expect(matrix.transpose.inspect).to eq("#<CUTensor int[3, 2] strides [1, 3] [[1, 4], [2, 5], [3, 6]]>")
    expect(CUDeviceArray.ascending(:half, 70).reshape(10, 7).inspect).to eq(
      "#<CUTensor half[10, 7] [[0.0, 1.0, 2.0, 3.0, ..., 6.0], [7.0, 8.0, 9.0, 10.0, ..., 13.0], ..., " \
      "[63.0, 64.0, 65.0, 66.0, ..., 69.0]]>"
    )
  end

  it "is freed with its views, which cannot free it" do
    views = [matrix[0], matrix.transpose]
    expect { views.first.free }.to raise_error(CUInvalidValueError, /cannot free a view/)
    2.times { matrix.free }

    expect(views).to all(be_freed)
    expect(matrix.inspect).to eq("#<CUTensor int[2, 3] freed>")
    views.product(%i[to_a dup transpose]) { |view, use| expect { view.send(use) }.to raise_error(CUInvalidValueError) }
  end
end
