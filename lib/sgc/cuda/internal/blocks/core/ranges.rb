# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # A Range of numbers. Either end may be nil.
        module Ranges
          include Enumerables

          def begin = __parts(self).first
          def end = __parts(self).last
          def exclude_end? = __exclusive?(self)

          def cover?(value)
            return false if kind?(value, :nil) || kind?(value, :boolean) || kind?(value, :symbol)

            (self.begin.nil? || self.begin <= number(value)) && !past?(value)
          end
          alias === cover?
          alias include? cover?

          def each
            value = integer(self.begin)
            until past?(value)
              yield value
              break if !exclude_end? && value == self.end

              # Below an Integer end there is always room for one more.
              value = kind?(self.end, :integer) ? __pure(:integer, :add, value, 1) : value + 1
            end
            self
          end

          def reverse_each(&)
            block_given? ? last_integer.downto(integer(self.begin), &).then { self } : __enumerator(self, :reverse_each)
          end

          def step(stride, &)
            raise ArgumentError, "step must be positive" unless integer(stride).positive?
            return __enumerator(self, :step, stride) unless block_given?

            integer(self.begin).step(self.end && last_integer, stride, &)
            self
          end

          def size = members? ? last_integer - self.begin + 1 : 0
          def min(&order) = order ? best { |a, b| yield(a, b).negative? } : (self.begin if members?)
          def max(&order) = order ? best { |a, b| yield(a, b).positive? } : (last_integer if members?)

          private

          def members? = !past?(integer(self.begin))
          def last_integer = exclude_end? ? integer(self.end) - 1 : integer(self.end)

          def random_member
            first = number(self.begin)
            raise ArgumentError, "rand needs something to choose from" if past?(first)
            return first + __effect(:integer, :random_below, size) if [first, self.end].all? { kind?(_1, :integer) }

            first + (__effect(:float, :random_float) * (self.end - first))
          end

          # NaN is past every end.
          def past?(value) = !(self.end.nil? || (exclude_end? ? value < self.end : value <= self.end))
        end
      end
    end
  end
end
