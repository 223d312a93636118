# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # How each algorithm divides its work. These are all the numbers that there are to tune.
      module Tiles
        # `bytes` is how much a thread has in flight at once. Past `most_blocks`, each block takes a longer share.
        # Without that, a block's share is fixed.
        Tile = Struct.new(:threads, :bytes, :most_blocks, :longest_span, :most_loads)

        COPY = Tile.new(128, 64).tap { _1.most_loads = 2 }
        # Three blocks for each of a Hopper card's 132 multiprocessors, so that all run at once.
        REDUCE = Tile.new(512, 64, 396)
        LOOK_BACK = Tile.new(256, 64)
        # Its longest span keeps a block's counts within 32 bits.
        KEYED = Tile.new(512, 32, 1024, 1 << 26)
        DIGITS = Tile.new(512, 64, 512)
        LEADERS = Tile.new(256, 64)

        # The shared memory in which a tile of a scan or a selection waits for those before it.
        WAITING_BYTES = 32 << 10
        # The shared memory for a block's sums by key, and the most copies of one sum.
        KEYED_BYTES = 48 << 10
        KEYED_COPIES = 128
        KEY_CACHE_BITS = 7

        # A sort's thread takes `items` keys, or as many as fit in `bytes`. `blocks` of them share a multiprocessor.
        Sort = Struct.new(:threads, :items, :bytes, :blocks)

        SORT_KEYS = Sort.new(384, 20, 80, 3)
        SORT_PAIRS = Sort.new(384, 16, 80, 2)
        # How many earlier tiles a sort reads at once when it looks back.
        SORT_WINDOW = 4

        # The warps that fill a large device. With less work than that, a warp takes as little as it can.
        DEVICE_WARPS = 8192
      end

      # A tile, fitted to one kernel's columns.
      class Geometry
        LANES = 32
        VECTOR_BYTES = 16
        MOST_LOADS = 4
        WIDEST = 4
        MOST_ITEMS = 32

        # A view may start anywhere in its array.
        def self.aligned?(array) = Native.aligned?([array], Pass::NONE, VECTOR_BYTES)

        attr_reader :threads, :width, :loads, :items

        # The lists hold the bytes of each column's element. `waiting` is the row that a tile keeps in shared memory.
        def initialize(tile, inputs, outputs = [], aligned:, waiting: nil)
          @threads, bytes, @most_blocks, @longest_span, most_loads = *tile
          @warps = @threads / LANES
          @items = waiting ? items_of(waiting) : MOST_ITEMS
          @width = aligned && inputs.any? ? [VECTOR_BYTES / (inputs + outputs).max, WIDEST, @items].min : 1
          @loads = inputs.any? ? loads_of(bytes / inputs.sum, most_loads || MOST_LOADS) : 1
          @fixed_span = LANES * (waiting ? @items : @width * @loads)
        end

        # The elements that each warp takes.
        def span(size)
          return @fixed_span unless @most_blocks

          unit = LANES * @width
          unit *= @loads if size >= unit * @loads * Tiles::DEVICE_WARPS
          span = parts(size, unit * @warps * @most_blocks) * unit
          @longest_span && span > @longest_span ? @longest_span : span
        end

        def blocks(size, span = span(size)) = parts(size, span * @warps)

        def to_s = "#{@threads}, #{@loads}, #{@width}"

        private

        def loads_of(elements, most) = ([elements, @items].min / @width).clamp(1, most)

        def parts(size, each) = size > each ? (size + each - 1) / each : 1

        # No row is larger than it would be if all its fields were as wide as the widest.
        def items_of(row)
          fitting = Tiles::WAITING_BYTES / @threads / (row.size * row.max)
          (1 << (fitting.bit_length - 1)).clamp(1, MOST_ITEMS)
        end
      end
    end
  end
end
