# frozen_string_literal: true

require_relative "subscript"

module SGC
  module Internal
    # A tensor's shape and strides, and the layouts of its views.
    class Layout
      # As in NumPy.
      MOST_DIMENSIONS = 64
      LARGEST = (2**63) - 1

      class << self
        def count(shape) = shape.inject(1, :*)

        def checked_shape(shape)
          Internal.check_type(shape, Array, "the shape").each do |size|
            raise ArgumentError, "the shape #{shape} has a negative size" if integer(size).negative?
          end
          check_rank(shape.size)
          raise RangeError, "the shape #{shape} is more than any memory can hold" if count(shape - [0]) > LARGEST

          shape.dup
        end

        def check_rank(rank)
          raise ArgumentError, "a tensor has at most #{MOST_DIMENSIONS} dimensions" if rank > MOST_DIMENSIONS
        end

        # The shape for `size` elements, with any -1 filled in.
        def resolved_shape(given, size)
          known = count(checked_shape(given - [-1]))
          shape = given.dup
          shape[shape.index(-1)] = size / known if shape.include?(-1) && known.positive?
          return checked_shape(shape) if !shape.include?(-1) && count(shape) == size

          raise ArgumentError, "#{size} elements cannot have the shape #{given}"
        end

        def row_major(shape)
          stride = 1
          shape.reverse.map { |size| stride.tap { stride *= [size, 1].max } }.reverse
        end

        private

        def integer(size) = Internal.check_type(size, Integer, "each size in a shape")
      end

      attr_reader :shape, :strides, :size

      def initialize(shape, strides = Layout.row_major(shape))
        @shape = shape.freeze
        @strides = strides.freeze
        @size = Layout.count(shape)
      end

      def rank = shape.size

      # How many elements lie from the first to the last.
      def extent = size.zero? ? 0 : shape.zip(strides).sum(1) { |length, stride| (length - 1) * stride }

      def contiguous? = size <= 1 || runs == [[size, 1]]

      # How far on the part starts, and its layout.
      def slice(where)
        raise IndexError, "#{where.size} indices are too many for the shape #{shape}" if where.size > rank

        parts = shape.each_with_index.map { |length, axis| Subscript.of(where.fetch(axis, 0..), length, axis) }
        [parts.zip(strides).sum { |(start), stride| start * stride }, kept(parts)]
      end

      def transpose(axes)
        order = axes.empty? ? (0...rank).to_a.reverse : axes.map { |axis| from_start(axis) }
        raise ArgumentError, "#{axes} must name each of #{rank} dimensions once" if order.sort != (0...rank).to_a

        Layout.new(shape.values_at(*order), strides.values_at(*order))
      end

      def reshape(given)
        wanted = Layout.resolved_shape(given, size)
        contiguous? ? Layout.new(wanted) : Layout.new(wanted, strides_within_runs(wanted))
      end

      # Repeats the elements along the dimensions that it lacks, or in which it has one.
      def broadcast(wanted)
        raise ArgumentError, "data of the shape #{shape} does not fit the shape #{wanted}" unless fits?(wanted)

        own = shape.zip(strides).map { |length, stride| length == 1 ? 0 : stride }
        Layout.new(wanted, Array.new(wanted.size - rank, 0) + own)
      end

      # Nests a flat Array.
      def nest(elements)
        (rank - 1).downto(1).inject(elements) do |flat, axis|
          Array.new(Layout.count(shape.first(axis))) { |index| flat[index * shape[axis], shape[axis]] }
        end
      end

      private

      def fits?(wanted) = rank <= wanted.size && shape.zip(wanted.last(rank)).all? { |own, it| own == it || own == 1 }

      def from_start(axis) = Internal.check_type(axis, Integer, "an axis").negative? ? axis + rank : axis

      def kept(parts)
        axes = parts.zip(strides).filter_map do |(_, length, step), stride|
          [length, length > 1 ? stride * step : stride] if length
        end
        Layout.new(axes.map(&:first), axes.map(&:last))
      end

      # The length and the stride of each group of dimensions whose elements are evenly spaced, innermost first.
      def runs
        shape.zip(strides).reverse.each_with_object([]) do |(length, stride), found|
          next if length == 1

          found.last&.inject(:*) == stride ? found.last[0] *= length : found << [length, stride]
        end
      end

      def strides_within_runs(wanted)
        waiting = runs
        left = stride = 1
        wanted.reverse.map do |length|
          left, stride = waiting.shift if left == 1 && length > 1
          refuse_reshape(wanted) unless (left % length).zero?
          left /= length
          stride.tap { stride *= length }
        end.reverse
      end

      def refuse_reshape(wanted)
        raise ArgumentError, "no view of the shape #{shape} with strides #{strides} has the shape #{wanted}; " \
                             "use contiguous.reshape, which copies"
      end
    end
  end
end
