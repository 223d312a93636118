# frozen_string_literal: true

module MiniLM
  # What a transformer does between its matrix products, as Ruby blocks. Each matrix has a row for each token.
  module Layers
    WARP = 32
    EPSILON = 1e-12

    module_function

    def each_element(matrix, &) = SGC::CU::CUKernel.times(*matrix.shape, precision: :single, wait: false, &)

    # A warp for each row, whose threads share the row's columns between them.
    def each_row(rows, &) = SGC::CU::CUKernel.launch(grid: rows, block: WARP, precision: :single, wait: false, &)

    def look_up(x, tokens, words, positions, length)
      each_element(x) { |row, column| x[row, column] = words[tokens[row], column] + positions[row % length, column] }
    end

    def add_bias(x, bias) = each_element(x) { |row, column| x[row, column] += bias[column] }

    def add_bias_and_gelu(x, bias)
      each_element(x) do |row, column|
        value = x[row, column] + bias[column]
        x[row, column] = value * (1 + Math.erf(value * Math.sqrt(0.5))) / 2
      end
    end

    def each_column(thread, width, &) = thread.lane.step(width - 1, WARP, &)

    def sum_over(thread, width)
      sum = 0.0
      each_column(thread, width) { |column| sum += yield column }
      thread.warp_sum(sum)
    end

    def max_over(thread, width)
      most = -Float::INFINITY
      each_column(thread, width) { |column| most = [most, yield(column)].max }
      [16, 8, 4, 2, 1].inject(most) { |own, distance| [own, thread.shuffle(own, thread.lane ^ distance)].max }
    end

    # Adds an update and its bias to each row, and then normalizes it.
    def add_and_normalize(x, update, bias, norm)
      each_row(x.shape[0]) do |thread|
        row = thread.block_x
        sum = sum_over(thread, x.shape[1]) { |column| x[row, column] += update[row, column] + bias[column] }
        normalize_row(thread, x, row, sum / x.shape[1], norm)
      end
    end

    # Gives the row a mean of 0 and a variance of 1, and then the layer's own scale.
    def normalize_row(thread, x, row, mean, norm)
      width = x.shape[1]
      spread = Math.sqrt((sum_over(thread, width) { |column| (x[row, column] - mean).abs2 } / width) + EPSILON)
      each_column(thread, width) { |column| x[row, column] = norm.apply((x[row, column] - mean) / spread, column) }
    end

    # `counts` has each sentence's number of tokens. The padding after them gets no weight.
    def softmax(scores, counts, scale)
      rows_of_each = scores.shape[0] / counts.size
      each_row(scores.shape[0]) do |thread|
        softmax_row(thread, scores, thread.block_x, counts[thread.block_x / rows_of_each], scale)
      end
    end

    def softmax_row(thread, scores, row, used, scale)
      most = max_over(thread, used) { |key| scores[row, key] }
      sum = sum_over(thread, used) { |key| scores[row, key] = Math.exp((scores[row, key] - most) * scale) }
      each_column(thread, scores.shape[1]) { |key| scores[row, key] = key < used ? scores[row, key] / sum : 0.0 }
    end

    def add_up_tokens(result, x, counts)
      each_element(result) { |row, column| result[row, column] = (0...counts[row]).sum { |at| x[row, at, column] } }
    end

    def scale_to_length_one(x)
      rows, width = x.shape
      each_row(rows) do |thread|
        length = Math.sqrt(sum_over(thread, width) { |column| x[thread.block_x, column].abs2 })
        each_column(thread, width) { |column| x[thread.block_x, column] /= length }
      end
    end
  end
end
