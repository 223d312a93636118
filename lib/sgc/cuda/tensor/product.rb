# frozen_string_literal: true

module SGC
  module Internal
    # The shapes in a matrix product, by NumPy's rules.
    class Product
      def initialize(left, right)
        @left = left
        @right = right
        refuse("a factor needs at least one dimension") if left.shape.empty? || right.shape.empty?
        *left_batch, @m, @k = rows.shape
        *right_batch, inner, @n = columns.shape
        refuse("the left has #{@k} columns, and the right #{inner} rows") if @k != inner
        @batch = common(left_batch, right_batch)
      end

      # Of the result.
      def shape = [*@batch, *(@m unless vector?(@left)), *(@n unless vector?(@right))]

      # The two factors and the result, as equal batches of matrices. The block repeats a factor to fit a shape.
      def operands(result)
        full = [*@batch, @m, @n]
        [yield(rows, [*@batch, @m, @k]), yield(columns, [*@batch, @k, @n]),
         result.shape == full ? result : result.reshape(full)]
      end

      def check_result(into, type)
        Internal.check_type(into, CU::CUTensor, "into:")
        raise ArgumentError, "into: has the shape #{into.shape}; the product has #{shape}" if into.shape != shape
        return into if type.nil? || Native.same_type?(type, into.type)

        raise TypeError, "into: has elements of #{into.type.inspect}, not of #{type.inspect}"
      end

      private

      def vector?(tensor) = tensor.shape.size == 1

      def rows = vector?(@left) ? @left.reshape(1, @left.size) : @left

      def columns = vector?(@right) ? @right.reshape(@right.size, 1) : @right

      def common(left, right)
        (-[left.size, right.size].max..-1).map do |axis|
          sizes = [left[axis], right[axis]].compact.uniq - [1]
          refuse("the leading sizes #{sizes.join(" and ")} differ, and neither is 1") if sizes.size > 1
          sizes.first || 1
        end
      end

      def refuse(cause) = raise(ArgumentError, "cannot multiply #{@left.shape} by #{@right.shape}: #{cause}")
    end
  end
end
