# frozen_string_literal: true

module SGC
  module Internal
    # The type of a struct's field, as C, the extension and the compiler of blocks each need it.
    class FieldType
      C_NAMES = { half: "__half", bfloat16: "__nv_bfloat16" }.freeze
      HEADERS = { "__half" => "cuda_fp16.h", "__nv_bfloat16" => "cuda_bf16.h" }.freeze
      VECTOR_BASES = {
        char: :int8, uchar: :uint8, short: :int16, ushort: :uint16, int: :int32, uint: :uint32, long: :int64,
        ulong: :uint64, longlong: :int64, ulonglong: :uint64, float: :float, double: :double
      }.freeze
      VECTORS = VECTOR_BASES.flat_map { |name, base| (1..4).map { [:"#{name}#{_1}", [base, _1]] } }.to_h.freeze
      # Each has its name in C, and its layout for blocks.
      COMPOUNDS = {
        complex64: ["float2", [:complex, 8, :float]], complex128: ["double2", [:complex, 16, :double]],
        float8_e4m3: ["unsigned char", [:float8, 1, 4]], float8_e5m2: ["unsigned char", [:float8, 1, 5]],
        pointer: ["void*", [:pointer, 8]]
      }.freeze
      COMPLEX_PARTS = { complex64: :float, complex128: :double }.freeze

      class << self
        def of(type)
          case type
          when Array then list(*pair(type))
          when Class then of_struct(type, StructLayout.of(type))
          when *VECTORS.keys then vector(type, *VECTORS[type])
          when *COMPOUNDS.keys then new(type, *COMPOUNDS[type])
          else scalar(Native.plain_type(type))
          end
        end

        # Whether an element type is more than one plain number.
        def compound?(type) = type.is_a?(Class) || COMPOUNDS.key?(type)

        private

        def pair(type)
          return [of(type.first), type.last] if type in [_, Integer => count] and count.positive? # rubocop:disable Style/AndOr

          raise ArgumentError, "a fixed array is a type and a count of at least 1, not #{type.inspect}"
        end

        def scalar(type)
          new(type, C_NAMES[type] || Native.storage_type(type), [:scalar, Native.element_size(type), type])
        end

        def list(element, count, name: element.c_name, counts: [count, *element.counts], alignment: element.alignment)
          new([element.for_extension, count], name, [:list, element.size * count, element.for_blocks, count],
              alignment:, counts:, layout: element.layout)
        end

        def vector(name, base, lanes)
          element = scalar(base)
          alignment = lanes == 3 ? element.size : [element.size * lanes, 16].min
          list(element, lanes, name: name.to_s, counts: [], alignment:)
        end

        def of_struct(type, layout)
          fields = layout.fields.map { [_1.name, _1.offset, _1.type.for_blocks] }
          new(type, layout.name, [:struct, layout.size, fields], alignment: layout.alignment, layout:)
        end
      end

      # `for_blocks` starts with a kind and a size. `layout` is that of the struct in it, if any.
      attr_reader :for_extension, :c_name, :for_blocks, :alignment, :counts, :layout

      def initialize(for_extension, c_name, for_blocks, alignment: for_blocks[1], counts: [], layout: nil)
        @for_extension = for_extension
        @c_name = c_name
        @for_blocks = for_blocks
        @alignment = alignment
        @counts = counts
        @layout = layout
      end

      def size = for_blocks[1]

      # @return [:floats, :integers, nil] nil for what C code often keeps in another type, as it does a :half
      def kind
        case Array(for_extension).flatten.first
        when :float, :double then :floats
        when :int16, :int32, :int64, :uint16, :uint32, :uint64 then :integers
        end
      end

      def declaration(name) = "#{c_name} #{name}#{counts.map { "[#{_1}]" }.join}"
    end
  end
end
