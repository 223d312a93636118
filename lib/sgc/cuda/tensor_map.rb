# frozen_string_literal: true

module SGC
  module CU
    # Tells Hopper's copy engine how to move the tiles of a tensor, which it keeps alive. It is an argument for a
    # `const __grid_constant__ CUtensorMap`.
    class CUTensorMap
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUTensorMap.tiled"

      # @param tensor [CUTensor, CUDeviceArray]
      # @param box [Array<Integer>] a tile's sizes, in the order of the tensor's shape
      # @param swizzle [Integer, nil] 32, 64 or 128 bytes
      # @return [CUTensorMap]
      # @raise [ArgumentError] naming the rule that is broken
      def self.tiled(tensor, box:, swizzle: nil)
        tensor = Internal.tensor(tensor, "what is mapped")
        native_tiled(tensor, box, swizzle || 0).tap { _1.__send__(:keep, tensor, box.dup.freeze) }
      end

      # @return [CUTensor]
      attr_reader :tensor
      # @return [Array<Integer>]
      attr_reader :box

      private

      def keep(tensor, box)
        @tensor = tensor
        @box = box
      end

      def details = "#{tensor.type}#{tensor.shape} in tiles of #{box}"
    end
  end
end
