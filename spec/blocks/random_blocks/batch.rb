# frozen_string_literal: true

module RandomBlocks
  # Several blocks in one kernel, since each kernel costs a run of NVRTC.
  class Batch
    BLANK = [0, 0, 0.0, 0.0, 0, false, nil, Complex(0.0, 0.0), 0.0].freeze

    def initialize(blocks)
      @blocks = blocks
      @inputs = %i[int64 double].map { CUTensor.new(_1, [Inputs::ROWS, 2]) }
      @outputs = %i[int64 double].map { CUTensor.zeros(_1, [Inputs::ROWS, 7]) }
      @cells = CUTensor.new(:int32, [Inputs::ROWS, Inputs::CELLS])
      arrays = Inputs::ARRAYS.transform_values { CUDeviceArray.from(*_1) }
      @functions = blocks.map { Home.new(cells: @cells, **arrays).load(_1.source) }
    end

    # For each block, what {Block#expected} must be.
    def outcomes = @blocks.each_with_index.map { |block, chosen| outcomes_of(block, chosen) }

    private

    # A launch tells only of its lowest failing row, so the next one starts after that.
    def outcomes_of(block, chosen)
      upload(block.rows)
      errors = {}
      while (failure = first_failure(chosen, errors.empty? ? 0 : errors.keys.last + 1))
        errors.store(*failure)
      end
      [*@outputs, @cells].map(&:to_a).transpose.each_with_index.map { |stored, row| errors[row] || results(*stored) }
    end

    def upload(rows)
      @inputs.first.flatten.write(rows.flat_map { _1.first(2) })
      @inputs.last.flatten.write(rows.flat_map { _1.last(2) })
    end

    def first_failure(chosen, first)
      CUKernel.times(Inputs::ROWS - first) { |index| run(chosen, first + index) }
    rescue StandardError => e
      index = e.message[/\(at index (\d+)\)\z/, 1] or raise
      [first + Integer(index), e.class]
    end

    def run(chosen, row)
      Inputs::CELLS.times { |column| @cells[row, column] = 0 }
      inputs = [@inputs[0][row, 0], @inputs[0][row, 1], @inputs[1][row, 0], @inputs[1][row, 1], row]
      results = BLANK
      @functions.each_with_index { |function, index| results = function.call(*inputs) if index == chosen }
      store(row, results)
    end

    def store(row, results)
      i, j, x, y, m, ok, n, z, near = results
      flags = [m.integer?, ok, n.nil?].map { _1 ? 1 : 0 }
      store_row(@outputs.first, row, [i, j, m.integer? ? m.to_i : 0, n.to_i, *flags])
      store_row(@outputs.last, row, [x, y, m.to_f, z.real, z.imag, near])
    end

    def store_row(tensor, row, values) = values.each_with_index { |value, column| tensor[row, column] = value }

    def results(integers, floats, cells)
      i, j, whole_m, n, is_whole, ok, is_nil = integers
      x, y, m, real, imaginary, near = floats
      [i, j, x, y, is_whole == 1 ? whole_m : m, ok == 1, (n if is_nil.zero?), Complex(real, imaginary), near, *cells]
    end
  end
end
