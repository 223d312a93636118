# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # The translations of the blocks that have run, by their place in the source.
      class Translations
        MOST_PLACES = 1024
        MOST_FOR_A_PLACE = 64

        # The entries of one place make a list, newest first.
        class Entry
          def initialize(request, follower, translation, older)
            @argument_types, @options, @usage, @is_lambda = request
            @follower = follower
            @translation = translation
            @older = older
          end

          # The first translation from here on that fits the block as it is now.
          def find(block, types, options, usage, values)
            serves = @options == options && @usage == usage && @argument_types == types && @is_lambda == block.lambda?
            serves && @follower.call(block, values) ? @translation : @older&.find(block, types, options, usage, values)
          end

          def keep(count) = count > 1 ? @older&.keep(count - 1) : @older = nil
        end

        def initialize
          @entries = {}.compare_by_identity
        end

        def fetch(block, argument_types, options, usage, values)
          place = Steps::Code.of(block) || block
          known = @entries[place]&.find(block, argument_types, options, usage, values)
          return known if known

          add(place, block, argument_types.freeze, options, usage)
          # Following the new trail gives the values. It fails only if another thread has changed one's kind meanwhile.
          fetch(block, argument_types, options, usage, values)
        end

        private

        def add(place, block, argument_types, options, usage)
          survey = Survey.new(block)
          translation = Translation.make(survey, argument_types, options, usage)
          request = [argument_types, options, usage, block.lambda?]
          @entries[place] = Entry.new(request, survey.trail.follower, translation, @entries.delete(place))
          @entries[place].keep(MOST_FOR_A_PLACE)
          @entries.shift if @entries.size > MOST_PLACES
        end
      end
    end
  end
end
