# frozen_string_literal: true

RSpec.describe "CUSparse" do
  include Matrices

  let(:sparse) { CUStreamContext.standard.sparse }
  # [[1, 0, 2], [0, 3, 0]]
  let(:matrix) { sparse.csr(2, 3, [0, 2, 3], [0, 2, 1], floats(1, 2, 3)) }

  def floats(*values) = CUDeviceArray.from(:float, values)

  def indices(type, *values) = CUDeviceArray.from(type, values)

  # A random matrix with some empty rows, and its dense rows.
  def random_matrix(rows, columns, type, index_type)
    chosen = Array.new(rows) { |row| [*0...columns].sample(row % 7, random: generator).sort }
    offsets = (0..rows).map { |row| chosen.first(row).sum(&:size) }
    values = random_array(type, offsets.last)
    [sparse.csr(rows, columns, indices(index_type, *offsets), indices(index_type, *chosen.flatten), values),
     dense(chosen, columns, values.to_a)]
  end

  def dense(chosen, columns, values)
    chosen.map { |present| Array.new(columns) { |column| present.include?(column) ? values.shift : 0 } }
  end

  %i[float double].product(%i[int long], [[61, 23], [17, 90]]).each do |type, index_type, (rows, columns)|
    it "multiplies #{rows} by #{columns} in #{type}, with indices of #{index_type}" do
      random, dense_rows = random_matrix(rows, columns, type, index_type)
      x = random_array(type, columns)
      y = CUDeviceArray.fill(type, rows, Float::NAN)
      product = matrix_product(dense_rows, rows_of(x, 1))

      expect(sparse.spmv(random, x, y)).to be(y)
      expect_close(y, product)
      other = random_array(type, rows)
      answer = combination(0.7, product, -2, other.to_a)
      expect_close(sparse.spmv(random, x, other, alpha: 0.7, beta: -2), answer)
    end
  end

  context "with the library" do
    it "multiplies by a matrix with no entries" do
      empty = sparse.csr(2, 3, [0, 0, 0], [], floats)

      expect(sparse.spmv(empty, floats(1, 2, 3), floats(4, 5), beta: 2).to_a).to eq([8, 10])
      expect(sparse.spmv(empty, floats(1, 2, 3), floats(4, Float::NAN)).to_a).to eq([0, 0])
    end

    it "multiplies by a matrix with no rows or no columns" do
      expect(sparse.spmv(sparse.csr(0, 2, [0], [], floats), floats(1, 2), floats).to_a).to eq([])
      expect(sparse.spmv(sparse.csr(2, 0, [0, 0, 0], [], floats), floats, floats(4, 5), beta: 2).to_a).to eq([8, 10])
    end

    it "takes a row's columns in any order" do
      expect(sparse.spmv(sparse.csr(1, 3, [0, 2], [2, 0], floats(2, 1)), floats(1, 10, 100),
                         floats(0)).to_a).to eq([201])
    end

    it "adds up the entries of a repeated column" do
      expect(sparse.spmv(sparse.csr(1, 2, [0, 2], [0, 0], floats(1, 2)), floats(10, 0), floats(0)).to_a).to eq([30])
    end

    it "reads no entry when alpha is zero" do
      unknown = sparse.csr(1, 1, [0, 1], [0], floats(Float::NAN))

      expect(sparse.spmv(unknown, floats(1), floats(3), alpha: 0, beta: 2).to_a).to eq([6])
    end

    it "queues on its own stream" do
      CUStreamContext.create do |own|
        x = floats(1, 10, 100)
        y = own.sparse.spmv(matrix, x, floats(0, 0))
        busy(own.stream) do
          own.sparse.spmv(matrix, x, y, beta: 1)
          expect(CUStream.default.query).to be(true)
        end

        expect(y.to_a).to eq([402, 60])
      end
    end

    it "faults on an index that was changed to lead outside", :simulated do
      expect(output_of(<<~RUBY)).to eq("faulted")
        CUDevice.get(0).select
        sparse = CUSparse.new
        columns = CUDeviceArray.zeros(:int, 1)
        values, x, y = Array.new(3) { CUDeviceArray.zeros(:float, 1) }
        matrix = sparse.csr(1, 1, [0, 1], columns, values)
        columns[0] = 1
        begin
          sparse.spmv(matrix, x, y).to_a
        rescue CUIllegalAddressError
          print "faulted"
        end
      RUBY
    end

    it "works on views at odd offsets, and sees values that change" do
      whole = floats(0, 1, 2, 3, 0, 1, 10, 100, 0, 0, 0, 0)
      viewed = sparse.csr(2, 3, indices(:int, 9, 0, 2, 3)[1..], indices(:int, 9, 0, 2, 1)[1..], whole[1, 3])
      expect(sparse.spmv(viewed, whole[5, 3], whole[9, 2]).to_a).to eq([201, 30])

      whole[1, 3].fill(1)
      sparse.spmv(viewed, whole[5, 3], whole[9, 2])
      expect(whole.last(4)).to eq([0, 101, 10, 0])
    end

    it "keeps its arrays alive" do
      kept = matrix
      GC.start
      Array.new(20) { floats(0, 0, 0) }

      expect(sparse.spmv(kept, floats(1, 10, 100), floats(0, 0)).to_a).to eq([201, 30])
    end

    it "is recorded in a graph" do
      x = floats(1, 10, 100)
      y = sparse.spmv(matrix, x, floats(0, 0))
      graph = CUGraph.capture { sparse.spmv(matrix, x, y, beta: 1) }
      expect(y.to_a).to eq([201, 30])

      x.fill(1)
      graph.launch.launch
      expect(y.to_a).to eq([207, 36])
    end

    it "gives the library's version and a raw handle" do
      version = SGC::CU.simulated? ? "12.6.3" : SGC::CU.libraries[:cusparse][:version]

      expect(sparse.version).to eq(version).and match(/\A1\d\.\d+/)
      expect(sparse.address).to be_positive.and eq(sparse.address)
    end
  end

  describe "csr" do
    it "describes the matrix" do
      expect(matrix).to have_attributes(rows: 2, columns: 3, nnz: 3)
    end

    %i[int long].each do |type|
      it "names the first bad index of #{type}" do
        {
          [[1, 2, 3], [0, 2, 1]] => /row_offsets\[0\] is 1/, [[0, 4, 3], [0, 2, 1]] => /row_offsets\[[12]\]/,
          [[0, -1, 3], [0, 2, 1]] => /row_offsets\[1\] is -1/, [[0, 1, 2], [0, 2, 1]] => /row_offsets\[2\] is 2.*3/,
          [[0, 2, 3], [0, 3, 1]] => /column_indices\[1\] is 3/, [[0, 2, 3], [0, 2, -1]] => /column_indices\[2\] is -1/,
          [[0, 3], [0, 2, 1]] => /row_offsets has 2 .* 3/, [[0, 2, 3], [0, 2]] => /column_indices has 2 .* 3/
        }.each do |(offsets, columns), message|
          expect { sparse.csr(2, 3, indices(type, *offsets), indices(type, *columns), floats(1, 2, 3)) }
            .to raise_error(ArgumentError, message)
        end
      end
    end

    it "finds a bad index at the end of millions" do
      columns = CUDeviceArray.zeros(:int, 2_500_000).tap { |array| array[-1] = 2_500_000 }

      expect { sparse.csr(1, columns.size, [0, columns.size], columns, CUDeviceArray.new(:float, columns.size)) }
        .to raise_error(ArgumentError, /column_indices\[2499999\]/)
    end

    it "takes more columns than an int can count, with indices of long" do
      expect(sparse.csr(1, 2**33, [0, 1], indices(:long, 2**32), floats(1)).columns).to eq(2**33)
      expect { sparse.csr(1, 2**33, indices(:int, 0, 1), [0], floats(1)) }.to raise_error(RangeError, /int64/)
    end

    it "checks every type" do
      [
        [indices(:int, 0, 1), indices(:long, 0), floats(1)], [floats(0, 1), floats(0), floats(1)],
        [[0, 1], [0], indices(:int, 1)], [[0, 1.0], [0], floats(1)], [[0, 1], nil, floats(1)]
      ].each { |arrays| expect { sparse.csr(1, 1, *arrays) }.to raise_error(TypeError) }
    end
  end

  describe "spmv, before any work" do
    it "checks sizes and types" do
      expect { sparse.spmv(matrix, floats(1, 2), floats(0, 0)) }.to raise_error(ArgumentError, /x has 2 .* 3/)
      expect { sparse.spmv(matrix, floats(1, 2, 3), floats(0)) }.to raise_error(ArgumentError, /y has 1 .* 2/)
      expect { sparse.spmv(matrix, indices(:double, 1, 2, 3), floats(0, 0)) }.to raise_error(TypeError, /double/)
      expect { sparse.spmv(floats(1), floats(1), floats(1)) }.to raise_error(TypeError, /Matrix/)
      expect { sparse.spmv(matrix, floats(1, 2, 3), floats(0, 0), alpha: nil) }.to raise_error(TypeError)
    end

    it "refuses an output that overlaps the input" do
      x = floats(1, 2, 3)

      expect { sparse.spmv(matrix, x, x[1, 2]) }.to raise_error(ArgumentError, /overlap/)
    end

    it "refuses a matrix whose values were freed" do
      values = floats(1)
      orphan = sparse.csr(1, 1, [0, 1], [0], values)
      values.free

      expect { sparse.spmv(orphan, floats(1), floats(0)) }.to raise_error(CUInvalidValueError, /freed/)
    end
  end

  it "says what is missing when the library is not installed", :gpu do
    skip "cuSPARSE is installed" if SGC::CU.libraries[:cusparse]

    expect { sparse.version }.to raise_error(CULibraryNotFoundError, include("libcusparse", "CUDA_HOME", "install"))
  end
end
