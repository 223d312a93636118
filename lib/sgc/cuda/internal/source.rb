# frozen_string_literal: true

module SGC
  module Internal
    # Whatever `from` and `write` take, as chunks that a copy can read. No chunk is a second full-size copy.
    class Source
      CHUNK_BYTES = 16 << 20
      # The classes of Numo and Cumo, and the `pack` formats of MemoryViews.
      ELEMENT_TYPES = {
        "SFloat" => :float, "DFloat" => :double, "HFloat" => :half, "Int8" => :int8, "Int16" => :int16,
        "Int32" => :int32, "Int64" => :int64, "UInt8" => :uint8, "UInt16" => :uint16, "UInt32" => :uint32,
        "UInt64" => :uint64, "f" => :float, "e" => :float, "d" => :double, "E" => :double, "c" => :int8, "C" => :uint8,
        "s" => :int16, "S" => :uint16, "l" => :int32, "L" => :uint32, "i" => :int32, "I" => :uint32, "q" => :int64,
        "Q" => :uint64, "j" => :int64, "J" => :uint64, "l!" => :int64, "L!" => :uint64, "l_" => :int64, "L_" => :uint64
      }.freeze

      class << self
        # Yields the source, which is valid for the block.
        def open(data, type, &)
          case data
          when String then yield whole(data, data.bytesize, type)
          when Elements then yield whole(data, data.nbytes, type, data.tap { Native.check(data) }.type)
          when Array, Range, Enumerator::ArithmeticSequence then yield Numbers.new(data, type)
          when IO::Buffer then yield Bytes.new(data.size, type) { |at, length| data.get_string(at, length) }
          else open_foreign(data, type, &)
          end
        end

        def build(type, data) = Source.open(data, type) { |source| source.build { |size| yield size } } # rubocop:disable Style/ExplicitBlockArgument

        private

        def open_foreign(data, type)
          case data
          when CU::CUTensor then yield whole(data, data.nbytes, type, data.tap { Native.check(data) }.type)
          when Native.method(:memory_view?)
            Native.with_memory_view(data) { |place, nbytes, format| yield whole(place, nbytes, type, type_of(format)) }
          else yield by_methods(data, type)
          end
        end

        def by_methods(data, type)
          if Internal.answers?(data, :to_binary) then binary(data, type)
          elsif Internal.answers?(data, :read) && Internal.answers?(data, :eof?) then Stream.new(data, type)
          else
            raise TypeError, "expected an Array, a Range, a String, an IO, a Buffer, a CUDeviceArray, an IO::Buffer, " \
                             "a MemoryView or an object with to_binary, not #{Native.describe(data)}"
          end
        end

        def binary(data, type)
          check_element(type, type_of(narray_name(data.class)))
          bytes = Internal.check_type(data.to_binary, String, "the result of to_binary")
          whole(bytes, bytes.bytesize, type)
        end

        # A subclass has its parent's elements. NArray and Struct are parents that tell nothing of them.
        def narray_name(kind)
          names = kind.ancestors.grep(Class).filter_map { |ancestor| ancestor.name.to_s[/\A[NC]umo::(\w+)\z/, 1] }
          names.find { |name| ELEMENT_TYPES.key?(name) } || (names - %w[NArray Struct]).first
        end

        def type_of(name) = name && ELEMENT_TYPES.fetch(name.delete("<"), name)

        def whole(data, nbytes, type, own_type = nil)
          check_element(type, own_type)
          Whole.new(data, nbytes, type)
        end

        def check_element(type, own_type)
          return if own_type.nil? || (!own_type.is_a?(String) && Native.same_type?(type, own_type))

          raise TypeError, "expected elements of #{type.inspect}, not of #{own_type.inspect}"
        end
      end

      # @return [Integer, nil] the number of elements, unless only reading them all can tell
      attr_reader :size

      def initialize(nbytes, type)
        @type = type
        @width = Native.element_size(type)
        @size = nbytes && count(nbytes)
      end

      # Raises now what a later chunk would, so that a failed write changes nothing.
      def validate = nil

      def copy_to(target, at, stream)
        each_chunk do |chunk, length|
          Native.write(target, at * @width, chunk, length * @width, stream)
          at += length
        end
        target
      end

      # Makes memory of the source's size with the block, and fills it.
      def build(&)
        return build_from_pieces(&) unless size

        made = yield size
        done = copy_to(made, 0, nil)
      ensure
        made&.free unless done
      end

      private

      def build_from_pieces
        pieces = []
        each_chunk { |chunk, length| pieces << yield(length).write(chunk) }
        whole = yield pieces.sum(&:size)
        pieces.reduce(0) { |at, piece| whole.write(piece, at:) && (at + piece.size) }
        whole
      ensure
        pieces.each(&:free)
      end

      def count(nbytes)
        return nbytes / @width if (nbytes % @width).zero?

        raise ArgumentError, "#{nbytes} bytes are no whole number of #{@type.inspect} elements of #{@width} bytes"
      end

      def each_span(per_chunk) = 0.step(size - 1, per_chunk) { |first| yield first, [per_chunk, size - first].min }

      # Memory that a copy can read as it is.
      class Whole < Source
        def initialize(data, nbytes, type)
          super(nbytes, type)
          @data = data
        end

        # Yields each chunk and its number of elements.
        def each_chunk = yield(@data, size)
      end

      # Ruby numbers.
      class Numbers < Source
        def initialize(numbers, type)
          @numbers = numbers
          super(length * Native.element_size(type), type)
        end

        def validate = (each_chunk { nil } if size * @width > CHUNK_BYTES)

        def each_chunk
          each_span(CHUNK_BYTES / @width) do |first, length|
            packed = Native.pack(@type, slice(first, length), first)
            yield packed, length
          ensure
            packed&.free
          end
        end

        private

        def length
          return @numbers.size if @numbers.is_a?(Array)
          if @numbers.is_a?(Range) && !@numbers.begin.is_a?(Integer)
            raise TypeError, "a Range of elements must be of Integers, not #{@numbers.inspect}"
          end
          raise RangeError, "#{@numbers.inspect} has no end" unless @numbers.size&.finite?

          @numbers.size
        end

        def slice(first, length)
          case @numbers
          when Array then length == @numbers.size ? @numbers : Array(@numbers[first, length])
          when Range then Array(@numbers.begin + first...@numbers.begin + first + length)
          else (@all ||= @numbers.to_a)[first, length]
          end
        end
      end

      # Bytes that a block fetches by offset and length.
      class Bytes < Source
        def initialize(nbytes, type, &fetch)
          super(nbytes, type)
          @fetch = fetch
        end

        def each_chunk
          each_span(CHUNK_BYTES / @width) do |first, length|
            chunk = @fetch.call(first * @width, length * @width)
            yield chunk, length
            chunk.clear
          end
        end
      end

      # The rest of an IO.
      class Stream < Source
        NUMPY_SIGNATURE = "\x93NUMPY".b.freeze

        def initialize(io, type)
          @io = io
          super(bytes_left, type)
          Stream.warn_of_numpy(io) if (io in File) && size && io.pos.zero?
        end

        def self.warn_of_numpy(file)
          return if @has_warned || file.size < NUMPY_SIGNATURE.size
          return unless file.read(0) && file.pread(NUMPY_SIGNATURE.size, 0) == NUMPY_SIGNATURE

          @has_warned = true
          warn "sgc-cuda: this is a .npy file, whose header is read as elements here; CUTensor.load reads its array"
        end

        # A subclass may change what `read` gives. Reading nothing raises for a File that is only open for writing.
        def copy_to(target, at, stream)
          is_plain = size && @io.instance_of?(File) && @io.read(0)
          return super unless is_plain && Native.read_file(target, at, size, @io, @io.pos, stream)

          @io.pos += size * @width
          target
        end

        def each_chunk
          total = 0
          reused = String.new if reads_into_a_string?
          while (chunk = @io.read(chunk_bytes, *reused))
            total += chunk.bytesize
            count(total)
            yield chunk, chunk.bytesize / @width
          end
          raise IOError, "the IO had #{total} bytes left, not #{size * @width}" if size && total != size * @width
        ensure
          reused&.clear
        end

        private

        def reads_into_a_string? = @io.method(:read).arity.negative? && @io.respond_to?(:pread)

        def chunk_bytes = CHUNK_BYTES / @width * @width

        def bytes_left
          sized = @io.respond_to?(:stat) ? @io.stat.file? && @io.stat.size.positive? : @io.respond_to?(:string)
          [(@io.respond_to?(:size) ? @io.size : @io.stat.size) - @io.pos, 0].max if sized
        end
      end
    end
  end
end
