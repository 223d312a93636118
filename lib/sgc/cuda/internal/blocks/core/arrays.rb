# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # What device arrays and tensors share. Their parts are a pointer, the sizes, the strides and perhaps a layout.
        module Elements
          include Compounds

          def shape = __parts(self)[1]
          def size = shape.inject(1) { |count, size| __pure(:integer, :multiply, count, size) }
          def [](*indices) = layout ? read_at(bytes(indices), layout) : loaded(__load(pointer, offset(indices)))

          def []=(*indices, value)
            layout ? write_at(bytes(indices), layout, value) : __store(pointer, offset(indices), storable(value))
          end

          def atomic_add(*indices, value)
            place = atomic_offset(indices)
            return __effect(:float, :atomic_add, pointer, place, storable(value)) if floats?

            before = loaded(__effect(:integer, :atomic_add, pointer, place, whole_number(value)))
            storable(before + value)
            before
          end

          def atomic_min(*indices, value) = extreme(:atomic_min, atomic_offset(indices), value)
          def atomic_max(*indices, value) = extreme(:atomic_max, atomic_offset(indices), value)

          def compare_and_swap(*indices, expected, value)
            __refuse("`compare_and_swap` needs an array of integers") if floats?
            place = atomic_offset(indices)
            loaded(__effect(:integer, :compare_and_swap, pointer, place, storable(expected), storable(value)))
          end

          private

          def pointer = __parts(self).first
          def type = __element(pointer)
          def layout = __size(self) == 4 && __parts(self).last
          def bytes(indices) = __at(pointer, __pure(:integer, :multiply, offset(indices), layout[1]), :uint8)
          def floats? = one_of?(:float, :double, :half, :bfloat16)
          def one_of?(*types) = types.include?(type)

          def offset(indices)
            __refuse("give one Integer index for each dimension, and no slice") if indices.size != shape.size
            axis = -1
            indices.inject(0) do |sum, index|
              axis += 1
              moved(sum, place(index, shape[axis]), __parts(self)[2][axis])
            end
          end

          def moved(offset, place, stride)
            distance = __same?(stride, 1) ? place : __pure(:integer, :multiply, place, stride)
            __same?(offset, 0) ? distance : __pure(:integer, :add, offset, distance)
          end

          def place(index, size)
            __refuse("an index must be an Integer, not %s", index) unless kind?(index, :integer)
            place = __pure(:integer, :from_start, index, size)
            if __checks? && __pure(:boolean, :is_outside, place, size)
              raise IndexError, "index %<detail>d is outside the array", index
            end

            place
          end

          def atomic_offset(indices)
            __refuse("an array from `thread.local` has no atomics") if __local?(pointer)
            return offset(indices) if one_of?(:int32, :uint32, :int64, :uint64, :float, :double)

            __refuse("atomics need an array of :int32, :uint32, :int64, :uint64, :float or :double")
          end

          def extreme(function, place, value)
            return loaded(__effect(:integer, function, pointer, place, storable(value))) unless floats?
            raise ArgumentError, "comparison with NaN failed" if nan(value)

            __effect(:float, function, pointer, place, storable(value).to_f)
          end

          def loaded(value)
            raise RangeError, "a :uint64 is 2**63 or more" if __checks? && type == :uint64 && value.negative?

            value
          end

          def whole_number(value)
            raise TypeError, "an array of integers takes an Integer, not a Float" if kind?(value, :float)

            integer(value)
          end

          def storable(value)
            return truth(value) if type == :bool

            checked = floats? ? number(value) : whole_number(value)
            return checked if !__checks? || __pure(:boolean, :holds, pointer, checked)
            raise RangeError, "a Float is too large for its array's type" if kind?(value, :float)

            raise RangeError, "%<detail>d is outside the range of its array's type", value
          end

          def truth(value) = kind?(value, :boolean) ? value : __refuse("a :bool is true or false, not %s", value)
        end

        # A CUDeviceArray, or one dimension of shared or local memory.
        module Arrays
          include Elements
          include Enumerables

          def size = shape.first
          alias length size
          def empty? = size.zero?
          def first = (self[0] unless empty?)
          def last = (self[-1] unless empty?)
          def each = size.times { |index| yield self[index] }.then { self }
          def to_a = elements(0, __known(size, "the size of an array that becomes an Array"))

          private

          def elements(first, last)
            return first < last ? [self[first]] : [] if last - first < 2

            [*elements(first, (first + last) / 2), *elements((first + last) / 2, last)]
          end
        end

        # A CUTensor, or several dimensions of shared memory.
        module Tensors
          include Elements

          def strides = __parts(self)[2]
        end
      end
    end
  end
end
