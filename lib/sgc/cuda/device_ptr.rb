# frozen_string_literal: true

module SGC
  module CU
    # An address in device memory, which knows the bounds of its allocation.
    #
    # @example
    #   pointer = CUDevice.malloc(1024)
    #   CUMemory.memset(pointer.offset(512), 0, 512)
    #   pointer.free
    class CUDevicePtr
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUDevice.malloc or CUDeviceArray#pointer"

      # @!method self.wrap(address, nbytes)
      #   Another library's memory, in the current context. The gem never frees it, and trusts both numbers.
      #   @param address [Integer]
      #   @param nbytes [Integer]
      #   @return [CUDevicePtr]
      # @!method free
      #   Waits for running kernels.
      #   @return [nil]
      #   @raise [CUInvalidValueError] for an offset pointer, a module's global or wrapped memory
      # @!method freed?
      #   @return [Boolean]
      # @!method offset(bytes)
      #   @param bytes [Integer] any offset may be formed; using one out of bounds raises
      #   @return [CUDevicePtr]
      # @!method address
      #   @return [Integer]
      # @!method nbytes
      #   @return [Integer] the bytes from here to the end of the allocation

      # @param name [Symbol, Integer] a {CUPointerAttribute}
      # @return [CUContext, Symbol, CUDevicePtr, MemoryPointer, Integer] the first four for `:CONTEXT`, `:MEMORY_TYPE`,
      #   `:DEVICE_POINTER` and `:HOST_POINTER`
      def attribute(name)
        Internal::Native.check(self)
        code = Internal::Enum.code(CUPointerAttribute, name)
        case CUPointerAttribute[code]
        when :CONTEXT then native_context
        when :MEMORY_TYPE then CUMemoryType[native_attribute(code)]
        when :DEVICE_POINTER then offset(0)
        when :HOST_POINTER then host_pointer
        else native_attribute(code)
        end
      end

      private

      def host_pointer
        raise CUInvalidValueError, "device-only memory has no host pointer" unless native_managed?

        native_host_pointer
      end

      def identity = native_identity

      def details = ["0x#{identity.last.to_s(16)}", freed? ? "freed" : Internal::Units.bytes(nbytes)]
    end
  end
end
