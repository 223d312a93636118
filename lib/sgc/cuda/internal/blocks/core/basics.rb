# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # What every value has. The private methods serve the rest of the library.
        module Basics
          def !=(other) = !(self == other) # rubocop:disable Style/InverseMethods
          def ===(other) = self == other
          def itself = self
          def then = yield(self)

          private

          def kind?(value, kind) = __same?(__kind(value), kind)
          def real?(value) = kind?(value, :integer) || kind?(value, :float)
          def number(value) = real?(value) ? value : __refuse("%s cannot be used as a number on the GPU", value)
          def integer(value) = kind?(value, :integer) ? value : __refuse("an Integer is needed here, not %s", value)
          def nan(value) = kind?(value, :float) && __pure(:boolean, :is_nan, value)

          # Only the host knows what one of its objects equals.
          def never_equal(other) = kind?(other, :object) && __refuse("%s cannot be compared on the GPU", other)

          def real_argument = number(self).to_f

          def in_domain
            raise Math::DomainError, "Numerical argument is out of domain" if yield(real_argument)

            real_argument
          end

          def incomparable(value) = __refuse("a number cannot be compared with %s", value, :ArgumentError)

          def above?(a, b)
            incomparable(a) if a.nil?
            raise ArgumentError, "comparison with NaN failed" if nan(a) | nan(b)

            a > b
          end

          def no_overflow(overflows)
            raise RangeError, "an Integer grew past 64 bits" if __checks? && overflows
          end

          def divisor(value)
            raise ZeroDivisionError, "divided by 0" if number(value).zero?

            value
          end
        end

        # The compiler has the operators between two booleans.
        module Booleans
          include Basics

          def ==(other) = never_equal(other)
        end

        # Symbols are constants, for options and `case`.
        module Symbols
          include Basics

          def ==(other) = __same?(self, other)
        end

        # What a variable holds before it is set.
        module Nils
          include Symbols

          def to_i = 0
          def to_f = 0.0
        end
      end
    end
  end
end
