# frozen_string_literal: true

module SGC
  # Host memory.
  module Memory
    # Typed host memory. A pinned one is what asynchronous copies need, and kernels can use it too; touching it waits
    # for the queued copies that use it.
    #
    # The element types are `:int`, `:long`, `:int8` to `:int64`, `:uint8` to `:uint64`, `:half` (`:float16`),
    # `:bfloat16`, `:float` (`:float32`), `:double` (`:float64`) and `:bool`.
    #
    # @example
    #   buffer = Buffer.new(:float, 4)
    #   buffer[0] = 1.5
    #   buffer[0..1].to_a # => [1.5, 0.0]
    class Buffer
      include Internal::Elements

      class << self
        # @param type [Symbol]
        # @param size [Integer]
        # @param pinned [Boolean] page-locked, in the current context; otherwise it needs no driver
        # @return [Buffer] zeroed
        def new(type, size, pinned: false) = native_new(type, size, pinned)

        # @param type [Symbol]
        # @param data [Object] whatever {CU::CUDeviceArray.from} takes
        # @param pinned [Boolean]
        # @return [Buffer]
        def from(type, data, pinned: false) = Internal::Source.build(type, data) { |size| new(type, size, pinned:) }

        # @param type [Symbol]
        # @return [Integer] the bytes of one element
        def element_size(type) = Internal::Native.element_size(type)
      end

      # @!method [](index, length = nil)
      #   @param index [Integer, Range]
      #   @return [Numeric, Buffer, nil] an element; or a view, for a Range or a start and a length
      #   @raise [IndexError] for an index outside `0...size`
      # @!method pinned?
      #   @return [Boolean]
      # @!method []=(index, value)
      #   @raise [IndexError] for an index outside `0...size`

      # @param index [Integer] in elements
      # @return [MemoryPointer]
      def offset(index) = native_offset(index_of(index) * element_size)

      # @return [Buffer] a copy of the contents
      def dup = self.class.from(type, self, pinned: pinned?)
      alias clone dup

      private

      def each_on_host(_length) = yield(self)

      def kind = ("pinned" if pinned?)
    end

    # A place in host memory, for the copies of {CU::CUMemory}.
    class MemoryPointer
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "Buffer#offset"

      # @!method offset(bytes)
      #   @param bytes [Integer] any offset may be formed; using one out of bounds raises
      #   @return [MemoryPointer]

      # YARD drops directives that stand right above `private`.
      private

      def identity = native_identity

      def details = "0x#{identity.last.to_s(16)}"
    end
  end
end
