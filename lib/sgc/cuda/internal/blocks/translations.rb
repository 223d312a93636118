# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # The translations of the blocks that have run, by their place in the source.
      class Translations
        MOST_PLACES = 1024
        MOST_FOR_A_PLACE = 64

        Entry = Struct.new(:argument_types, :options, :usage, :is_lambda, :follower, :translation) do
          def serves?(types, wanted_options, wanted_usage, lambda)
            options.equal?(wanted_options) && usage == wanted_usage && argument_types == types && is_lambda == lambda
          end
        end

        def initialize
          @entries = {}.compare_by_identity
        end

        def fetch(block, argument_types, options, usage, values)
          place = Steps::Code.of(block) || block
          entries = @entries[place]
          index = entries&.index do |entry|
            entry.serves?(argument_types, options, usage, block.lambda?) && entry.follower.call(block, values)
          end
          return entries[index].translation if index

          add(place, block, argument_types.dup, options, usage)
          # Following the new trail gives the values. It fails only if another thread has changed one's kind meanwhile.
          fetch(block, argument_types, options, usage, values)
        end

        private

        def add(place, block, argument_types, options, usage)
          survey = Survey.new(block)
          translation = Translation.make(survey, argument_types, options, usage)
          entry = Entry.new(argument_types, options, usage, block.lambda?, survey.trail.follower, translation)
          @entries[place] = [entry, *@entries.delete(place)].first(MOST_FOR_A_PLACE)
          @entries.shift if @entries.size > MOST_PLACES
        end
      end
    end
  end
end
