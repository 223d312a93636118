# frozen_string_literal: true

module RandomBlocks
  class Rejected < StandardError; end

  # What a block's text runs in.
  class Home
    include Limits

    attr_reader :integers, :floats, :cells

    def initialize(integers:, floats:, cells:)
      @integers = integers
      @floats = floats
      @cells = cells
    end

    def twice(number) = yield(number) ^ yield(~number)

    # Random code is full of what Ruby warns about.
    def load(source)
      verbose = $VERBOSE
      $VERBOSE = nil
      instance_eval(source, "random_block.rb", 1)
    ensure
      $VERBOSE = verbose
    end
  end

  # One random block. In its text, each statement that it can do without stands between ‹ and ›.
  Block = Struct.new(:seed, :text) do
    def self.of(seed) = new(seed, Generator.new(seed).text)

    def source = marked_source.gsub(Limits::MARK, "")
    def rows = Inputs.rows(seed)

    # For each row, plain Ruby's results and cells, or the class of its error.
    def expected
      cells = Array.new(Inputs::ROWS) { Array.new(Inputs::CELLS, 0) }
      arrays = Inputs::ARRAYS.transform_values(&:last).merge(cells:).transform_values { Limits::Strict.new(_1) }
      function = Home.new(**arrays).load(marked_source)
      rows.each_with_index.map do |inputs, row|
        [*function.call(*inputs, row), *cells[row]]
      rescue StandardError => e
        e.class
      end
    end

    # The same block, less one statement each. A loop's counter is never such a statement.
    def simpler
      starts = (0...text.size).select { text[_1] == "‹" }
      starts.map { Block.new(seed, text[0, _1] + text[_1..].sub(/‹(?:[^‹›]|\g<0>)*›/, "nil")) }
    end

    private

    def marked_source = text.delete("‹›")
  end
end
