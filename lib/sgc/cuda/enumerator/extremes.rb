# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # The least and the greatest value, by itself or by the key that the last step has put before it.
      module Extremes
        SIDES = { min: [false], max: [true], minmax: [false, true] }.freeze

        class << self
          # Gives an Array with a value for each side.
          def find(pass, name, by_key: false)
            plan = pass.plan
            key = by_key ? plan.type.first : plan.type
            Fields.check_order(key)
            kernel = pass.resolve.kernel(name, by_key) { |source| kernel(source, name, key, nil) }
            values = Reduction.report(pass, kernel) { |board| read(board, plan.form, SIDES[name].size) }
            by_key ? values.map { |pair| pair&.last } : values
          end

          def queue(pass, name, into)
            type = Sums.check(pass.plan.type, "#{name} with into:")
            Destination.check_kind(type, into.type)
            Reduction.run(pass, name, into) { |source, element| kernel(source, name, type, element) }
          end

          private

          def read(board, form, count)
            Array.new(count) { |side| board.value(1 + (side * form.fields.size), form) unless board.integers[0].zero? }
          end

          def kernel(source, name, key, element)
            inputs = source.plan.fields.map(&:native)
            operation, state, count = Reduction.counted(source.plan, operation(name, inputs, key))
            states = name == :minmax ? ["#{state}.first", "#{state}.second"] : [state]
            results = [count, *states.map { "#{_1}.value" }]
            results = [source.steps.store_wide("#{state}.value.head", key, element)] if element
            checks = checks(source, states.first, count, element)
            Reduction.finish(source, inputs, operation, element, *results, checks:)
          end

          def operation(name, inputs, key)
            sides = SIDES[name].map { "Extreme<#{FusedSource.row(inputs)}, #{Fields.count(key)}, #{_1}>" }
            sides.one? ? sides.first : "Both<#{sides.join(", ")}>"
          end

          # A NaN that is alone is compared with nothing.
          def checks(source, state, count, element)
            nan = source.site(ArgumentError, Fields::NAN_COMPARED)
            empty = element && source.site(ArgumentError, "there is no value for into:")
            ["if (#{count} > 1 && #{state}.first_nan < size) fail(run, #{state}.first_nan, #{nan});",
             *("if (#{count} == 0) return fail(run, 0, #{empty});" if empty)]
          end
        end
      end
    end
  end
end
