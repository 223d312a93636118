# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # What the values are like at one point of a chain. `given` is the type as a block gets it, with its indices
      # marked, since those may serve for `totals[index] += 1`.
      class Form
        # The most parts of one Array, and the most fields in all.
        MOST_PARTS = 8
        MOST_FIELDS = 16

        attr_reader :type, :fields, :given, :elements

        def self.stored(element) = Fields.stored(element).then { |field| new(field.type, [field]) }

        def self.computed(type, float) = new(type, Fields.computed(type, float))

        def initialize(type, fields, given = type)
          if fields.size > MOST_FIELDS || Array(type).size > MOST_PARTS
            raise ArgumentError, "a value has at most #{MOST_PARTS} parts, and #{MOST_FIELDS} numbers in all"
          end

          @type = type
          @fields = fields
          @given = given
          @elements = fields.map(&:element)
        end

        INDEX = new(:integer, Fields.computed(:integer, nil), :index)

        def pair(other) = Form.new([type, other.type], fields + other.fields, [given, other.given])

        def push(other) = Form.new([*type, other.type], fields + other.fields, [*given, other.given])

        def unmarked = Form.new(type, fields)
      end
    end
  end
end
