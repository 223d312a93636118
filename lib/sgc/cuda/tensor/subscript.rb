# frozen_string_literal: true

module SGC
  module Internal
    # What an index selects along one dimension of a tensor.
    module Subscript
      class << self
        # The start, the number of elements and the step. An Integer gives only the start.
        def of(index, size, axis)
          case index
          when Integer then [start(index, index, size, size - 1, axis)]
          when Range then stepped(index, 1, size, axis)
          when Enumerator::ArithmeticSequence then stepped(index, integer(index.step), size, axis)
          else raise TypeError, "an index must be an Integer or a Range, not #{Native.describe(index)}"
          end
        end

        private

        def integer(number) = Internal.check_type(number, Integer, "an index")

        def from_start(index, size) = integer(index).negative? ? index + size : index

        def start(index, given, size, last, axis)
          from_start(index, size).tap do |at|
            next if at.between?(0, last) && last >= 0

            raise IndexError, "index #{given.inspect} is outside dimension #{axis}, which has #{size} elements"
          end
        end

        def stepped(range, step, size, axis)
          raise ArgumentError, "the step of #{range.inspect} must be positive" unless step.positive?

          first = start(range.begin || 0, range, size, size, axis)
          stop = [from_start(range.end || size, size) + (range.exclude_end? ? 0 : 1), size].min
          [first, [(stop - first + step - 1) / step, 0].max, step]
        end
      end
    end
  end
end
