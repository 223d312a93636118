# frozen_string_literal: true

module SGC
  module CU
    # Typed, sized device memory. It goes wherever a {CUDevicePtr} does, and has the element types of a {Buffer}.
    #
    # Its own operations come after the work already queued on it and before later work, on whichever streams.
    #
    # Every constructor but {.view} takes `memory:` (`:device`, `:managed` or `:shareable`) and `allocator:` (a
    # {CUMemoryPool} or `:plain`), and works in the current context.
    #
    # @example
    #   array = CUDeviceArray.from(:int, 1..5)
    #   array[1..2].fill(0)
    #   array.to_a # => [1, 0, 0, 4, 5]
    class CUDeviceArray
      include Internal::Elements

      Native = Internal::Native
      GENERATED_AT_ONCE = 1 << 20
      QUIETLY_DOWNLOADED = 1_000_000
      # Each is followed by the number that takes it back.
      HINTS = { read_mostly: 1, preferred_location: 3, accessed_by: 5 }.freeze
      private_constant :Native, :HINTS, :GENERATED_AT_ONCE, :QUIETLY_DOWNLOADED

      class << self
        # @param type [Symbol]
        # @param size [Integer]
        # @param memory [:device, :managed, :shareable]
        # @param allocator [CUMemoryPool, :plain, nil] by default the current stream context's, or the default pool
        # @return [CUDeviceArray] with its contents unset
        def new(type, size, memory: :device, allocator: nil) = native_new(type, size, memory, allocator)

        # @param (see .new)
        # @return [CUDeviceArray]
        def zeros(type, size, memory: :device, allocator: nil)
          fill(type, size, :bool.equal?(type) ? false : 0, memory:, allocator:)
        end

        # @param (see .new)
        # @param value [Numeric, Boolean]
        # @return [CUDeviceArray]
        def fill(type, size, value, memory: :device, allocator: nil)
          # Refuses a bad value before anything is allocated.
          Native.check_element(type, value)
          new(type, size, memory:, allocator:).fill(value)
        end

        # @example
        #   File.open("weights.f32", "rb") { |file| CUDeviceArray.from(:float, file) }
        # @param type [Symbol]
        # @param data [Array, Range, String, IO, Buffer, CUDeviceArray, IO::Buffer, #to_binary] numbers or packed
        #   bytes; a contiguous MemoryView serves too
        # @return [CUDeviceArray]
        # @raise [TypeError] if the source's element type is known and differs
        def from(type, data, memory: :device, allocator: nil)
          Internal::Source.build(type, data) { |size| new(type, size, memory:, allocator:) }
        end

        # @param pointer [CUDevicePtr, CUDeviceArray] which the view keeps alive
        # @param type [Symbol]
        # @param size [Integer]
        # @return [CUDeviceArray] over existing memory
        def view(pointer, type, size)
          Internal.check_type(pointer, CUDevicePtr, "the pointer") unless pointer in CUDeviceArray | CUTensor
          Native.view(pointer, type, 0, size)
        end

        # The memory that a process has shared, in the current context. Nothing is copied. `free` closes it.
        #
        # @param token [String] from {#share}, or from that of a contiguous {CUTensor}
        # @return [CUDeviceArray]
        # @raise [CUInvalidValueError] if the token is damaged
        # @raise [CUInvalidHandleError] if the owner has freed the memory, or has ended
        def open(token) = Internal::Token.open_array(token)

        # @param (see .new)
        # @param first [Numeric]
        # @param step [Numeric]
        # @return [CUDeviceArray] `first + i * step` at each index
        def ascending(type, size, first = 0, step = 1, memory: :device, allocator: nil)
          native_ascending(type, size, memory, allocator, first, step)
        end

        # @param (see .new)
        # @yieldparam index [Integer]
        # @yieldreturn [Numeric]
        # @return [CUDeviceArray]
        def generate(type, size, memory: :device, allocator: nil)
          raise ArgumentError, "generate needs a block" unless block_given?

          array = new(type, size, memory:, allocator:)
          0.step(size - 1, GENERATED_AT_ONCE) do |at|
            array.write(Array.new([GENERATED_AT_ONCE, size - at].min) { |index| yield at + index }, at:)
          end
          array
        end

        # One seed gives one result on every GPU.
        #
        # @param (see .new)
        # @param range [Range]
        # @param seed [Integer, nil] by default drawn from the current stream context's `random`, or from `Random`
        # @return [CUDeviceArray] uniform over the range
        def random(type, size, range, seed: nil, memory: :device, allocator: nil)
          native_random(type, size, memory, allocator, bounded(range), Internal.seed_from(seed), false)
        end

        # @param (see .random)
        # @return [CUDeviceArray] what {.random} gives, sorted
        def sorted_random(type, size, range, seed: nil, memory: :device, allocator: nil)
          native_random(type, size, memory, allocator, bounded(range), Internal.seed_from(seed), true)
        end

        private

        def warn_once_of_cpu(size)
          return if @has_warned

          @has_warned = true
          warn "this downloads #{size} elements and goes through them on the CPU; put .gpu before the method " \
               "to run it on the GPU (see docs/enumerable.md)", uplevel: 2
        end

        def bounded(range)
          ends = [Internal.check_type(range, Range, "the range").begin, range.end]
          raise ArgumentError, "a random range needs both ends, not #{range.inspect}" if ends.include?(nil)

          range
        end
      end

      # @!method context
      #   @return [CUContext]
      # @!method managed?
      #   @return [Boolean] whether the host sees the memory too
      # @!method [](*where)
      #   Indexes as an Array does. Reading an element waits for the work queued on it.
      #   @param where [Integer, Range, Array(Integer, Integer)]
      #   @return [Numeric, CUDeviceArray, nil] an element; or a view, for a Range or a start and a length
      # @!method address
      #   @return [Integer]
      # @!method offset(bytes)
      #   @param bytes [Integer]
      #   @return [CUDevicePtr]

      # @return [CUDevicePtr]
      def pointer = offset(0)

      # @param shape [Array<Integer>] of which one may be -1, for whatever is left
      # @return [CUTensor] a view of these elements
      def reshape(*shape) = CUTensor.__send__(:over, view(0, size), [size]).reshape(*shape)

      # (see CUDevicePtr#attribute)
      def attribute(name) = pointer.attribute(name)

      # Sets an element to a number, or a Range or a start and a length to as many elements.
      #
      # @raise [IndexError] outside the array, which cannot grow
      def []=(*where, value)
        single = one_index?(where)
        part = single ? slice_view(where.first, 1) : slice_view(*where)
        if !part || (single && part.empty?)
          raise IndexError,
                "index #{where.join(", ")} is outside the array of #{size}"
        end

        single ? part.fill(value) : replace_part(part, value)
      end

      # @example
      #   prices.gpu.select { |price| price > 100 }.sum
      # @param precision [:double, :single] of the blocks' Floats
      # @param seed [Integer, nil] for `rand` in the blocks
      # @return [CUEnumerator] whose blocks run on the GPU
      def gpu(precision: :double, seed: nil)
        return CUEnumerator.__send__(:over, self, precision, seed) if seed || precision != :double || frozen?

        # An enumerator never changes, and making one is a tenth of a small call.
        @gpu ||= CUEnumerator.__send__(:over, self, precision, seed)
      end

      # Reads the elements a chunk at a time, so Enumerable's methods run on the CPU. {#gpu} has those that do not.
      #
      # @yieldparam element [Numeric]
      # @return [self, Enumerator]
      def each
        CUDeviceArray.__send__(:warn_once_of_cpu, size) if block_given? && size > QUIETLY_DOWNLOADED
        super
      end

      # @param memory [:device, :managed, :shareable] by default `:managed` if this array is, and else `:device`
      # @param context [CUContext] by default this array's; it may be on another device
      # @return [CUDeviceArray] a copy of the contents
      def copy(memory: managed? ? :managed : :device, context: self.context)
        Internal.inside(Internal.check_type(context, CUContext, "context:")) { self.class.from(type, self, memory:) }
      end

      # Lets this user's other processes {.open} an array of `memory: :shareable`, or a view of one. It waits for the
      # work queued on the array, which is from then on never collected, only freed.
      #
      # @return [String] a printable token; whoever has it can write to the whole allocation
      def share = Internal::Token.of_memory(self, [size], [1])

      # @return [CUDeviceArray] a copy of the contents
      def dup = copy
      alias clone dup

      # Queues a move of managed memory to where it will be used, which spares the page faults.
      #
      # @param device [CUDevice, Integer, :host]
      # @return [self]
      def prefetch(device = context.device) = tap { native_prefetch(ordinal_of(device)) }

      # Tells the driver how managed memory will be used.
      #
      # @param hint [Symbol] `:read_mostly`, `:preferred_location` or `:accessed_by`
      # @param device [CUDevice, Integer, :host] what the last two are about
      # @param set [Boolean] false takes the hint back
      # @return [self]
      def advise(hint, device = context.device, set: true)
        advice = HINTS[hint] or raise ArgumentError, "the hint is one of #{HINTS.keys}, not #{Native.describe(hint)}"
        tap { native_advise(set ? advice : advice + 1, ordinal_of(device)) }
      end

      private

      def ordinal_of(device) = device == :host ? nil : Internal.device(device).ordinal

      def one_index?(where) = where.size == 1 && Integer === where.first # rubocop:disable Style/CaseEquality

      def replace_part(part, data)
        count = Internal::Source.open(data, type, &:size)
        raise ArgumentError, "cannot replace #{part.size} elements with #{count}" if count && count != part.size

        part.write(data)
      end

      def each_on_host(length)
        host = Buffer.new(type, [length, size].min)
        each_part(length) { |part| yield part.read(into: part.size == host.size ? host : host[0, part.size]) }
      ensure
        host&.free
      end

      def kind = ("managed" if managed?)
    end
  end
end
