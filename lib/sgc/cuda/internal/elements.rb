# frozen_string_literal: true

require_relative "views"

module SGC
  module Internal
    # What a Buffer and a CUDeviceArray have in common: typed, sized memory.
    module Elements
      include Enumerable
      include Handle
      include Views

      # Large enough for a copy to reach full speed.
      BULK_BYTES = 16 << 20
      # Small enough that stopping an `each` early wastes little.
      EACH_ELEMENTS = 64 << 10
      SHOWN = 6
      private_constant :BULK_BYTES, :EACH_ELEMENTS, :SHOWN

      # An element, short enough for `inspect`.
      def self.show(element) = element.is_a?(Float) ? format("%.6g", element).sub(/\A-?\d+\z/, '\0.0') : element.to_s

      # @!method size
      #   @return [Integer] the number of elements
      # @!method type
      #   @return [Symbol] the element type
      # @!method nbytes
      #   @return [Integer]
      # @!method fill(value)
      #   @param value [Numeric]
      #   @return [self]
      # @!method free
      #   Releases the memory once queued work is done with it. A view cannot be freed.
      #   @return [nil]
      # @!method freed?
      #   @return [Boolean]

      # @return [Integer] the number of elements
      def length = size

      # @return [Boolean]
      def empty? = size.zero?

      # @return [Integer] the bytes of one element
      def element_size = Native.element_size(type)

      # Copies elements in. Between a device array and a pinned buffer, it queues the copy and returns.
      #
      # @param data [Array, Range, String, IO, Buffer, CUDeviceArray, IO::Buffer, #to_binary] numbers, or packed bytes
      # @param at [Integer] the index of the first element to write
      # @param stream [CUStream, nil]
      # @return [self]
      def write(data, at: 0, stream: nil)
        return self if native_write_packed(at, data, stream)

        Source.open(data, type) do |source|
          native_check_room(at, source.size || 0, stream)
          source.validate
          source.copy_to(self, at, stream)
        end
        self
      end

      # Copies all elements out. Between a device array and a pinned buffer, it queues the copy and returns.
      #
      # @param into [String, IO, Buffer, CUDeviceArray] a String's contents are replaced by the packed bytes
      # @param stream [CUStream, nil]
      # @return [String, IO, Buffer, CUDeviceArray] `into`
      def read(into: String.new, stream: nil)
        case into
        when String then native_read_into_string(into, stream)
        when Elements then into.write(self, stream:)
        when CU::CUTensor then into.tap { into.flatten.write(self, stream:) }
        else read_into_io(into, stream)
        end
      end

      # @return [String] the packed bytes
      def to_binary = native_read_into_string(String.new, nil)

      # @return [Array<Numeric>]
      def to_a
        numbers = native_array_with_room
        each_on_host(BULK_BYTES / element_size) { |buffer| Native.unpack(buffer, numbers) }
        numbers
      end

      # Reads the elements a chunk at a time.
      #
      # @yieldparam element [Numeric]
      # @return [self, Enumerator]
      def each(&block)
        return enum_for(:each) { size } unless block

        each_part(EACH_ELEMENTS) { |part| part.to_a.each(&block) }
        self
      end

      # @param count [Integer, nil]
      # @return [Numeric, Array<Numeric>, nil] as `Array#first` does
      def first(count = nil) = count ? view(0, at_most(count)).to_a : first(1).first

      # @param count [Integer, nil]
      # @return [Numeric, Array<Numeric>, nil] as `Array#last` does
      def last(count = nil) = count ? view(size - at_most(count), at_most(count)).to_a : last(1).first

      # @return [Boolean] whether the other has the same type and equal elements
      def ==(other)
        return true if eql?(other)
        return false unless comparable?(other)

        each_part(EACH_ELEMENTS * 16) { |part, at| return false if part.to_a != other[at, part.size].to_a }
        true
      end

      private

      def comparable?(other)
        Elements === other && !freed? && !other.freed? && size == other.size && Native.same_type?(type, other.type) # rubocop:disable Style/CaseEquality
      end

      def read_into_io(io, stream)
        unless Internal.answers?(io, :write) && io.respond_to?(:<<)
          raise TypeError, "into: must be a String, an IO, a Buffer or a CUDeviceArray, not #{Native.describe(io)}"
        end

        chunk = String.new
        each_part(BULK_BYTES / element_size) { |part| io.write(part.read(into: chunk, stream:)) }
        io
      end

      def identity = [*native_identity, size]

      def details = ["#{type}[#{size}]", *kind, freed? ? "freed" : preview]

      def preview
        shown = size > SHOWN ? [*first(SHOWN - 2), "...", last] : to_a
        "[#{shown.map { |it| Elements.show(it) }.join(", ")}]"
      rescue StandardError => e
        "(#{Internal.short_name(e.class)})"
      end
    end
  end
end
