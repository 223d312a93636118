# frozen_string_literal: true

require_relative "group"

module Cases
  # The generators, cuBLAS and cuSPARSE. python/with_cupy.py makes inputs of the same kind.
  class Compute < Group
    UNIT = (0.0...1.0)
    ENTRIES_PER_ROW = 10

    def run(...) = stream.with { super }

    def fill_float = expect(generate { CUDeviceArray.fill(:float, size / 4, 1.5) }.last, 1.5)

    def fill_double = expect(generate { CUDeviceArray.fill(:double, size / 8, 1.1) }.last, 1.1)

    def ascending
      expect(generate { CUDeviceArray.ascending(:float, size / 4) }.last, size / 4, within: size * 1e-6)
    end

    def random
      sample = generate { CUDeviceArray.random(:float, size / 4, UNIT) }
      expect(sample.sum / sample.size, 0.5, within: 0.1)
    end

    def gemm
      side = size
      a, b, c = kept(:matrices) { Array.new(3) { uniform(side * side) } }
      c[-1] = 0
      finish { |left| blas.gemm(a, b, c, m: side, n: side, k: side) while (left -= 1) >= 0 }
      expect(c.last, side / 4.0, within: side / 40.0)
    end

    def spmv
      matrix, x, y, last = kept(:sparse_product) { sparse_product(size / ENTRIES_PER_ROW) }
      y[-1] = -1
      finish { |left| sparse.spmv(matrix, x, y) while (left -= 1) >= 0 }
      expect(y.last, last, within: 1e-4)
    end

    def fft
      fft = kept(:fft) { CUFFT.new(stream) }
      ones = kept(:signal) { complex_ones }
      last = nil
      finish { |left| (last = fft.forward(ones).tap { last&.free }) while (left -= 1) >= 0 }
      expect(last[0, 0].real, size * size)
    end

    def axpy
      x, y = kept(:vectors) { Array.new(2) { uniform(size) } }
      library = blas
      y[-1] = 0
      finish { |left| library.axpy(2.0, x, y) while (left -= 1) >= 0 }
      expect(y.last, 2 * count * x.last, within: count * 1e-3)
    end

    private

    def blas = @blas ||= CUBlas.new(stream)

    def sparse = @sparse ||= CUSparse.new(stream)

    def uniform(elements) = CUDeviceArray.random(:float, elements, UNIT)

    def complex_ones = stream.with { CUTensor.new(:complex64, [size, size]).fill(1) }

    def finish
      clock do |left|
        yield left
        stream.synchronize
      end
    end

    # Each array is released before the next is made. Returns the end of the last one.
    def generate
      array = nil
      finish do |left|
        left.times do
          array&.free
          array = yield
        end
      end
      array.last(1000).tap { array.free }
    end

    def sparse_product(rows)
      columns = scattered_columns(rows / ENTRIES_PER_ROW)
      values, x, y = [size, rows, rows].map { |elements| uniform(elements) }
      offsets = CUDeviceArray.ascending(:int, rows + 1, 0, ENTRIES_PER_ROW)
      indices = CUDeviceArray.from(:int, columns.pack("l*") * ENTRIES_PER_ROW)
      [sparse.csr(rows, rows, offsets, indices, values), x, y, last_product(values, columns, x)]
    end

    # A row has one entry in each band of columns. The pattern repeats after `band` rows.
    def scattered_columns(band)
      Array.new(band * ENTRIES_PER_ROW) { |entry| (entry % ENTRIES_PER_ROW * band) + (entry * 7919 / 10 % band) }
    end

    def last_product(values, columns, x)
      values.last(ENTRIES_PER_ROW).zip(columns.last(ENTRIES_PER_ROW)).sum { |value, column| value * x[column] }
    end
  end
end
