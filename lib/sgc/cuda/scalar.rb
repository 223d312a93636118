# frozen_string_literal: true

module SGC
  module CU
    # A kernel argument of a stated type, for a parameter whose own type cannot be known. Only its size is checked.
    #
    # @example
    #   kernel.call(CUScalar.new(:double, 0.5), grid: 1, block: 1)
    class CUScalar
      include Internal::Handle

      # @param type [Symbol] an element type
      # @param value [Numeric, Boolean]
      # @return [CUScalar]
      def self.new(type, value) = native_new(type, value)

      # @!method type
      #   @return [Symbol]
      # @!method value
      #   @return [Numeric, Boolean] as the type holds it

      # YARD drops directives that stand right above `private`.
      private

      def identity = [type, value]

      def details = identity
    end
  end
end
