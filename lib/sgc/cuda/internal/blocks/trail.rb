# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # How to find again all that a translation was made from. Value 0 is the block, and each step finds one more.
      class Trail
        def initialize
          @readers = []
          @tests = []
        end

        def add(reader, test)
          @readers << reader
          @tests << test
        end

        def tighten(number, test) = @tests[number - 1] = test

        # Whether the translation fits the block as it is now. If so, its kernel arguments have been appended.
        def follow(block, values)
          return true if @readers.empty?

          before = values.size
          fits?([block], values).tap { |fits| values.pop(values.size - before) unless fits }
        end

        private

        def fits?(found, values)
          while (reader = @readers[step = found.size - 1])
            found << reader.call(found)
            return false unless @tests[step].call(found.last, values)
          end
          true
        rescue NameError
          false
        end
      end
    end
  end
end
