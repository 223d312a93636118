# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # Where one of the program's Procs or methods stands.
      class Scope
        ACCESS = /\A(?:getlocal|setlocal|getblockparam)/
        LISTED_ACCESS = /^\d+ (?:getlocal|setlocal|getblockparam)\S*\s+(.+?)@\d/

        def initialize(findings, number)
          @findings = findings
          @number = number
          @routine = findings[number]
        end

        def binding = @binding ||= @routine.to_proc.binding

        # The number of the Proc's Binding, which each run asks for once.
        def binding_number = @binding_number ||= @findings.note(Steps.binding_of(@number), Steps.anything)

        def nesting = @nesting ||= binding.eval("::Module.nesting", __FILE__, __LINE__)

        def variables? = @routine.is_a?(Proc)

        # The names of the variables from outside, by how many levels out they lie and by slot.
        def outer_variables = @outer_variables ||= variables_of(Steps::Code.of(@routine), 0).to_h

        private

        # `to_a` gives their slots, and `disasm` their names, in the same order.
        def variables_of(code, depth)
          found = accesses_in(code).zip(names_in(code)).filter_map do |(instruction, slot, level), name|
            outside = (level || instruction[-1].to_i) - depth
            [[outside, slot], variable_listed_as(name)] if outside.positive?
          end
          code.each_child { |child| found.concat(variables_of(child, depth + 1)) }
          found
        end

        def accesses_in(code) = code.to_a.last.select { _1.is_a?(Array) && ACCESS.match?(_1.first) }

        def names_in(code) = code.disasm.b.scan(LISTED_ACCESS).flatten

        # A name that the locale cannot show is listed in quotes, with escapes.
        def variable_listed_as(text)
          return text.to_sym if text.match?(/\A\w+\z/) || !variables?

          binding.local_variables.find { [_1.name.b, _1.name.inspect.b].include?(text) } || text.to_sym
        end
      end
    end
  end
end
