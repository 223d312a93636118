# frozen_string_literal: true

module SGC
  module Internal
    # Where C puts a struct's fields, and how the compiler is asked to confirm it.
    class StructLayout
      IDENTIFIER = /\A[A-Za-z_]\w*\z/
      LARGEST = 1 << 20

      # Tells floats from integers, in arrays too. Any other type is neither, and bytes may stand for anything.
      KINDS = <<~CUDA.tr("\n", " ")
        template <class T> struct __sgc_kind { enum { floats = 0, integers = 0 }; };
        template <class T, size_t N> struct __sgc_kind<T[N]> : __sgc_kind<T> {};
        template <> struct __sgc_kind<float> { enum { floats = 1, integers = 0 }; };
        template <> struct __sgc_kind<double> : __sgc_kind<float> {};
        template <> struct __sgc_kind<int> { enum { floats = 0, integers = 1 }; };
        #{["unsigned", "short", "unsigned short", "long", "unsigned long", "long long", "unsigned long long"]
          .map { "template <> struct __sgc_kind<#{_1}> : __sgc_kind<int> {};" }.join("\n")}
      CUDA

      Field = Struct.new(:name, :offset, :type) do
        def for_extension = [name, offset, type.for_extension]
      end

      class << self
        def of(type)
          return type.__send__(:layout) if type.is_a?(Class) && type <= CU::CUStruct

          raise TypeError, "expected a type from CUStruct.define, not #{Native.describe(type)}"
        end

        def declarations(types)
          layouts = within(types)
          headers = layouts.flat_map(&:fields).filter_map { FieldType::HEADERS[_1.type.c_name] }.uniq
          [*headers.map { "#include <#{_1}>\n" }, *layouts.map(&:declaration)].join("\n")
        end

        # The lines that follow a source, which then compiles only if it agrees with these types.
        def checks(types)
          return "" if types.empty?

          assertions = within(types).flat_map(&:assertions)
          ["", "", '#line 1 "structs"', KINDS, *assertions, ""].join("\n")
        end

        # The type of each of a function's parameters, or nil.
        def by_parameter(types, spellings)
          spellings.map { |spelling| types.find { of(_1).name == spelling.delete_prefix("const ") } }
        end

        private

        def within(types) = types.flat_map { of(_1).all }.uniq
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

      def declaration = "struct #{name} {\n#{fields.map { "  #{_1.type.declaration(_1.name)};\n" }.join}};\n"

      def assertions
        of_fields = fields.map do |field|
          member = "((#{name}*)0)->#{field.name}"
          assertion("__INTADDR__(&#{member}) == #{field.offset} && sizeof(#{member}) == #{field.type.size}",
                    "its field #{field.name} in #{field.type.size} bytes at offset #{field.offset}")
        end
        of_kinds = fields.filter_map { kind_assertion(_1) }
        [*of_fields, *of_kinds, assertion("sizeof(#{name}) == #{size}", "#{size} bytes")]
      end

      private

      def assertion(test, claim) = %[static_assert(#{test}, "the Ruby type #{name} has #{claim}, unlike the source's");]

      def kind_assertion(field)
        own = field.type.kind or return
        other = own == :floats ? :integers : :floats
        assertion("!__sgc_kind<decltype(((#{name}*)0)->#{field.name})>::#{other}", "#{own} in its field #{field.name}")
      end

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
