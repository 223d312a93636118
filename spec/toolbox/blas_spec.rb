# frozen_string_literal: true

RSpec.describe "CUBlas" do
  include Matrices

  let(:blas) { CUStreamContext.standard.blas }

  def floats(size) = CUDeviceArray.fill(:float, size, 1)

  %i[float double].each do |type|
    context "with #{type}" do
      let(:x) { random_array(type, 1003) }
      let(:y) { random_array(type, 1003) }

      it "computes axpy and scal" do
        answer = combination(-0.3, x.to_a, 1, y.to_a)
        expect(blas.axpy(-0.3, x, y)).to be(y)
        expect_close(y, answer)

        expect(blas.scal(3, y)).to be(y)
        expect_close(y, answer.map { |value| 3 * value })
      end

      it "computes dot and nrm2" do
        tolerance = Matrices::TOLERANCES[type] * 20

        expect(blas.dot(x, y)).to be_a(Float).and be_within(tolerance).of(inner_product(x.to_a, y.to_a))
        expect(blas.nrm2(x)).to be_within(tolerance).of(Math.sqrt(inner_product(x.to_a, x.to_a)))
      end

      it "reads no input when alpha is zero, except in scal" do
        nan, one, old = [Float::NAN, 1, 3].map { |value| CUDeviceArray.from(type, [value]) }

        expect(blas.axpy(0, nan, old).to_a).to eq([3])
        expect(blas.gemv(nan, one, old.dup, m: 1, n: 1, alpha: 0, beta: 2).to_a).to eq([6])
        expect(blas.gemm(nan, one, old.dup, m: 1, n: 1, k: 1, alpha: 0, beta: 2).to_a).to eq([6])
        expect(blas.scal(0, nan).first).to be_nan
      end

      it "rounds axpy once" do
        small = 2.0**(type == :float ? -13 : -27)
        operands = [1 + small, -1 - (2 * small)].map { |value| CUDeviceArray.from(type, [value]) }

        expect(blas.axpy(1 + small, *operands).to_a).to eq([small * small])
      end

      it "gives a length whose square is out of range" do
        huge = type == :float ? 1e30 : 1e300
        [huge, 1 / huge].each do |unit|
          expect(blas.nrm2(CUDeviceArray.from(type, [3 * unit, 4 * unit])) / unit).to be_within(1e-6).of(5)
        end
        expect(blas.nrm2(CUDeviceArray.from(type, [Float::INFINITY, 1]))).to eq(Float::INFINITY)
        expect(blas.nrm2(CUDeviceArray.from(type, [Float::NAN, 1]))).to be_nan
        expect(blas.dot(*[CUDeviceArray.from(type, [huge, 1])] * 2)).to eq(Float::INFINITY)
      end

      [false, true].product([[37, 19], [5, 70], [1, 9]]).each do |transpose_a, (m, n)|
        it "computes gemv of #{m} by #{n}#{", transposed" if transpose_a}" do
          a = random_array(type, m * n)
          rows = transpose_a ? rows_of(a, n).transpose : rows_of(a, n)
          input = random_array(type, rows.first.size)
          output = CUDeviceArray.fill(type, rows.size, Float::NAN)
          product = matrix_product(rows, rows_of(input, 1))

          expect(blas.gemv(a, input, output, m:, n:, transpose_a:)).to be(output)
          expect_close(output, product)
          blas.gemv(a, input, output, m:, n:, transpose_a:, alpha: 0.7, beta: -2)
          expect_close(output, combination(0.7, product, -2, product))
        end
      end
    end
  end

  %i[float double half bfloat16].product([false, true], [false, true]).each do |type, transpose_a, transpose_b|
    it "computes gemm in #{type}, transposing #{{ a: transpose_a, b: transpose_b }}" do
      m, n, k = 13, 22, 31 # rubocop:disable Style/ParallelAssignment
      a, b, c = [m * k, k * n, m * n].map { |size| random_array(type, size) }
      product = matrix_product(transpose_a ? rows_of(a, m).transpose : rows_of(a, k),
                               transpose_b ? rows_of(b, k).transpose : rows_of(b, n))
      answer = combination(0.7, product, -1.5, c.to_a)

      expect(blas.gemm(a, b, c, m:, n:, k:, transpose_a:, transpose_b:, alpha: 0.7, beta: -1.5)).to be(c)
      expect_close(c, answer)
      expect_close(blas.gemm(a, b, c.fill(Float::NAN), m:, n:, k:, transpose_a:, transpose_b:), product)
    end
  end

  context "with the library" do
    it "takes matrices as Ruby programmers write them" do
      a = CUDeviceArray.from(:float, [[1, 2, 3], [4, 5, 6]].flatten)
      b = CUDeviceArray.from(:float, [[7, 8], [9, 10], [11, 12]].flatten)

      expect(rows_of(blas.gemm(a, b, floats(4), m: 2, n: 2, k: 3), 2)).to eq([[58, 64], [139, 154]])
    end

    { half: Float::INFINITY, bfloat16: 409_600 }.each do |type, scaled|
      it "sums #{type} in more than its own precision" do
        ones = CUDeviceArray.fill(type, 4096, 1)
        sums = [1, 100].map { |alpha| blas.gemm(ones, ones, CUDeviceArray.zeros(type, 1), m: 1, n: 1, k: 4096, alpha:) }

        expect(sums.map(&:first)).to eq([4096, scaled])
      end
    end

    it "works on views at odd offsets, and touches nothing beside them" do
      whole = CUDeviceArray.from(:float, 0..9)
      blas.axpy(10, whole[1, 3], whole[5, 3])
      blas.gemm(whole[1, 1], whole[3, 1], whole[9, 1], m: 1, n: 1, k: 1)

      expect(whole.to_a).to eq([0, 1, 2, 3, 4, 15, 26, 37, 8, 3])
    end

    it "takes one array as both operands of axpy and dot" do
      x = CUDeviceArray.from(:double, [1, 2])

      expect([blas.dot(x, x), blas.axpy(2, x, x).to_a]).to eq([5, [3, 6]])
    end

    it "takes empty vectors" do
      none = floats(0)

      expect([blas.dot(none, none), blas.nrm2(none)]).to eq([0, 0])
      expect([blas.axpy(2, none, floats(0)).to_a, blas.scal(2, none).to_a]).to eq([[], []])
    end

    it "takes empty matrices, whose product is zero" do
      none = floats(0)

      expect(blas.gemv(none, floats(3), floats(0), m: 0, n: 3).to_a).to eq([])
      expect(blas.gemm(none, floats(6), floats(0), m: 0, n: 3, k: 2).to_a).to eq([])
      { 3 => 1, 0 => Float::NAN }.each do |beta, old|
        expect(blas.gemv(none, none, floats(2).fill(old), m: 2, n: 0, beta:).to_a).to eq([beta] * 2)
        expect(blas.gemm(none, none, floats(6).fill(old), m: 2, n: 3, k: 0, beta:).to_a).to eq([beta] * 6)
      end
    end

    it "is recorded in a graph, and works as before afterwards" do
      a = CUDeviceArray.from(:float, [1, 2, 3, 4])
      x, y, c = [2, 2, 4].map { |size| floats(size) }
      blas.scal(1, x)
      graph = CUGraph.capture do
        blas.scal(2, x)
        blas.gemv(a, x, y, m: 2, n: 2)
        blas.axpy(1, x, y)
        blas.gemm(a, a, c, m: 2, n: 2, k: 2, beta: 1)
      end
      expect(x.to_a).to eq([1, 1])

      graph.launch.launch
      expect([x.to_a, y.to_a, c.to_a]).to eq([[4, 4], [16, 32], [15, 21, 31, 45]])
      expect(blas.dot(x, y)).to eq(192)
    end

    it "refuses to wait for a number inside a graph" do
      x = blas.scal(1, floats(2))

      expect { CUGraph.capture { blas.nrm2(x) } }.to raise_error(CUStreamCaptureError, /wait/)
    end

    it "queues on its own stream, in order with an array's own operations" do
      CUStreamContext.create do |own|
        x = own.blas.scal(2, floats(3))
        busy(own.stream) do
          own.blas.scal(5, x)
          expect(CUStream.default.query).to be(true)
          CUStream.default.with { x[0, 1].fill(-1) }
          expect(CUStream.default.query).to be(false)
        end

        expect(x.to_a).to eq([-1, 10, 10])
      end
    end

    it "gives the library's version and a raw handle" do
      version = SGC::CU.simulated? ? "13.1.0" : SGC::CU.libraries[:cublas][:version]

      expect(blas.version).to eq(version).and match(/\A1\d\.\d+/)
      expect(blas.address).to be_positive.and eq(blas.address)
    end
  end

  describe "before any work" do
    it "checks every size, naming the array and both numbers" do
      {
        /y has 4 .* 3/ => -> { blas.axpy(1, floats(3), floats(4)) },
        /y has 2 .* 3/ => -> { blas.dot(floats(3), floats(2)) },
        /a has 5 .* 6/ => -> { blas.gemv(floats(5), floats(3), floats(2), m: 2, n: 3) },
        /x has 2 .* 3/ => -> { blas.gemv(floats(6), floats(2), floats(2), m: 2, n: 3) },
        /x has 3 .* 2/ => -> { blas.gemv(floats(6), floats(3), floats(2), m: 2, n: 3, transpose_a: true) },
        /y has 3 .* 2/ => -> { blas.gemv(floats(6), floats(3), floats(3), m: 2, n: 3) },
        /a has 9 .* 8/ => -> { blas.gemm(floats(9), floats(12), floats(6), m: 2, n: 3, k: 4) },
        /b has 8 .* 12/ => -> { blas.gemm(floats(8), floats(8), floats(6), m: 2, n: 3, k: 4) },
        /c has 5 .* 6/ => -> { blas.gemm(floats(8), floats(12), floats(5), m: 2, n: 3, k: 4) },
        /a has 0 / => -> { blas.gemm(floats(0), floats(0), floats(0), m: 2**32, n: 2**32, k: 2**32) }
      }.each { |message, call| expect(&call).to raise_error(ArgumentError, message) }
    end

    it "checks every type" do
      doubles, ints, halves = %i[double int half].map { |type| CUDeviceArray.zeros(type, 1) }
      [
        [/double/, -> { blas.axpy(1, floats(1), doubles) }], [/int/, -> { blas.scal(1, ints) }],
        [/half/, -> { blas.nrm2(halves) }], [/float/, -> { blas.dot(doubles, floats(1)) }],
        [/half/, -> { blas.gemv(halves, halves, halves.dup, m: 1, n: 1) }],
        [/int/, -> { blas.gemm(ints, ints, ints.dup, m: 1, n: 1, k: 1) }],
        [/float/, -> { blas.gemm(halves, halves, floats(1), m: 1, n: 1, k: 1) }]
      ].each { |message, call| expect(&call).to raise_error(TypeError, message) }
    end

    it "takes only device arrays" do
      [[1.0], nil, Buffer.new(:float, 1), CUDevice.malloc(4)].each do |other|
        expect { blas.axpy(1, other, floats(1)) }.to raise_error(TypeError, /x must be a CUDeviceArray/)
      end
    end

    it "checks factors and dimensions" do
      expect { blas.scal("2", floats(1)) }.to raise_error(TypeError)
      expect { blas.scal(1e39, floats(1)) }.to raise_error(RangeError, /float/)
      expect { blas.gemv(floats(1), floats(1), floats(1), m: 1.0, n: 1) }.to raise_error(TypeError, /\bm\b/)
      expect { blas.gemv(floats(1), floats(1), floats(1), m: 1, n: -1) }.to raise_error(/\bn\b.*-1/)
    end

    it "refuses an output that overlaps an input" do
      whole = floats(8)

      expect { blas.axpy(1, whole[0, 4], whole[3, 4]) }.to raise_error(ArgumentError, /overlap/)
      expect { blas.gemv(floats(4), whole[0, 2], whole[0, 2], m: 2, n: 2) }.to raise_error(ArgumentError, /overlap/)
      expect do
        blas.gemm(floats(4), whole[0, 4], whole[2, 4], m: 2, n: 2, k: 2)
      end.to raise_error(ArgumentError, /overlap/)
    end

    it "refuses freed memory" do
      expect { blas.scal(1, floats(1).tap(&:free)) }.to raise_error(CUInvalidValueError, /freed/)
    end
  end

  it "says what is missing when the library is not installed", :gpu do
    skip "cuBLAS is installed" if SGC::CU.libraries[:cublas]

    expect { blas.version }.to raise_error(CULibraryNotFoundError, include("libcublas", "CUDA_HOME", "install"))
  end
end
