# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Tries a block of `reduce` or `scan` on a few numbers in plain Ruby. That proves nothing, but it catches the
      # usual slip, `sum + x * x`, which would otherwise give a wrong answer.
      module Associativity
        POSITIVE = [[2, 3, 7], [5, 11, 19], [2, 3, 4]].freeze
        UNSIGNED = [*POSITIVE, [1, 0, 0]].freeze
        SIGNED = [*UNSIGNED, [1, -2, -3], [3, -4, 1]].freeze
        TOLERANCE = 1e-9

        class << self
          def check(block, type, translation, elements)
            samples(type, translation, elements).each do |numbers|
              a, b, c = numbers.map { |number| sample(type, number) }
              left, right = both_ways(block, a, b, c)
              next if alike?(left, right)

              raise ArgumentError, "the block must be associative, since it also combines its own results, but over " \
                                   "#{a}, #{b} and #{c} it gives #{left} from the left and #{right} from the right; " \
                                   "map the elements first, or use sum { }"
            end
          end

          private

          # The parts of an Array often have rules of their own, and a loop may never end for zero, as Euclid's does.
          def samples(type, translation, elements)
            return POSITIVE if type.is_a?(Array) || translation.loops?

            elements.first.start_with?("uint") ? UNSIGNED : SIGNED
          end

          def sample(type, number)
            case type
            when Array then type.map.with_index { |part, index| sample(part, number + index) }
            when :integer then number
            when :float, :number then number / 32.0
            when :complex then Complex(number / 32.0, 0.5)
            when :boolean then number.odd?
            end
          end

          # The samples may be values that the block was never meant for.
          def both_ways(block, a, b, c)
            [block.call(block.call(a, b), c), block.call(a, block.call(b, c))]
          rescue StandardError
            [nil, nil]
          end

          def alike?(left, right)
            [left].flatten.zip([right].flatten).none? do |a, b|
              (a in Float | Complex) ? (a - b).abs > TOLERANCE * (1 + a.abs + b.abs) : a != b
            end
          end
        end
      end
    end
  end
end
