# frozen_string_literal: true

module SGC
  module Internal
    # Where C puts a struct's fields, and how the compiler is asked to confirm it.
    class StructLayout
      IDENTIFIER = /\A[A-Za-z_]\w*\z/
      LARGEST = 1 << 20

      Field = Struct.new(:name, :offset, :type) do
        def for_extension = [name, offset, type.for_extension]
      end

      class << self
        def of(type)
          return type.__send__(:layout) if type.is_a?(Class) && type <= CU::CUStruct

          raise TypeError, "expected a type from CUStruct.define, not #{Native.describe(type)}"
        end

        # The lines that follow a source, which then compiles only if it agrees with these types.
        def checks(types)
          return "" if types.empty?

          ["", "", '#line 1 "structs"', *types.flat_map { of(_1).all }.uniq.flat_map(&:assertions), ""].join("\n")
        end

        # The type of each of a function's parameters, or nil.
        def by_parameter(types, spellings)
          spellings.map { |spelling| types.find { of(_1).name == spelling.delete_prefix("const ") } }
        end
      end

      attr_reader :name, :fields, :size, :alignment

      def initialize(name, types)
        @name = identifier(name, "a struct's name")
        raise ArgumentError, "#{name} needs at least one field" if types.empty?

        @size = 0
        @fields = types.map { |key, type| place(key, type) }
        @alignment = fields.map { _1.type.alignment }.max
        @size = aligned(alignment)
        raise RangeError, "#{name} would take #{size} bytes, and a struct can take #{LARGEST}" if size > LARGEST
      end

      def field(key)
        fields.find { _1.name == key } or
          raise ArgumentError, "#{name} has no field #{key.inspect}; its fields are #{fields.map(&:name).join(", ")}"
      end

      # The structs inside it, and then itself.
      def all = [*fields.filter_map { _1.type.layout }.flat_map(&:all), self].uniq

      def declarations
        all.map { |it| "struct #{it.name} {\n#{it.fields.map { "  #{_1.type.declaration(_1.name)};\n" }.join}};\n" }
      end

      def assertions
        of_fields = fields.map do |field|
          member = "((#{name}*)0)->#{field.name}"
          assertion("__INTADDR__(&#{member}) == #{field.offset} && sizeof(#{member}) == #{field.type.size}",
                    "its field #{field.name} in #{field.type.size} bytes at offset #{field.offset}")
        end
        [*of_fields, assertion("sizeof(#{name}) == #{size}", "#{size} bytes")]
      end

      private

      def assertion(test, claim) = %[static_assert(#{test}, "the Ruby type #{name} has #{claim}, unlike the source's");]

      def identifier(name, what)
        raise TypeError, "#{what} is a Symbol, not #{Native.describe(name)}" unless name in Symbol | String
        raise ArgumentError, "#{what} must be a name in C too, unlike #{name.inspect}" unless IDENTIFIER.match?(name)

        -name.to_s
      end

      def aligned(alignment) = (@size + alignment - 1) / alignment * alignment

      def place(key, given)
        identifier(Internal.check_type(key, Symbol, "a field's name"), "a field's name")
        type = FieldType.of(given)
        Field.new(key, aligned(type.alignment), type).tap { @size = _1.offset + type.size }
      rescue ArgumentError, TypeError => e
        raise e.exception("field #{key.inspect} of #{name}: #{e.message}"), cause: nil
      end
    end
  end
end
