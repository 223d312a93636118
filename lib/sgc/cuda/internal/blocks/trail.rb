# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # How to find again all that a translation was made from. Value 0 is the block, and each step finds one more.
      class Trail
        def initialize
          @readers = []
          @tests = []
          @operands = []
        end

        def add(reader, test)
          @readers << reader
          @tests << test
        end

        def tighten(number, test) = @tests[number - 1] = test

        # Every run follows the trail, so it becomes straight code.
        #
        # @return [Proc] takes a block and a list. If the translation fits the block as it is now, it appends the kernel
        #   arguments and gives a true value.
        def follower
          lines = @readers.zip(@tests).each.with_index(1).map { |(reader, test), number| step(reader, test, number) }
          arguments = @tests.each.with_index(1).filter_map { |test, number| about(number, test.arguments) }
          Trail.compile([*lines, "values.push(#{arguments.join(", ")})"].join("\n"), @operands)
        end

        # It sees nothing but its operands, so it keeps none of the program's values alive.
        def self.compile(body, operands)
          binding.eval(<<~RUBY, __FILE__, __LINE__ + 1) # rubocop:disable Security/Eval
            lambda do |value0, values|
              #{body} # value1 = value0.binding ...
            rescue NameError
              false
            end
          RUBY
        end

        private

        def step(reader, test, number)
          receiver, *arguments = reader.operands.map { operand(_1) }
          condition = format(about(number, test.condition), *test.operands.map { operand(_1) })
          "value#{number} = #{receiver}.#{reader.message}(#{arguments.join(", ")}); return unless #{condition}"
        end

        def about(number, text) = text&.gsub(/\bit\b/, "value#{number}")

        def operand(value)
          Steps::Found === value ? "value#{value.number}" : "operands[#{(@operands << value).size - 1}]" # rubocop:disable Style/CaseEquality
        end
      end
    end
  end
end
