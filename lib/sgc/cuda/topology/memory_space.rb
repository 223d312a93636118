# frozen_string_literal: true

require_relative "record"

module SGC
  module CU
    class CUTopology
      # A memory of a device.
      #
      # @example
      #   CUTopology::MemorySpace.new(size: 8 * 1024**3)
      class MemorySpace
        include Internal::Topology::Record

        private_class_method def self.enclosing_levels = 4

        # @param size [Integer] in bytes
        # @param type [String]
        # @param usage [Integer, nil] in bytes; nil leaves the key out
        # @param extra [Hash] further keys for the JSON
        # @raise [ArgumentError] if a value has no place in the format
        def initialize(size:, type: "CUDA Device RAM", usage: 0, extra: {})
          read(build({ "Type" => type, "Size" => size, "Usage" => usage }, extra, optional: ["Usage"]))
        end

        # @return [String]
        def type = self["Type"]

        # @return [Integer] the capacity in bytes
        def size = self["Size"]

        # @return [Integer, nil] the bytes that the writer of the topology counted as allocated, if it said
        def usage = self["Usage"]

        # @return [String]
        def inspect = "#<#{Internal.short_name(self.class)} #{type.inspect} #{Internal::Units.bytes(size)}>"

        private

        def read(source)
          source.string("Type")
          source.whole_number("Size")
          source.whole_number("Usage", optional: true)
          @fields = source.to_h
        end
      end
    end
  end
end
