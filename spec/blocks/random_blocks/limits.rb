# frozen_string_literal: true

module RandomBlocks
  # The errors that the GPU adds to Ruby's. Each method gives its argument back, or raises just where the GPU must.
  module Limits
    MARK = /\b(?:whole|exact|real|strict|summed)(?=\()/

    # An array or a tensor in plain Ruby, which has no nil beyond its ends.
    Strict = Struct.new(:items) do
      def [](*indices) = indices.inject(items) { |part, index| part.fetch(index) }
      def size = items.size
      def shape = [size, items.first.size]

      def []=(row, column, value)
        items[row].fetch(column)
        raise RangeError unless value.bit_length < 32

        items[row][column] = value
      end
    end

    # Ruby's own sum, for as long as the total so far fits.
    Summed = Struct.new(:items) do
      include Limits

      def sum
        total = 0
        return items.each { total = whole(total + _1) }.sum unless block_given?

        items.sum { |item| yield(item).tap { total = whole(total + _1) } }
      end
    end

    def whole(value)
      raise RangeError if [*value].any? { _1.is_a?(Rational) || (_1.is_a?(Integer) && _1.bit_length > 63) }

      value
    end

    def exact(integers) = integers.all? { _1.abs <= 2**53 } ? integers : raise(RangeError)
    def real(value) = value.is_a?(Complex) ? raise(RangeError) : value
    def strict(array) = Strict.new(array)
    def summed(items) = Summed.new(items)
  end
end
