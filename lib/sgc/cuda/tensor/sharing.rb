# frozen_string_literal: true

module SGC
  module CU
    # Other libraries' and other processes' memory.
    class CUTensor
      class << self
        # A tensor in device memory that another library has allocated for the current context. Nothing is copied, and
        # the driver is asked whether every element lies within one allocation.
        #
        # @param address [Integer] of the first element
        # @param type [Symbol]
        # @param shape [Array<Integer>]
        # @param strides [Array<Integer>, nil] in elements, and not negative; by default row-major
        # @param owner [Object, nil] kept alive while the tensor, a view of it or queued work needs the memory
        # @return [CUTensor]
        def wrap(address, type, shape, strides: nil, owner: nil)
          layout = foreign_layout(shape, strides)
          over(Native.borrow(address, type, layout.extent, owner), layout.shape, layout.strides)
        end

        # Takes over a DLPack tensor, and calls its deleter once nothing needs the memory. If this raises, the caller
        # still owns it.
        #
        # @param address [Integer] of a `DLManagedTensorVersioned`, which the gem cannot check
        # @return [CUTensor]
        def from_dlpack(address)
          first, type, shape, strides = Native.describe_dlpack(address)
          layout = foreign_layout(shape, strides)
          over(Native.import_dlpack(first, type, layout.extent, address), layout.shape, layout.strides)
        end

        # The memory that a process has shared, in the current context. Nothing is copied. `free` closes it.
        #
        # @param token [String] from {#share} or {CUDeviceArray#share}
        # @return [CUTensor] with the type, shape and strides that were shared
        # @raise (see CUDeviceArray.open)
        def open(token) = Internal::Token.open_memory(token).then { |span, it| over(span, it.shape, it.strides) }

        private

        def foreign_layout(given, strides)
          shape = Layout.checked_shape(given)
          return Layout.new(shape) if strides.nil?
          if Internal.check_type(strides, Array, "strides:").size != shape.size
            raise ArgumentError, "the shape #{shape} needs #{shape.size} strides, not #{strides}"
          end

          Layout.new(shape, shape.zip(strides).map { |size, it| checked_stride(it, size > 1 && !shape.include?(0)) })
        end

        # One that leads to no element may be anything in another library.
        def checked_stride(stride, is_used)
          return stride if Internal.check_type(stride, Integer, "each stride").between?(0, Layout::LARGEST)

          is_used ? raise(ArgumentError, "a stride cannot be negative or over 63 bits, as #{stride} is") : 0
        end
      end

      # (see CUDeviceArray#share)
      def share = Internal::Token.of_memory(span, shape, strides)

      # Lends the elements to another library. The memory lasts until that calls the deleter, from any thread.
      #
      # @param stream [CUStream, nil] the one that the library will use, by default the current one; it is made to wait
      #   for the work queued on the tensor
      # @return [Integer] the address of a new `DLManagedTensorVersioned`
      def to_dlpack(stream: nil) = Native.export_dlpack(self, stream)
    end
  end
end
