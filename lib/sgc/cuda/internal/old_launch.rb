# frozen_string_literal: true

module SGC
  module Internal
    # What the setters of an old-style launch have collected for one kernel.
    class OldLaunch
      # The most that any device takes.
      MAX_BYTES = 32_764

      attr_writer :block, :shared

      def initialize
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

        Native.check(place)
        # Old programs hand a host buffer's address over too, which only the kernel can misuse.
        usable = Native.context_of(place)
        store(offset, [Native.place_facts(place).last].pack("Q")[0, nbytes], (place if usable))
      end

      def launch(function, grid, stream)
        if matches?(function)
          return function.launch_kernel(*grid, 1, *[*@block, 1, 1].first(3), @shared, stream, @values)
        end

        lay_out_values
        bytes = @size ? @bytes.ljust(@size, "\0")[0, @size] : @bytes
        places = @places.select { |offset, _| offset < bytes.bytesize }.values
        Native.launch_raw(function, grid, @block, @shared, stream, bytes, places)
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

      # Values that match the parameters one for one get the checked launch, which converts them to the kernel's types.
      def matches?(function)
        !@size && @values&.size&.positive? && [nil, @values.size].include?(Native.parameter_count(function))
      end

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
