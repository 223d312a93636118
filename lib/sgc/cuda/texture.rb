# frozen_string_literal: true

module SGC
  module CU
    # A copy of a tensor that kernels read through the device's sampling hardware. It is an argument for a
    # `cudaTextureObject_t`. The tensor's last dimension is the texture's x.
    #
    # @example
    #   texture = CUTexture.new(image, filter: :linear, normalized: true)
    #   resize.call(texture, result, threads: [640, 480])
    class CUTexture
      include Internal::Handle

      Native = Internal::Native
      FILTERS = %i[nearest linear].freeze
      ADDRESSES = %i[wrap clamp mirror border].freeze
      private_constant :Native, :FILTERS, :ADDRESSES

      class << self
        # @param tensor [CUTensor, CUDeviceArray] of one to three dimensions, and one more if it has several channels
        # @param filter [Symbol] `:nearest` or `:linear`
        # @param address [Symbol] what lies beyond the edge: `:clamp`, `:border` (zeros), `:wrap` or `:mirror`
        # @param normalized [Boolean] whether coordinates run from 0 to 1
        # @param channels [Integer] 1, 2 or 4
        # @return [CUTexture] in the tensor's context
        def new(tensor, filter: :nearest, address: :clamp, normalized: false, channels: 1)
          tensor = Internal.tensor(tensor, "the texture's contents")
          settings = [channels, sizes(tensor.shape, channels), choice(FILTERS, filter, "filter:") == 1,
                      choice(ADDRESSES, address, "address:"), normalized]
          texture = tensor.context.with { native_new(tensor.type, *settings) }
          texture.tap { _1.__send__(:initialize, tensor) }
        end

        private

        def choice(all, given, what)
          all.index(given) or raise ArgumentError, "#{what} is one of #{all.inspect}, not #{Native.describe(given)}"
        end

        def sizes(shape, channels)
          raise ArgumentError, "channels: is 1, 2 or 4, not #{Native.describe(channels)}" unless channels in 1 | 2 | 4
          return shape.reverse if channels == 1
          return shape[...-1].reverse if shape.last == channels

          raise ArgumentError, "the last dimension must hold the #{channels} channels, unlike that of #{shape}"
        end
      end

      # @return [Symbol] its element type
      attr_reader :type
      # @return [Array<Integer>] that of its tensor
      attr_reader :shape

      # @!method context
      #   @return [CUContext]
      # @!method destroy
      #   Releases it once queued work is done with it.
      #   @return [nil]
      # @!method destroyed?
      #   @return [Boolean]

      # @api private
      def initialize(tensor)
        @type = tensor.type
        @shape = tensor.shape
        write(tensor)
      end

      # Queues a copy of new contents on the current stream, after the kernels that read the old.
      #
      # @param tensor [CUTensor, CUDeviceArray] of its type and shape
      # @return [self]
      def write(tensor)
        tensor = Internal.tensor(tensor, "the texture's contents")
        raise TypeError, "expected #{type} elements, not #{tensor.type}" unless Native.same_type?(type, tensor.type)
        raise ArgumentError, "expected a shape of #{shape}, not #{tensor.shape}" unless tensor.shape == shape

        tensor.__send__(:with_array) { |array| native_write(array) }
      end

      private

      def details = ["#{type}#{shape}", ("destroyed" if destroyed?)]
    end
  end
end
