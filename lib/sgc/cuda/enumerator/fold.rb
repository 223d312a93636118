# frozen_string_literal: true

require_relative "associativity"

module SGC
  module Internal
    module Enumeration
      # The block of `reduce` or `scan`. It also gets its own results as either argument, so the elements, the initial
      # value and the results must come to one type.
      class Fold
        attr_reader :form, :translation, :arguments

        def initialize(pass, initial, block)
          @has_initial = !NOTHING.equal?(initial)
          type = pass.plan.type
          initial = initial.to_c if type == :complex && (initial in Integer | Float)
          @form = pass.plan.computed(settle(pass, block, @has_initial ? joined(type, type_of(initial)) : type))
          @arguments = @has_initial ? flat(form.type, initial) : []
        end

        def variant = [translation, @has_initial]

        def operation(source)
          row = FusedSource.row(form.elements)
          parts = Fields.parts(translation.result, "result").zip(form.elements)
          <<~CUDA.chomp
            auto operation = fold<#{row}>(run, [&](sgc::Element& e, #{row} a, #{row} b) {
              auto result = #{source.own_functor}(e, #{argument("a")}, #{argument("b")});
              return row(#{parts.map { |part, element| source.steps.store(part, element) }.join(", ")});
            });
          CUDA
        end

        def initial_state(source)
          @has_initial ? "{#{source.takes_row("initial", form.elements)}, 0}" : "operation.identity()"
        end

        private

        def argument(row) = Fields.expression(form.type, form.fields.each_index.map { "field<#{_1}>(#{row})" })

        # A type only ever widens, so this ends.
        def settle(pass, block, type)
          captures = []
          @translation = Blocks.translate(block, [type, type], pass.plan.options, captures)
          wider = joined(type, translation.result)
          return settle(pass, block, wider) unless wider == type

          # Only through an array could trying it have an effect.
          try_out(pass.plan, block, type) if captures.none?(MEMORY)
          pass.captures.concat(captures)
          type
        end

        def try_out(plan, block, type)
          plan.known(:tried)[translation] ||= Associativity.check(block, type, translation, plan.form.elements)
        end

        def joined(own, other)
          case [own, other]
          in [_, ^own] then own
          in [Array, Array] if own.size == other.size then own.zip(other).map { |pair| joined(*pair) }
          in [:float, :integer | :number] | [:integer | :number, :float] then :float
          in [:integer | :number, :integer | :number] then :number
          else
            raise TypeError, "the block also combines its own results, so they and the initial value must be like " \
                             "the elements, but #{Fields.describe(other)} is not #{Fields.describe(own)}; " \
                             "map the elements first"
          end
        end

        def type_of(value)
          case value
          when Integer then :integer
          when Float then :float
          when true, false then :boolean
          when Complex then :complex
          when Array then value.map { type_of(_1) }
          else raise TypeError, "the initial value must be a number, true, false or an Array of them, " \
                                "not #{Native.describe(value)}"
          end
        end

        def flat(type, value)
          case type
          when Array then type.zip(value).flat_map { |pair| flat(*pair) }
          when :complex then value.rect.map(&:to_f)
          when :integer then [Enumeration.integer(value, "the initial value")]
          else [value]
          end
        end
      end
    end
  end
end
