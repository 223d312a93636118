# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # What Integers and Floats share. The compiler has the plain operators between numbers, so these see the rest.
        module Numbers
          include Basics

          def +(other) = as_complex(other) + other
          def -(other) = as_complex(other) - other
          def *(other) = as_complex(other) * other
          def /(other) = as_complex(other) / other
          def ==(other) = kind?(other, :complex) ? other == self : never_equal(other)
          def <(other) = incomparable(other)
          alias <= <
          alias > <
          alias >= <

          def <=>(other)
            return if other.nil? || (nan(self) | nan(number(other)))
            return -1 if self < other

            self > other ? 1 : 0
          end

          def +@ = self
          def zero? = self == 0 # rubocop:disable Style/NumericPredicate
          def positive? = self > 0 # rubocop:disable Style/NumericPredicate
          def negative? = self < 0 # rubocop:disable Style/NumericPredicate
          def nonzero? = zero? ? nil : self
          def abs2 = self * self
          def magnitude = abs
          def modulo(other) = self % other
          def to_int = to_i
          def to_c = __complex(self, 0)
          def i = __complex(0, self)
          def between?(least, greatest) = !above?(least, self) && !above?(self, greatest)

          def clamp(least, *greatest)
            return clamp_between(least, *greatest) if greatest.any? { true }

            __refuse("`clamp` takes two numbers or a Range, not %s", least) unless kind?(least, :range)
            __refuse("`clamp` cannot take a Range that leaves out its end") if least.exclude_end? && least.end
            clamp_between(least.begin, least.end)
          end

          def step(limit = nil, stride = 1, to: limit, by: stride, &block)
            raise ArgumentError, "step can't be 0" if number(by).zero?
            return __enumerator(self, :step, to, by) unless block

            count_up(to, by, &block)
            self
          end

          private

          def complex_with(imaginary) = __complex(self, number(imaginary))
          def as_complex(other) = kind?(other, :complex) ? to_c : number(other)

          def clamp_between(least, greatest)
            raise ArgumentError, "min argument is above max argument" if both_above?(least, greatest)
            return least if both_above?(least, self)

            both_above?(self, greatest) ? greatest : self
          end

          def both_above?(a, b) = !a.nil? && !b.nil? && above?(a, b)

          def count_up(limit, stride, &)
            has_float = [self, limit, stride].any? { kind?(_1, :float) }
            has_float ? count_in_floats(to_f, number(limit).to_f, stride.to_f, &) : count_in_integers(limit, stride, &)
          end

          def count_in_integers(limit, stride)
            value = self
            until limit && (stride.positive? ? value > limit : value < limit)
              yield value
              break if limit && __pure(:boolean, :add_overflows, value, stride)

              value += stride
            end
          end

          # Ruby counts the steps first, with room for rounding, and never goes past the limit.
          def count_in_floats(first, limit, stride)
            raise FloatDomainError, "a step must be finite on the GPU" unless stride.finite?

            (0..steps_between(first, limit, stride)).each do |index|
              value = (index * stride) + first
              overshoots = stride.positive? ? limit < value : value < limit
              yield overshoots ? limit : value
            end
          end

          def steps_between(first, limit, stride)
            slack = (first.abs + limit.abs + (limit - first).abs) / stride.abs * Float::EPSILON
            __pure(:float, :floor, ((limit - first) / stride) + (slack > 0.5 ? 0.5 : slack))
          end
        end
      end
    end
  end
end
