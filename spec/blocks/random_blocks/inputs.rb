# frozen_string_literal: true

module RandomBlocks
  # What the blocks are given and what their arrays hold. Ordinary values come first.
  module Inputs
    INTEGERS = [0, 1, 2, 3, 4, 5, 7, -1, -2, -6, 41, 1000,
                2**31, -(2**31) - 1, 3_037_000_500, (2**53) + 1, 2**62, (2**63) - 3, (2**63) - 1,
                4 - (2**63), -(2**63)].freeze
    FLOATS = [0.0, 1.0, 2.0, 0.5, 0.1, 2.5, 2.675, -1.0, -0.3, -7.5, 12.75, 1e6,
              -0.0, 5e-324, 1e-200, 1e16, 2.0**53, 2.0**63, -(2.0**63), Float::MAX, Float::INFINITY, -Float::INFINITY,
              Float::NAN].freeze
    ROWS = 24
    CELLS = 3
    ARRAYS = { integers: [:int16, [3, -8, 0, 32_767, 5]], floats: [:float, [0.25, -3.0, 1024.5, -0.0]] }.freeze

    # Two Integers and two Floats in each. Half of the rows have ordinary values alone.
    def self.rows(seed)
      random = Random.new(seed)
      Array.new(ROWS) do |row|
        [INTEGERS, INTEGERS, FLOATS, FLOATS].map { |all| (row.even? ? all.first(12) : all).sample(random:) }
      end
    end
  end
end
