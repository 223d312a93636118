# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Pinned memory that a kernel writes its result to, which spares a copy; and a reduction's scratch memory.
      class Board
        # The largest state: two rows with two indices each, and a count.
        WORDS = (2 * (Form::MOST_FIELDS + 2)) + 1
        SCRATCH_WORDS = 2 + (Tiles::REDUCE.most_blocks * WORDS)

        # One that an exception has left is not lent again, since a kernel may still be using it.
        def self.lend
          spares = Blocks::Station.current.kept(Board) { [] }
          board = spares.pop || new
          yield(board).tap { spares << board }
        end

        attr_reader :integers, :floats, :scratch

        def initialize
          @integers = CU::Buffer.new(:int64, WORDS, pinned: true)
          @floats = Native.view(@integers, :double, 0, WORDS)
          @scratch = CU::CUDeviceArray.zeros(:uint64, SCRATCH_WORDS, allocator: :plain)
        end

        # The value whose fields start at this word.
        def value(first, form)
          read = form.fields.map.with_index(first) do |field, word|
            next floats[word] if field.float?

            field.type == :boolean ? !integers[word].zero? : integers[word]
          end
          Fields.value(form.type, read)
        end
      end
    end
  end
end
