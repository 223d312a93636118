# frozen_string_literal: true

module SGC
  module Internal
    # Makes a Hash with upper-case symbols as keys answer to the lower-case ones too.
    module Settings
      # Reads each of the enum's members with the block, and leaves out those that the driver does not support.
      def self.read(enum)
        Enum.table(enum).filter_map do |name, code|
          [name, yield(code)]
        rescue CU::CUInvalidValueError, CU::CUUnsupportedLimitError, CU::CUNotSupportedError => e
          # A missing entry point is no answer about one member.
          raise if code <= 1 && e.is_a?(CU::CUNotSupportedError)
        end.to_h.extend(self).freeze
      end

      def default(key = nil) = fetch(key, nil)

      def fetch(key, ...) = super(upper(key), ...)

      def fetch_values(*keys, &) = super(*keys.map { |key| upper(key) }, &)

      def slice(*keys) = super(*keys.map { |key| upper(key) })

      def key?(key) = super(upper(key))
      alias include? key?
      alias has_key? key?
      alias member? key?

      private

      def upper(key) = key.is_a?(Symbol) ? key.upcase : key
    end
  end
end
