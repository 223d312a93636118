# frozen_string_literal: true

module SGC
  module Internal
    # Finds the shape of what `CUTensor.from` is given.
    module Contents
      class << self
        def element?(data) = (data in Numeric | true | false | Hash | CU::CUStruct)

        # The elements as `CUDeviceArray.from` takes them, and their shape if the data has one.
        def split(data)
          case data
          when method(:element?) then [[data], []]
          when Array then unnest(data)
          when CU::CUTensor then [data.contiguous, data.shape]
          when Elements then [data, nil]
          else [data, foreign_shape(data)]
          end
        end

        private

        def foreign_shape(data)
          return data.shape.to_a if Internal.answers?(data, :shape) && Internal.answers?(data, :to_binary)

          # One dimension may be of plain bytes, whose number is not that of the elements.
          Native.with_memory_view(data) { |*, shape| shape if shape && shape.size != 1 } if Native.memory_view?(data)
        end

        def unnest(level)
          shape = [level.size]
          while level.first in Array
            Layout.check_rank((shape << level.first.size).size)
            check_lengths(level, shape)
            level = level.flatten(1)
          end
          [level, shape]
        end

        def check_lengths(rows, shape)
          odd = rows.index { |row| !(row in Array) || row.size != shape.last } or return
          found = (rows[odd] in Array) ? "an Array of #{rows[odd].size}" : Native.describe(rows[odd])
          raise ArgumentError, "the Arrays are ragged: expected #{shape.last} elements at " \
                               "#{position(odd, shape[...-1])}, not #{found}"
        end

        def position(index, shape) = Layout.row_major(shape).zip(shape).map { |stride, size| index / stride % size }
      end
    end
  end
end
