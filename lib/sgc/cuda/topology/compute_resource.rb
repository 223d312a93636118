# frozen_string_literal: true

require_relative "record"

module SGC
  module CU
    class CUTopology
      # Something on a device that runs code. A CUDA device has one, which stands for the whole GPU.
      class ComputeResource
        include Internal::Topology::Record

        private_class_method def self.enclosing_levels = 4

        # @param type [String]
        # @param extra [Hash] further keys for the JSON
        # @raise [ArgumentError] if a value has no place in the format
        def initialize(type: "CUDA Processor", extra: {})
          read(build({ "Type" => type }, extra))
        end

        # @return [String]
        def type = self["Type"]

        # @return [String]
        def inspect = "#<#{Internal.short_name(self.class)} #{type.inspect}>"

        private

        def read(source)
          source.string("Type")
          @fields = source.to_h
        end
      end
    end
  end
end
