# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # One of the numbers or booleans that a value is made of. The algorithms know values only as flat lists of them.
      #
      # `type` is what a block sees, and `element` the element type that holds it exactly. It is `original` while no
      # step has changed it.
      Field = Struct.new(:type, :element, :original) do
        def bytes = Native.element_size(element)

        def float? = type == :float || type == :number

        # The element type in which C++ can add and compare it.
        def native = Fields::NATIVE.fetch(element, element)
      end

      # Takes the values of a type apart into fields, and puts them together again, in Ruby and in C++.
      module Fields
        FLOATS = %i[half bfloat16 float double].freeze
        NATIVE = { half: :float, bfloat16: :float, uint64: :int64 }.freeze
        NAMES = { integer: "an Integer", float: "a Float", number: "a number", boolean: "true or false",
                  complex: "a Complex", nil: "nil" }.freeze
        NUMBERS = %i[integer float number].freeze
        NAN_COMPARED = "comparison of Float with NaN failed"

        class << self
          # A Symbol is quicker to look up than an Array.
          def key(elements) = elements.size == 1 ? elements[0] : elements

          # Neither of the two 16-bit types holds the other.
          def wider_float(a, b) = a == b ? a : [a, b].find { _1 == :double } || :float

          def stored(element)
            type = FLOATS.include?(element) ? :float : :integer
            Field.new(element == :bool ? :boolean : type, element, true)
          end

          # Those of a block's result. `float` is the element type of a Float.
          def computed(type, float)
            case type
            when Array then type.flat_map { |part| computed(part, float) }
            when :complex then computed(%i[float float], float)
            when :integer then [Field.new(type, :int64, false)]
            when :float, :number then [Field.new(type, float, false)]
            else [Field.new(:boolean, :bool, false)]
            end
          end

          def count(type) = computed(type, :double).size

          # Takes a value off the front of a list of fields.
          def value(type, fields)
            case type
            when Array then type.map { |part| value(part, fields) }
            when :complex then Complex(fields.shift, fields.shift)
            when :nil then fields.shift.then { nil }
            else fields.shift
            end
          end

          # The same for C++ expressions.
          def expression(type, fields)
            case type
            when Array then "#{Blocks.cpp_type(type)}{#{type.map { |part| expression(part, fields) }.join(", ")}}"
            when :complex then "sgc::Complex{#{fields.shift(2).join(", ")}}"
            when :nil then fields.shift.then { "sgc::Nil()" }
            else fields.shift
            end
          end

          def parts(type, expression)
            case type
            when Array then type.flat_map.with_index { |part, index| parts(part, "#{expression}._#{index}") }
            when :complex then ["#{expression}.real", "#{expression}.imaginary"]
            when :nil then ["false"]
            else [expression]
            end
          end

          def check_order(type)
            return if ([type].flatten - NUMBERS).empty?

            raise ArgumentError, "comparison of #{describe(type)} failed: only numbers and Arrays of them have an order"
          end

          def describe(type) = type.is_a?(Array) ? "[#{type.map { describe(_1) }.join(", ")}]" : NAMES.fetch(type)
        end
      end
    end
  end
end
