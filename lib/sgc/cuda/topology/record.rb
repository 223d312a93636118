# frozen_string_literal: true

require "json"
require_relative "source"

module SGC
  module Internal
    module Topology
      # The private class methods of a Record, which make one from parsed JSON.
      module Restoring
        private

        # How many objects and lists enclose such a record in a topology. A part that is made alone leaves room for
        # them, so that whatever can be built can also be read back.
        def enclosing_levels = 0

        def plain(object) = Values.copy(object, [], Values::MAX_LEVELS - enclosing_levels)

        def restore(object) = adopt(plain(object), [])

        def adopt(object, path) = allocate.tap { |record| record.__send__(:read, Source.new(object, path)) }
      end

      # What a topology and its parts share. Each is one JSON object, whose keys stay in their order in `fields`,
      # known or not. A class defines `read(source)`, and `lists` if it holds other records.
      module Record
        def self.included(record_class) = record_class.extend(Restoring).private_class_method(:allocate)

        # @param key [String] any key of the JSON object, known to this gem or not
        # @return [Object, nil] its value in {#to_h}
        def [](key) = lists.key?(key) ? lists[key].map(&:to_h) : fields[key]

        # @return [Hash{String => Object}] the JSON object
        def to_h = fields.merge(lists.transform_values { |records| records.map(&:to_h) })

        # @return [String] compact JSON; `JSON.pretty_generate` gives it indented
        def to_json(*state) = to_h.to_json(*state)

        # @return [Boolean] whether both have the same keys and values
        def ==(other) = other.instance_of?(self.class) && to_h == other.to_h

        # @return [Boolean] like {#==}, but tells 1 from 1.0, as a Hash key does
        def eql?(other) = other.instance_of?(self.class) && to_h.eql?(other.to_h)

        # @return [Integer]
        def hash = [self.class, to_h].hash

        protected

        attr_reader :fields

        private

        def lists = {}

        # The source for a constructor's arguments. A nil among `optional` leaves its key out.
        def build(known, extra, optional: [])
          raise TypeError, "expected a Hash for extra, got #{extra.class}" unless extra.is_a?(Hash)

          taken = extra.keys.map(&:to_s) & known.keys
          raise ArgumentError, "extra may not set #{taken.first.inspect}, which the format defines" if taken.any?

          given = known.reject { |key, value| value.nil? && optional.include?(key) }
          Source.new(self.class.__send__(:plain, given.merge(extra)), [])
        end

        def list_of(record_class, records, name)
          raise TypeError, "expected an Array for #{name}, got #{records.class}" unless records.is_a?(Array)

          records.map { |record| one_of(record_class, record) }.freeze
        end

        def one_of(record_class, record)
          record.is_a?(record_class) ? record : raise(TypeError, "expected a #{record_class}, got #{record.class}")
        end
      end
    end
  end
end
