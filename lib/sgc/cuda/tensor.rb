# frozen_string_literal: true

require_relative "tensor/layout"
require_relative "tensor/contents"
require_relative "tensor/preview"
require_relative "tensor/product"

module SGC
  module CU
    # A shape and strides over device memory. Indexing, {#reshape} and {#transpose} give views, which copy nothing.
    # A contiguous tensor goes wherever a {CUDeviceArray} does; any other raises there.
    #
    # @example
    #   matrix = CUTensor.from(:int, [[1, 2, 3], [4, 5, 6]])
    #   matrix[0.., 1] = 0
    #   matrix.transpose.to_a # => [[1, 4], [0, 0], [3, 6]]
    class CUTensor # rubocop:disable Metrics/ClassLength
      include Internal::Handle

      Native = Internal::Native
      Layout = Internal::Layout
      private_constant :Native, :Layout

      Native.remove_allocator(self)

      class << self
        # @param type [Symbol] an element type
        # @param shape [Array<Integer>]
        # @param memory [:device, :managed, :shareable]
        # @param allocator [CUMemoryPool, :plain, nil] as for {CUDeviceArray.new}
        # @return [CUTensor] with its contents unset
        def new(type, shape, memory: :device, allocator: nil)
          shape = Layout.checked_shape(shape)
          over(CUDeviceArray.new(type, Layout.count(shape), memory:, allocator:), shape)
        end

        # @param (see .new)
        # @return [CUTensor] of zeros, or of false
        def zeros(type, shape, memory: :device, allocator: nil)
          shape = Layout.checked_shape(shape)
          over(CUDeviceArray.zeros(type, Layout.count(shape), memory:, allocator:), shape)
        end

        # @param type [Symbol]
        # @param data [Object] nested Arrays, a tensor, a Numo array or a MemoryView, which give their shape; one
        #   element, which gives no dimensions; or anything else that {CUDeviceArray.from} takes, which gives one
        # @param memory [:device, :managed, :shareable]
        # @param allocator [CUMemoryPool, :plain, nil]
        # @return [CUTensor]
        # @raise [ArgumentError] if nested Arrays differ in length
        def from(type, data, memory: :device, allocator: nil)
          elements, shape = Internal::Contents.split(data)
          array = CUDeviceArray.from(type, elements, memory:, allocator:)
          over(array, Layout.resolved_shape(shape || [-1], array.size))
        end

        private

        # The array starts at the first element and ends at the last.
        def over(array, shape, strides = Layout.row_major(shape))
          layout = Layout.new(shape, strides)
          Native.tensor(self, array, layout.contiguous?).tap { |tensor| tensor.__send__(:initialize, array, layout) }
        end
      end

      # @return [Symbol] the element type
      attr_reader :type
      # @return [Array<Integer>] the size of each dimension
      attr_reader :shape
      # @return [Array<Integer>] for each dimension, how many elements lie between neighbours
      attr_reader :strides

      def initialize(span, layout)
        @span = span
        @layout = layout
        @type = span.type
        @shape = layout.shape
        @strides = layout.strides
      end

      # @return [Integer] the number of elements
      def size = layout.size

      # @return [Integer] the bytes of its elements
      def nbytes = size * span.element_size

      # @return [Boolean] whether the elements lie side by side, in row-major order
      def contiguous? = layout.contiguous?

      # @return [CUContext]
      def context = span.context

      # @return [Integer] of the first element
      def address = span.address

      # Reading an element waits for the work queued on it.
      #
      # @example
      #   image[0, 0]                # an element
      #   image[10...20]             # ten rows
      #   image[0.., (0..).step(2)]  # every other column
      # @param where [Array<Integer, Range, Enumerator::ArithmeticSequence>] dimensions left out are taken whole
      # @return [Numeric, Boolean, CUTensor] an element if each dimension has an Integer; otherwise a view
      # @raise [IndexError] for an Integer, or the start of a Range, outside its dimension
      def [](*where)
        skip, part = layout.slice(where)
        part.shape.empty? ? span[skip] : view(part, skip)
      end

      # Sets what {#[]} would give: to one element throughout, or to whatever {.from} takes. Data is repeated along the
      # leading dimensions that it lacks, and along those in which its size is 1.
      #
      # @raise [ArgumentError] if the shapes do not fit
      def []=(*where, value)
        skip, part = layout.slice(where)
        target = view(part, skip)
        Internal::Contents.element?(value) ? target.fill(value) : target.assign(value)
      end

      # @param value [Numeric, Boolean]
      # @return [self]
      def fill(value)
        return tap { Native.fill_tensor(self, value) } unless Internal::FieldType.compound?(type)

        tap { assign(context.with { CUDeviceArray.fill(type, 1, value) }.reshape([])) }
      end

      # @param shape [Array<Integer>] of which one may be -1, for whatever is left
      # @return [CUTensor] a view of the same elements, in the same order
      # @raise [ArgumentError] if no strides can give that; {#contiguous} can always be reshaped
      def reshape(*shape) = view(layout.reshape((shape in [Array => list]) ? list : shape))

      # @param axes [Array<Integer>] the dimensions in their new order; by default reversed
      # @return [CUTensor] a view
      def transpose(*axes) = view(layout.transpose((axes in [Array => list]) ? list : axes))

      # @return [CUDeviceArray] a view of the elements
      # @raise [TypeError] unless it is contiguous
      def flatten
        return Native.view(self, type, 0, size) if contiguous?

        raise TypeError, "the tensor's elements lie apart; call #contiguous first, which copies them into order"
      end

      # @param (see CUDeviceArray#gpu)
      # @return [CUEnumerator] over a contiguous tensor's elements, row by row
      def gpu(precision: :double, seed: nil) = flatten.gpu(precision:, seed:)

      # @return [CUTensor] itself if it is contiguous, or else a copy that is
      def contiguous = contiguous? ? self : dup

      # @return [CUTensor] a contiguous copy
      def dup = like(type, shape).tap { |copy| Native.copy_tensor(copy, self) }
      alias clone dup

      # The matrix product, by cuBLAS on the current stream. It only queues the work.
      #
      # The last two dimensions are the matrices. Leading ones are batches, which a factor repeats along where it lacks
      # them or has a size of 1. A factor of one dimension is a row on the left, and a column on the right.
      #
      # @example
      #   scores = queries.matmul(keys.transpose(0, 2, 1))
      # @param other [CUTensor] of the same type: `:float`, `:double`, `:half` or `:bfloat16`
      # @param into [CUTensor, nil] any view with the product's shape
      # @param type [Symbol, nil] of the result: the factors', or `:float` for `:half` and `:bfloat16`
      # @return [CUTensor] `into`, or a new tensor
      def matmul(other, into: nil, type: nil)
        product = Internal::Product.new(self, Internal.check_type(other, CUTensor, "the other factor"))
        result = into ? product.check_result(into, type) : like(type || self.type, product.shape)
        Native.matmul(*product.operands(result) { |tensor, shape| tensor.broadcast(shape) })
        result
      end

      # @return [Array] nested as the shape says; a tensor with no dimensions gives an Array of its one element
      def to_a = layout.nest(with_array(&:to_a))

      # @return [String] the packed bytes, in row-major order
      def to_binary = with_array(&:to_binary)

      # @return [Boolean] whether the other is a tensor with the same type, shape and elements
      def ==(other)
        return true if eql?(other)
        return false unless (other in CUTensor) && shape == other.shape && !freed? && !other.freed?

        with_array { |mine| other.with_array { |theirs| mine == theirs } }
      end

      # Releases the memory once queued work is done with it. A view cannot be freed.
      #
      # @return [nil]
      def free = span.free

      # @return [Boolean]
      def freed? = span.freed?

      protected

      def assign(data)
        source = usable?(data) ? data : Internal.inside(context) { CUTensor.from(type, data) }
        Native.copy_tensor(self, source.broadcast(shape))
      ensure
        source.free if source && !source.equal?(data)
      end

      def broadcast(shape) = shape == self.shape ? self : view(layout.broadcast(shape))

      def with_array
        packed = contiguous
        yield packed.flatten
      ensure
        packed.free if packed && !packed.equal?(self)
      end

      private

      # A CUDeviceArray from the first element to the last.
      attr_reader :span
      attr_reader :layout

      def view(part, skip = 0)
        array = Native.view(span, type, part.size.zero? ? 0 : skip, part.extent)
        self.class.__send__(:over, array, part.shape, part.strides)
      end

      def like(type, shape)
        Internal.inside(context) { self.class.new(type, shape) }
      end

      def usable?(data) = (data in CUTensor) && Native.same_type?(type, data.type) && data.context == context

      def identity = [span.__send__(:identity), type, shape, strides]

      def details
        ["#{type}#{shape}", *("strides #{strides}" unless contiguous?), freed? ? "freed" : Internal::Preview.of(self)]
      end
    end
  end
end

require_relative "tensor/files"
require_relative "tensor/sharing"
