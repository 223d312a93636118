# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # An Integer of 64 bits.
        module Integers
          include Numbers

          def +(other) = kind?(other, :complex) ? other + self : number(other)
          def *(other) = kind?(other, :complex) ? other * self : number(other)

          def /(other)
            return as_complex(other) / other unless kind?(other, :integer)

            no_overflow((divisor(other) == -1) & (self == -0x8000_0000_0000_0000))
            __pure(:integer, :divide, self, other)
          end

          def %(other) = kind?(other, :integer) ? __pure(:integer, :modulo, self, divisor(other)) : to_f % other
          def div(other) = kind?(other, :integer) ? self / other : to_f.div(other)
          def divmod(other) = kind?(other, :integer) ? [self / other, self % other] : to_f.divmod(other)

          def fdiv(other)
            if kind?(other, :integer) && (__pure(:boolean, :is_inexact, self) | __pure(:boolean, :is_inexact, other))
              raise RangeError, "fdiv of Integers that a Float cannot hold exactly"
            end

            to_f / number(other)
          end

          def **(other)
            return zero? && nan(other) ? 0.0 : to_f**other unless kind?(other, :integer)
            return self * self if __same?(other, 2)

            return negative_power(other) if other.negative?

            no_overflow(__pure(:boolean, :power_overflows, self, other))
            __pure(:integer, :power, self, other)
          end

          def pow(other, *modulus) = modulus.empty? ? self**other : modular_power(integer(other), *modulus)

          def gcd(other)
            a = self
            b = integer(other)
            a, b = b, a % b until b.zero?
            a.abs
          end

          def lcm(other) = zero? | integer(other).zero? ? 0 : (self / gcd(other) * other).abs

          def >>(other)
            no_overflow(integer(other).negative? & __pure(:boolean, :shift_right_overflows, self, other))
            __pure(:integer, :shift_right, self, other)
          end

          def &(other) = integer(other)
          alias | &
          alias ^ &
          alias << &

          def [](bit) = integer(bit).negative? ? 0 : (self >> bit) & 1
          def -@ = 0 - self
          def ~ = self ^ -1
          def abs = negative? ? -self : self
          def succ = self + 1
          def pred = self - 1
          def even? = (self & 1).zero?
          def odd? = (self & 1) == 1
          def finite? = true
          def infinite? = nil
          def integer? = true
          def bit_length = __pure(:integer, :bit_length, self)
          def to_i = self
          def to_f = __pure(:float, :to_float, self)

          def floor(digits = 0) = to_unit(digits) { |unit| self - (self % unit) }
          def ceil(digits = 0) = to_unit(digits) { |unit| self + ((unit - (self % unit)) % unit) }
          def truncate(digits = 0) = negative? ? ceil(digits) : floor(digits)

          # A half goes away from zero.
          def round(digits = 0)
            to_unit(digits) do |unit|
              rest = (self % unit) * 2
              rest > unit || (rest == unit && positive?) ? ceil(digits) : floor(digits)
            end
          end

          def times(&) = block_given? ? (0...self).each(&).then { self } : __enumerator(self, :times)
          def downto(last, &) = block_given? ? step(number(last).ceil, -1, &) : __enumerator(self, :downto, last)

          def upto(last, &)
            block_given? ? (self..number(last)).each(&).then { self } : __enumerator(self, :upto, last)
          end

          private

          def negative_power(exponent)
            raise ZeroDivisionError, "divided by 0" if zero?
            raise RangeError, "an Integer to a negative power is a Rational, not an Integer" unless between?(-1, 1)

            exponent.odd? ? self : 1
          end

          def modular_power(exponent, modulus)
            raise RangeError, "the exponent of pow cannot be negative beside a modulus" if exponent.negative?

            size = divisor(integer(modulus)).abs
            __pure(:integer, :modular_power, self % size, exponent, size) % modulus
          end

          def to_unit(digits)
            places = -__known(digits, "the number of digits")
            __refuse("an Integer can be rounded to at most 17 places on the GPU") if places > 17
            places.positive? ? yield(10**places) : self
          end
        end

        # The methods of Integer itself.
        module IntegerClass
          # The Float's root is a guess, from which Newton's method comes down.
          def sqrt(number)
            whole = (+number).to_i
            raise Math::DomainError, "Numerical argument is out of domain" if whole.negative?

            root = __pure(:float, :sqrt, whole.to_f).to_i + (whole >> 40) + 1
            root = (root + (whole / root)) / 2 while root.positive? && root > whole / root
            root
          end
        end
      end
    end
  end
end
