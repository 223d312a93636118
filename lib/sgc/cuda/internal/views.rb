# frozen_string_literal: true

module SGC
  module Internal
    # Takes parts of typed memory, with the index rules of Array.
    module Views
      private

      def view(start, length) = Native.view(self, type, start, length)

      # The view for a Range, or a start and a length; nil where an Array would give nil.
      def slice_view(*where)
        Native.check(self)
        start, length = span_of(where)
        view(start, [length, size - start].min) if start.between?(0, size) && !length.negative?
      end

      def span_of(where)
        case where
        in [Range => range] then span_of_range(range)
        in [other] then raise TypeError, "expected an Integer or a Range, not #{Native.describe(other)}"
        in [start, length] then [from_start(start), index_of(length)]
        else raise ArgumentError, "wrong number of arguments (given #{where.size}, expected 1..2)"
        end
      end

      def span_of_range(range)
        start, stop = [range.begin || 0, range.end || size].map { |index| from_start(index) }
        [start, [stop - start + (range.exclude_end? ? 0 : 1), 0].max]
      end

      def index_of(index) = Internal.check_type(index, Integer, "an index")

      def from_start(index) = index_of(index).negative? ? index + size : index

      def at_most(count)
        raise ArgumentError, "negative count #{count}" if Internal.check_type(count, Integer, "the count").negative?

        [count, size].min
      end

      def each_part(length)
        Native.check(self)
        0.step(size - 1, length) { |at| yield view(at, [length, size - at].min), at }
      end
    end
  end
end
