# frozen_string_literal: true

module SGC
  module CU
    # Copies and fills in bytes. Each is checked against the bounds of both ends.
    #
    # The `_async` forms queue the work and return, if the host memory is pinned. A String may be changed as soon as
    # any of them returns.
    #
    # @example
    #   pointer = CUDevice.malloc(8)
    #   CUMemory.memcpy_htod(pointer, [1, 2].pack("l*"), 8)
    module CUMemory
      Native = Internal::Native
      private_constant :Native

      module_function

      # Copies in whichever direction the two ends give.
      #
      # @param to [CUDevicePtr, CUDeviceArray, Buffer, MemoryPointer]
      # @param from [CUDevicePtr, CUDeviceArray, Buffer, MemoryPointer, String]
      # @param nbytes [Integer]
      # @return [nil]
      def memcpy(to, from, nbytes) = Native.memcpy(to, from, nbytes, nil, false, nil, nil)

      # @param (see #memcpy)
      # @param stream [CUStream, nil]
      # @return [nil]
      def memcpy_async(to, from, nbytes, stream = nil) = Native.memcpy(to, from, nbytes, stream, true, nil, nil)

      # Copies from host memory, or a String, to the device.
      #
      # @param (see #memcpy)
      # @return [nil]
      def memcpy_htod(to, from, nbytes) = Native.memcpy(to, from, nbytes, nil, false, :device, :host)

      # @param (see #memcpy_async)
      # @return [nil]
      def memcpy_htod_async(to, from, nbytes, stream = nil)
        Native.memcpy(to, from, nbytes, stream, true, :device, :host)
      end

      # Copies from the device to host memory.
      #
      # @param (see #memcpy)
      # @return [nil]
      def memcpy_dtoh(to, from, nbytes) = Native.memcpy(to, from, nbytes, nil, false, :host, :device)

      # @param (see #memcpy_async)
      # @return [nil]
      def memcpy_dtoh_async(to, from, nbytes, stream = nil)
        Native.memcpy(to, from, nbytes, stream, true, :host, :device)
      end

      # Copies within device memory.
      #
      # @param (see #memcpy)
      # @return [nil]
      def memcpy_dtod(to, from, nbytes) = Native.memcpy(to, from, nbytes, nil, false, :device, :device)

      # @param (see #memcpy_async)
      # @return [nil]
      def memcpy_dtod_async(to, from, nbytes, stream = nil)
        Native.memcpy(to, from, nbytes, stream, true, :device, :device)
      end

      # @param to [CUDevicePtr, CUDeviceArray, Buffer, MemoryPointer]
      # @param byte [Integer] 0 to 255
      # @param nbytes [Integer]
      # @return [nil]
      def memset(to, byte, nbytes) = Native.memset(to, byte, nbytes, nil, false)

      # @param (see #memset)
      # @param stream [CUStream, nil]
      # @return [nil]
      def memset_async(to, byte, nbytes, stream = nil) = Native.memset(to, byte, nbytes, stream, true)

      # @return [Hash{Symbol => Integer}] the `:free` and `:total` bytes of the current context's device
      def mem_info = %i[free total].zip(Native.mem_info).to_h
    end
  end
end
