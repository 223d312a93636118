# frozen_string_literal: true

module SGC
  module Internal
    # What the setters of an old-style launch have collected for one kernel.
    class OldLaunch
      # The most that any device takes.
      MAX_BYTES = 32_764

      attr_accessor :block, :shared

      def initialize(parameter_count)
        @parameter_count = parameter_count
        @block = 1
        @shared = 0
        self.values = []
      end

      def values=(values)
        @values = values.dup
        @bytes = String.new
        @places = {}
        @size = nil
      end

      def size=(nbytes)
        check_end(Native.unsigned(nbytes, "nbytes", 32))
        @size = nbytes
      end

      def store(offset, bytes, place = nil)
        check_end(Native.unsigned(offset, "the offset", 32) + bytes.bytesize)
        lay_out_values
        @places.delete_if { |at, _| at < offset + bytes.bytesize && offset < at + 8 }
        @places[offset] = place if place
        @bytes = @bytes.ljust(offset, "\0")
        @bytes[offset, bytes.bytesize] = bytes
      end

      def store_address(offset, place, nbytes)
        raise RangeError, "an address has 8 bytes, not #{nbytes}" if Native.unsigned(nbytes, "nbytes", 32) > 8

        address = [Native.address_of(place)].pack("Q")
        # Old programs hand a host buffer's address over too, which only the kernel can misuse.
        store(offset, address[0, nbytes], (place if Native.in_context?(place)))
      end

      # Values that match the parameters one for one get the checked launch, which converts them to the kernel's types.
      def matching_values
        @values if !@size && @values&.size&.positive? && [nil, @values.size].include?(@parameter_count)
      end

      def bytes_and_places
        lay_out_values
        bytes = @size ? @bytes.ljust(@size, "\0")[0, @size] : @bytes
        [bytes, @places.select { |offset, _| offset < bytes.bytesize }.values]
      end

      def self.int(value)
        bits = Internal.check_type(value, Integer, "the value").negative? ? :int32 : :uint32
        Memory::Buffer.from(bits, [value]).to_binary
      end

      def self.float(value) = Memory::Buffer.from(:float, [value]).to_binary

      # nil for what should be memory.
      def self.bytes_of(value)
        case value
        when Integer then int(value)
        when Float then float(value)
        when nil then [0].pack("Q")
        when CU::CUScalar then Memory::Buffer.from(value.type, [value.value]).to_binary
        end
      end

      private

      def check_end(nbytes)
        raise RangeError, "#{nbytes} bytes of arguments exceed the limit of #{MAX_BYTES}" if nbytes > MAX_BYTES
      end

      # For values that do not match the kernel's parameters one for one, or that a setter is about to amend.
      def lay_out_values
        return unless (values = @values)

        @values = nil
        values.each { |value| append(value) }
      rescue StandardError
        self.values = values
        raise
      end

      def append(value)
        bytes = OldLaunch.bytes_of(value)
        bytes ? store(aligned(bytes.bytesize), bytes) : store_address(aligned(8), value, 8)
      end

      def aligned(alignment) = @bytes.bytesize + (-@bytes.bytesize % alignment)
    end
  end
end
