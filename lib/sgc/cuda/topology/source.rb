# frozen_string_literal: true

require_relative "values"

module SGC
  module Internal
    module Topology
      # One JSON object that is being read into a record. It checks the keys that are asked for, and keeps the rest.
      class Source
        def initialize(object, path)
          Values.refuse(path, "must be an object, not #{describe(object)}") unless object.is_a?(Hash)
          @fields = object.dup
          @path = path
        end

        def string(key)
          value = fetch(key)
          value.is_a?(String) ? value : refuse(key, "must be a string, not #{describe(value)}")
        end

        def whole_number(key, optional: false)
          return if optional && !@fields.key?(key)

          value = fetch(key)
          number = exact(value)
          unless number&.denominator == 1 && !number.negative?
            refuse(key, "must be a whole, non-negative number, not #{describe(value)}")
          end
          @fields[key] = number.to_i
        end

        # Reads each item as a record of the given class. The key stays behind, empty, to hold its place in the order.
        def list(key, record_class)
          items = fetch(key)
          refuse(key, "must be a list, not #{describe(items)}") unless items.is_a?(Array)
          @fields[key] = nil
          items.each_with_index.map { |item, index| record_class.__send__(:adopt, item, [*@path, key, index]) }.freeze
        end

        def refuse(key, problem) = Values.refuse([*@path, key], problem)

        def to_h = @fields.freeze

        private

        def fetch(key) = @fields.fetch(key) { refuse(key, "is missing") }

        # Some programs write every number with a point or an exponent.
        def exact(value)
          case value
          when Integer then value
          when Float then value.to_s.to_r
          when CU::CUTopology::Decimal
            value.to_s.to_r if value.to_s.size <= Values::MAX_NUMBER_LENGTH && value.to_f.between?(1, Float::MAX)
          end
        end

        def describe(value)
          case value
          when nil then "null"
          when Hash then "an object"
          when Array then "a list"
          else Values.excerpt(value.inspect)
          end
        end
      end
    end
  end
end
