# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Sums: exact ones of Integers, and those of Floats in doubles.
      module Sums
        class << self
          def check(type, name)
            return type if Fields::NUMBERS.include?(type)

            advice = type == :boolean ? "use count, or write flag ? 1 : 0" : "map it to a number first"
            raise TypeError, "#{name} needs Integers or Floats, not #{Fields.describe(type)}; #{advice}"
          end

          # Yields the count and the sum.
          def total(pass)
            type = pass.plan.type
            check(type, "sum") unless type == :complex
            kernel = pass.resolve.kernel(:sum, nil) { |source| kernel(source, nil) }
            Reduction.report(pass, kernel) { |board| yield board.integers[0], read(board, type) }
          end

          def queue(pass, into)
            Destination.check_kind(check(pass.plan.type, "sum with into:"), into.type)
            Reduction.run(pass, :sum, into) { |source, element| kernel(source, element) }
          end

          private

          def read(board, type)
            case type
            when :integer then (board.integers[2] << 64) + (board.integers[1] % (1 << 64))
            when :complex then Complex(board.floats[1], board.floats[2])
            else board.floats[1]
            end
          end

          def kernel(source, element)
            plan = source.plan
            name, *members = { integer: %w[Sum<Wide> .low .high],
                               complex: ["Both<Sum<double>, Sum<double, 1>>", ".first", ".second"] }
                             .fetch(plan.type, ["Sum<double>", ""])
            operation, state, count = Reduction.counted(plan, name)
            inputs = plan.fields.map(&:native)
            return Reduction.finish(source, inputs, operation, nil, count, *members.map { state + _1 }) unless element

            checks, total = plan.type == :integer ? narrowed(source, state) : [[], state]
            Reduction.finish(source, inputs, operation, element, source.steps.store_wide(total, plan.type, element),
                             checks:)
          end

          def narrowed(source, state)
            site = source.site(RangeError, "the sum does not fit in an Integer of 64 bits; leave out into:")
            [["if (!#{state}.is_narrow()) return fail(run, e.index, #{site});"], "#{state}.low"]
          end
        end
      end
    end
  end
end
