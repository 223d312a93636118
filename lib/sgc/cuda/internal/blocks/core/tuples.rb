# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # An Array whose size is known. Its elements may differ in kind, so each loop over them is written out.
        module Tuples
          include Enumerables

          def size = __size(self)
          alias length size
          def empty? = size.zero?
          def to_a = self
          def freeze = self

          def first
            value, = self
            value
          end

          def last
            *, value = self
            value
          end

          def [](index)
            place = __pure(:integer, :from_start, integer(index), size)
            raise IndexError, "index %<detail>d is outside the Array", index if place.negative? | (place >= size)

            at_place(place)
          end

          def each(&)
            return self if empty?

            front, back = halves
            size == 1 ? yield(first) : [front.each(&), back.each(&)]
            self
          end

          def map(&)
            return empty? ? self : [yield(first)] if size < 2

            front, back = halves
            [*front.map(&), *back.map(&)]
          end

          def ==(other)
            return never_equal(other) unless kind?(other, :tuple)
            return size == other.size if size != other.size || empty?

            front, back = halves
            others_front, others_back = other.halves
            size == 1 ? first == other.first : front == others_front && back == others_back
          end

          def minmax = [min, max]

          private

          # Halving keeps the calls shallow.
          def halves = [__slice(self, 0, size / 2), __slice(self, size / 2, size)]

          def at_place(place)
            return first if size < 2

            front, back = halves
            place < front.size ? front.at_place(place) : back.at_place(place - front.size)
          end
        end
      end
    end
  end
end
