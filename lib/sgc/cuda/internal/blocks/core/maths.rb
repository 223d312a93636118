# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # All of Math.
        module Maths
          def asinh(x) = __pure(:float, :asinh, x.real_argument)
          def atan(x) = __pure(:float, :atan, x.real_argument)
          def atan2(y, x) = __pure(:float, :atan2, y.real_argument, x.real_argument)
          def cbrt(x) = __pure(:float, :cbrt, x.real_argument)
          def cos(x) = __pure(:float, :cos, x.real_argument)
          def cosh(x) = __pure(:float, :cosh, x.real_argument)
          def erf(x) = __pure(:float, :erf, x.real_argument)
          def erfc(x) = __pure(:float, :erfc, x.real_argument)
          def exp(x) = __pure(:float, :exp, x.real_argument)
          def expm1(x) = __pure(:float, :expm1, x.real_argument)
          def hypot(x, y) = __pure(:float, :hypotenuse, x.real_argument, y.real_argument)
          def sin(x) = __pure(:float, :sin, x.real_argument)
          def sinh(x) = __pure(:float, :sinh, x.real_argument)
          def tan(x) = __pure(:float, :tan, x.real_argument)
          def tanh(x) = __pure(:float, :tanh, x.real_argument)

          def acos(x) = __pure(:float, :acos, x.in_domain { _1.abs > 1 })
          def acosh(x) = __pure(:float, :acosh, x.in_domain { _1 < 1 })
          def asin(x) = __pure(:float, :asin, x.in_domain { _1.abs > 1 })
          def atanh(x) = __pure(:float, :atanh, x.in_domain { _1.abs > 1 })
          def log1p(x) = __pure(:float, :log1p, x.in_domain { _1 < -1 })
          def log2(x) = __pure(:float, :binary_logarithm, x.in_domain(&:negative?))
          def log10(x) = __pure(:float, :log10, x.in_domain(&:negative?))
          def gamma(x) = __pure(:float, :gamma, x.in_domain { _1.negative? & (_1 == __pure(:float, :floor, _1)) })

          # Adding zero turns -0.0 into 0.0, as Ruby does here.
          def sqrt(x) = __pure(:float, :sqrt, x.in_domain(&:negative?) + 0.0)

          def log(x, *base)
            base.inject(__pure(:float, :log, x.in_domain(&:negative?))) do |natural, given|
              natural / __pure(:float, :log, given.in_domain(&:negative?))
            end
          end

          def frexp(x) = [__pure(:float, :binary_fraction, x.real_argument), __pure(:integer, :binary_exponent, x.to_f)]

          def ldexp(x, exponent)
            raise RangeError, "the exponent is too large" unless exponent.to_i.bit_length < 32

            __pure(:float, :scale, x.real_argument, exponent.to_i)
          end

          def lgamma(x)
            value = x.in_domain { _1 == -Float::INFINITY }
            below = __pure(:float, :floor, value)
            is_negative = value.zero? ? (1 / value).negative? : value.negative? && below != value && below % 2 >= 1
            [__pure(:float, :lgamma, value), is_negative ? -1 : 1]
          end
        end
      end
    end
  end
end
