# frozen_string_literal: true

module RandomBlocks
  # The smallest forms of the {Grammar}, which have no holes.
  module Leaves
    BY_TYPE = {
      "INT" => %w[i j i j i j i j 0 1 2 3 7 (-1) (-5) 100 4294967296 9007199254740993 @offset LIMIT],
      "FLOAT" => %w[x y x y x y x y 0.0 (-0.0) 0.5 1.0 (-2.5) 0.1 1e300 @weight Math::PI Float::INFINITY],
      "NUM" => %w[m m m m i x 0 1.5],
      "BOOL" => ["ok", "ok", "(i < j)", "(x < y)", "i.odd?", "(j > 2)", "(y >= 0)", "true", "false"],
      "MAYBE" => %w[n n nil i],
      "COMPLEX" => ["z", "z", "Complex(y, x)"],
      "BITS" => %w[i j i j 2654435761 6364136223846793005 (-7)],
      "SMALL" => ["0", "2", "3", "(i % 4)", "(j & 3)"],
      "RANGE" => ["(0..2)", "(1...4)", "(0...(i % 4))", "((j % 3)..3)"],
      "DO" => ["i, j = j, i", "x, y = y, x", "whole(j += 1)", "whole(i -= j)", "x += y", "m += y", "whole(m += 1)",
               "n = j", "ok = !ok"],
      "NEAR" => %w[0.0]
    }.freeze

    # What a method cannot see.
    CAPTURED = { "INT" => %w[count], "FLOAT" => %w[scale], "BOOL" => %w[flag], "RANGE" => %w[span] }.freeze
  end
end
