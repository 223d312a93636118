# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # What stands on `each`.
        module Enumerables
          include Basics

          def each_with_index
            index = -1
            each { |value| yield value, index += 1 }
          end

          # Ruby adds Floats by Kahan and Babuska's method. Their sum is an Integer only if there are none, so a mean
          # is not refused.
          def sum(total = 0)
            error = 0.0
            all_floats = true
            each do |value|
              term = block_given? ? yield(value) : value
              all_floats &= kind?(term, :float)
              total, error = summed(total, error, term)
            end
            total = corrected(total, error)
            __divisible([total]) if __same?(all_floats, true)
            total
          end

          def count
            found = 0
            each { |value| found += 1 if !block_given? || yield(value) }
            found
          end

          def inject(*given, &block)
            return fold(given, &block) if block

            *initial, operator = given
            __refuse("`inject` needs a block or a Symbol, not %s", operator) unless kind?(operator, :symbol)
            fold(initial, &operator)
          end
          alias reduce inject

          def find
            each { |value| return value if yield(value) }
            nil
          end

          def any?
            each { |value| return true if block_given? ? yield(value) : value }
            false
          end

          def all? = !any? { |value| !(block_given? ? yield(value) : value) }
          def none?(&) = !any?(&)
          def include?(wanted) = any? { |value| value == wanted }

          def min = best { |value, least| block_given? ? yield(value, least).negative? : above?(least, value) }
          def max = best { |value, greatest| block_given? ? yield(value, greatest).positive? : above?(value, greatest) }
          def min_by(&) = best_by(->(key, least) { above?(least, key) }, &)
          def max_by(&) = best_by(->(key, greatest) { above?(key, greatest) }, &)

          private

          def fold(initial)
            __refuse("`inject` takes one initial value") if initial.size > 1
            total, = initial
            is_first = initial.empty?
            each do |value|
              total = is_first ? value : yield(total, value)
              is_first = false
            end
            total
          end

          def summed(total, error, value)
            return [corrected(total, error) + value, 0.0] unless real?(total) && real?(value)
            return [total + value, error] if kind?(total, :integer) && kind?(value, :integer)

            [total + value, total.finite? & value.finite? ? error + lost(total.to_f, value.to_f) : error]
          end

          def lost(a, b) = a.abs >= b.abs ? (a - (a + b)) + b : (b - (a + b)) + a

          def corrected(total, error) = kind?(total, :float) ? total + error : total

          def best
            winner = nil
            is_first = true
            each do |value|
              winner = value if is_first || yield(value, winner)
              is_first = false
            end
            winner
          end

          def best_by(beats)
            winner = winning_key = nil
            is_first = true
            each do |value|
              key = yield(value)
              next unless is_first || beats.call(key, winning_key)

              winner = value
              winning_key = key
              is_first = false
            end
            winner
          end
        end
      end
    end
  end
end
