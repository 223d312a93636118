# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # A Complex, whose parts are Integers or Floats. The operations are in Ruby's order, and so round as Ruby's do.
        module Complexes
          include Basics

          def rect = __parts(self)
          def real = rect.first
          def imaginary = rect.last
          alias imag imaginary
          alias rectangular rect

          def to_c = self
          def +@ = self
          def -@ = __complex(-real, -imag)
          def conjugate = __complex(real, -imag)
          alias conj conjugate
          def abs2 = real.abs2 + imag.abs2
          def abs = __pure(:float, :hypotenuse, real.to_f, imag.to_f)
          alias magnitude abs
          def arg = __pure(:float, :atan2, imag.to_f, real.to_f)
          alias angle arg
          alias phase arg
          def zero? = real.zero? & imag.zero?
          def finite? = real.finite? & imag.finite?

          def ==(other)
            return real?(other) ? (real == other) & imag.zero? : never_equal(other) unless kind?(other, :complex)

            (real == other.real) & (imag == other.imag)
          end

          def +(other)
            return __complex(plus(real, other), imag) unless kind?(other, :complex)

            __complex(plus(real, other.real), plus(imag, other.imag))
          end

          def -(other)
            kind?(other, :complex) ? __complex(real - other.real, imag - other.imag) : __complex(real - other, imag)
          end

          def *(other)
            return __complex(real * other, imag * other) unless kind?(other, :complex)

            a, b = rect
            c, d = other.rect
            __complex(product(a, c) - product(b, d), plus(product(a, d), product(b, c)))
          end

          # Smith's method, which divides by the larger part.
          def /(other)
            return __complex(quotient(real, other), quotient(imag, other)) unless kind?(other, :complex)

            c, d = other.rect
            c.abs > d.abs ? over_real_part(c, quotient(d, c)) : over_imaginary_part(d, quotient(c, d))
          end

          def **(other)
            count = __known(other, "the power of a Complex")
            __refuse("a Complex takes only a power from 1 to 64 on the GPU") unless count.between?(1, 64)
            times_power(self, count - 1)
          end

          private

          # By squaring, in Ruby's order.
          def times_power(base, count)
            return self if count.zero?

            count.odd? ? (self * base).times_power(base, count - 1) : times_power(base.squared, count / 2)
          end

          def squared = __complex((real * real) - (imag * imag), 2 * real * imag)

          # Adding the Integer 0 leaves the sign of a zero as it is.
          def plus(a, b)
            return a + b if kind?(a, :float) == kind?(b, :float)

            whole, float = kind?(a, :float) ? [b, a] : [a, b]
            whole.zero? ? float : float + whole
          end

          def product(a, b)
            kind?(a, :integer) && kind?(b, :integer) ? a * b : __pure(:float, :complex_product, a.to_f, b.to_f)
          end

          def quotient(a, b)
            return a / b unless kind?(a, :integer) && kind?(b, :integer)

            __refuse("dividing the Integer parts of a Complex gives a Rational; write the parts as Floats")
          end

          def over_real_part(part, ratio)
            scale = part * (1 + (ratio * ratio))
            __complex(plus(real, imag * ratio) / scale, (imag - (real * ratio)) / scale)
          end

          def over_imaginary_part(part, ratio)
            scale = part * (1 + (ratio * ratio))
            __complex(plus(real * ratio, imag) / scale, ((imag * ratio) - real) / scale)
          end
        end
      end
    end
  end
end
