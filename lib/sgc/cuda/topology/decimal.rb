# frozen_string_literal: true

module SGC
  module CU
    class CUTopology
      # A JSON number that a Float would change, such as `1e999` or one with thirty digits after the point. It is kept
      # as text, and written back as it was read.
      class Decimal
        private_class_method :new, :allocate

        def initialize(text)
          @text = text.dup.freeze
          freeze
        end

        # @return [String] the number as it was written
        def to_s = @text
        alias inspect to_s

        # @return [String] the number as it was written
        def to_json(*) = @text

        # @return [Float] the nearest Float, which may be infinite
        def to_f = @text.to_f

        # @return [Boolean] whether both were written alike
        def ==(other) = other.is_a?(Decimal) && to_s == other.to_s
        alias eql? ==

        # @return [Integer]
        def hash = [Decimal, @text].hash
      end
    end
  end
end
