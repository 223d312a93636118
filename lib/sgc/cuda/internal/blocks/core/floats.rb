# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # A double, or a float under `precision: :single`.
        module Floats
          include Numbers

          def %(other) = __pure(:float, :modulo, self, divisor(other).to_f)
          def div(other) = (self / divisor(other)).floor
          def fdiv(other) = self / number(other)

          def divmod(other)
            rest = self % other
            quotient = other.finite? || !finite? ? (self - rest) / other : (rest == self ? 0.0 : -1.0) # rubocop:disable Style/NestedTernaryOperator
            [nan(other) ? other.round : quotient.round, rest]
          end

          def **(other)
            return self * self if __same?(other, 2) || other == 2

            if kind?(number(other), :float) && (negative? & (other != __pure(:float, :round, other)))
              raise RangeError, "a negative number to a fractional power is a Complex, not a Float"
            end

            __pure(:float, :float_power, self, other.to_f)
          end

          def -@ = __pure(:float, :negate, self)
          def abs = __pure(:float, :fabs, self)
          def nan? = nan(self)
          def finite? = __pure(:boolean, :is_finite, self)
          def infinite? = finite? || nan? ? nil : self <=> 0
          def integer? = false
          def to_f = self
          def to_i = whole(self)
          def truncate = whole(self)
          def floor = whole(__pure(:float, :floor, self))
          def ceil = whole(__pure(:float, :ceil, self))

          def round(digits = 0)
            places = __known(digits, "the number of digits")
            __refuse("a Float can be rounded to at most 14 digits on the GPU") if places > 14
            return to_places(places) if places.positive?

            places.zero? ? whole(__pure(:float, :round, self)) : to_i.round(places)
          end

          private

          def whole(value)
            if __pure(:boolean, :is_beyond_integers, value)
              raise FloatDomainError, "NaN or Infinity is no Integer" unless value.finite?

              no_overflow(true)
            end
            __pure(:integer, :to_integer, value)
          end

          # A number with no digits at that place stays as it is, and one with none before it becomes zero.
          def to_places(places)
            return self if zero? | !finite?

            digits = decimal_digits(__pure(:integer, :binary_exponent, self))
            return self if places + digits.first >= 17
            return 0.0 if (places + digits.last).negative?

            negative? ? -abs.half_up(10**places) : half_up(10**places)
          end

          # Ruby's bounds on the number of digits before the point.
          def decimal_digits(bits) = bits.positive? ? [bits / 4, (bits / 3) + 1] : [-(-bits / 3) - 1, -(-bits / 4)]

          def half_up(scale)
            scaled = __pure(:float, :round, self * scale)
            ((scaled + 0.5) / scale <= self ? scaled + 1 : scaled) / scale
          end
        end
      end
    end
  end
end
