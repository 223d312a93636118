# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # The methods of a CUEnumerator that give a Ruby value. They wait for it.
      module RubyResults
        # Integers are added exactly, and Floats in doubles, in the same order on every run.
        #
        # @param initial [Numeric]
        # @param into [CUDeviceArray, nil] of one element; then the call only queues the work
        # @return [Numeric, CUDeviceArray] the sum, or `into`
        def sum(initial = 0, into: nil, &block)
          return map(&block).sum(initial, into:) if block

          Internal.check_type(initial, Numeric, "the initial value")
          return run { |pass| Sums.total(pass) { |count, sum| count.zero? ? initial : initial + sum } } unless into
          raise ArgumentError, "sum takes no initial value with into:" unless initial.zero?

          queue(into) { |pass, cell| Sums.queue(pass, cell) }
        end

        # @return [Float, nil] nil if there are no values
        def mean(&block)
          return map(&block).mean if block

          run { |pass| Sums.total(pass) { |count, sum| sum.fdiv(count) unless count.zero? } }
        end

        # @param value [Object] counts only what equals it
        # @param into (see #sum)
        # @return [Integer, CUDeviceArray]
        def count(value = NOTHING, into: nil, &block)
          block = equal_to(value) unless NOTHING.equal?(value)
          return select(&block).count(into:) if block

          into ? queue(into) { |pass, cell| Reduction.count(pass, cell) } : run { |pass| Reduction.count(pass, nil) }
        end

        # @param count [Integer, nil] how many to give, in an Array
        # @param into (see #sum)
        # @return [Object, Array, nil] the first of the least values
        # @raise [ArgumentError] for a NaN
        def min(count = nil, into: nil) = block_given? ? refuse_comparison(:min) : extreme(:min, count, into)

        # @param (see #min)
        # @return [Object, Array, nil] the first of the greatest values
        def max(count = nil, into: nil) = block_given? ? refuse_comparison(:max) : extreme(:max, count, into)

        # @return [Array] {#min} and {#max}, from one pass
        def minmax
          refuse_comparison(:minmax) if block_given?
          run { |pass| Extremes.find(pass, :minmax) }
        end

        # @param count [Integer, nil] how many to give, in an Array
        # @yieldreturn [Numeric, Array<Numeric>] the key
        # @return [Object, Array, nil]
        def min_by(count = nil, &block) = block ? extreme_by(:min, count, block) : waiting(:min_by, count)

        # (see #min_by)
        def max_by(count = nil, &block) = block ? extreme_by(:max, count, block) : waiting(:max_by, count)

        # @yieldreturn [Numeric, Array<Numeric>] the key
        # @return [Array] {#min_by} and {#max_by}, from one pass
        def minmax_by(&block)
          block ? step(:key, block).run { |pass| Extremes.find(pass, :minmax, by_key: true) } : waiting(:minmax_by)
        end

        # The block also combines its own results, so `reduce(0) { |sum, x| sum + (x * x) }` is wrong: write `sum { }`.
        #
        # @overload reduce(initial) { |earlier, later| }
        #   @yield [earlier, later] it must be associative, and need not commute
        # @overload reduce(initial, operator)
        #   @param operator [Symbol]
        # @return [Object, nil] the initial value may be left out
        # @raise [ArgumentError] if a trial on a few numbers shows that the block is not associative
        def reduce(*arguments, &block)
          block ||= Internal.check_type(arguments.pop, Symbol, "with no block, the last argument").to_proc
          raise ArgumentError, "reduce takes one initial value, not #{arguments.size}" if arguments.size > 1

          run { |pass| Reduction.reduce(pass, arguments.fetch(0, NOTHING), block) }
        end
        alias inject reduce

        # @param pattern [Numeric, Range, Boolean] to match in place of a block
        # @return [Boolean]
        def any?(pattern = NOTHING, &) = step(:select, test(pattern, &)).count.positive?

        # (see #any?)
        def all?(pattern = NOTHING, &) = step(:reject, test(pattern, &)).count.zero?

        # (see #any?)
        def none?(pattern = NOTHING, &) = !any?(pattern, &)

        # @param value [Object] to look for in place of a block
        # @return [Integer, nil]
        def find_index(value = NOTHING, &block)
          block = equal_to(value) unless NOTHING.equal?(value)
          block ? step(:test, block).run { |pass| Reduction.find_index(pass) } : waiting(:find_index)
        end

        # @param count [Integer, nil] how many to give, in an Array
        # @return [Object, Array, nil]
        def first(count = nil)
          return first(1).first unless count

          Enumeration.count(count, "the count")
          run { |pass| Output.values(pass, count) }
        end

        # @param count [Integer]
        # @return [Array] the first so many values
        def take(count) = first(Enumeration.count(count, "the count"))

        # @return [Object, nil] the first value for which the block is true
        def find(&block) = block ? select(&block).first : waiting(:find)
        alias detect find

        # @param value [Numeric, Boolean, Array]
        # @return [Boolean]
        def include?(value) = count(value).positive?

        # @return [Hash] how often each value occurs, in the order in which they first do
        def tally
          run do |pass|
            pass.job.needs_host("the result")
            Groups.new(pass.job, Output.columns(pass)).tally(pass.plan.type)
          end
        end

        # @return [Array] with Floats as exact as the blocks made them
        def to_a = run { |pass| Output.values(pass) }

        private

        def equal_to(value) = proc { |element| element == value }

        def test(pattern, &block)
          return block if NOTHING.equal?(pattern)

          (pattern in Range) ? proc { |element| pattern.cover?(element) } : equal_to(pattern)
        end

        def queue(into)
          cell = Destination.cell(into)
          run(wait: false) { |pass| yield pass, cell }
          into
        end

        def extreme(name, count, into)
          raise ArgumentError, "#{name} takes a count or into:, not both" if count && into
          return queue(into) { |pass, cell| Extremes.queue(pass, name, cell) } if into

          count ? step(:sort, name == :max).first(count) : run { |pass| Extremes.find(pass, name).first }
        end

        def extreme_by(name, count, block)
          keyed = step(:key, block)
          return keyed.step(:sort_by_key, name == :max).first(count) if count

          keyed.run { |pass| Extremes.find(pass, name, by_key: true).first }
        end
      end
    end
  end
end
