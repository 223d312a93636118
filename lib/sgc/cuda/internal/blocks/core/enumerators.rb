# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # What `times`, `upto`, `downto`, `step` and `reverse_each` give without a block.
        module Enumerators
          include Enumerables

          def each(&)
            receiver, name, *arguments = __parts(self)
            case name
            when :times then receiver.times(&)
            when :upto then receiver.upto(*arguments, &)
            when :downto then receiver.downto(*arguments, &)
            when :reverse_each then receiver.reverse_each(&)
            else receiver.step(*arguments, &)
            end
          end
        end
      end
    end
  end
end
