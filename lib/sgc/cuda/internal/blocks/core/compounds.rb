# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # Reads and writes what lies at a pointer to bytes. `Internal::FieldType#for_blocks` makes the layouts.
        module Compounds
          include Basics

          private

          # A struct and a fixed array are not copied, but stand for their place.
          def read_at(bytes, layout)
            kind, _, detail, count = layout
            case kind
            when :scalar then cells(bytes, detail, 1)[0]
            when :complex then __complex(*cells(bytes, detail, 2).to_a)
            when :float8 then __pure(:float, :from_float8, cells(bytes, :uint8, 1)[0], detail)
            when :list then list_at(bytes, detail, count)
            when :struct then __struct(bytes, detail)
            else __refuse("a :pointer field cannot be used in a block; capture the array itself")
            end
          end

          def write_at(bytes, layout, value)
            kind, _, detail, count = layout
            case kind
            when :scalar then cells(bytes, detail, 1)[0] = value
            when :complex then write_all(cells(bytes, detail, 2), parts_of(value))
            when :float8 then cells(bytes, :uint8, 1)[0] = float8(number(value).to_f, detail)
            when :list then write_all(list_at(bytes, detail, count), value)
            else __refuse("a whole struct or a :pointer cannot be assigned in a block; assign each of its numbers")
            end
          end

          def parts_of(value) = kind?(value, :complex) ? value.rect : [number(value), 0]

          def cells(bytes, type, count) = __array(__at(bytes, 0, type), [count], [1])

          def list_at(bytes, element, count)
            element.first == :scalar ? cells(bytes, element.last, count) : __array(bytes, [count], [1], element)
          end

          def write_all(list, values)
            __refuse("an array field takes an Array, not %s; use `to_a`", values) unless kind?(values, :tuple)
            __refuse("an array field takes an Array of its own size") unless values.size == list.size
            values.each_with_index { |value, index| list[index] = value }
            __replaced(list)
          end

          def float8(value, exponent_bits)
            is_too_large = __checks? && !__pure(:boolean, :fits_float8, value, exponent_bits)
            raise RangeError, "a Float is too large for its array's type" if is_too_large

            __pure(:integer, :to_float8, value, exponent_bits)
          end
        end

        # An element of an array of structs. The compiler sends each of the program's calls to `field`.
        module Structs
          include Compounds

          private

          def field(name, *value)
            bytes, fields = __parts(self)
            _, offset, layout = fields.find { |own, _, _| own == name }
            __refuse("the struct has no field %s, and no other method on the GPU", name) unless layout
            place = __field(bytes, offset)
            value.empty? ? read_at(place, layout) : write_at(place, layout, *value)
          end
        end
      end
    end
  end
end
