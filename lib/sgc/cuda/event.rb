# frozen_string_literal: true

module SGC
  module CU
    # A point in a stream's work, to wait for or to time.
    #
    # @example
    #   start = CUEvent.create.record
    #   array.fill(0)
    #   CUEvent.elapsed_time(start, CUEvent.create.record.synchronize) # milliseconds
    class CUEvent
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUEvent.create"

      # An event in the current context. With a block, it is destroyed afterwards.
      #
      # @param flags [Array<Integer, Symbol, Array>] {CUEventFlags}
      # @yieldparam event [CUEvent]
      # @return [CUEvent, Object] the event, or the block's value
      def self.create(*flags, &) = native_create(CUEventFlags.value(:DEFAULT, flags), &)

      # @!method self.elapsed_time(start, stop)
      #   @param start [CUEvent]
      #   @param stop [CUEvent]
      #   @return [Float] milliseconds
      #   @raise [CUStandardError] unless both are timed, recorded and complete
      # @!method destroy
      #   @return [nil]
      # @!method destroyed?
      #   @return [Boolean]
      # @!method query
      #   @return [Boolean] whether the work before its last {#record} is done

      # @param stream [CUStream, nil]
      # @return [self]
      def record(stream = nil) = native_record(stream)

      # @param timeout [Numeric, nil] seconds
      # @return [self]
      # @raise [CUTimeoutError] if the work takes longer; it goes on
      def synchronize(timeout: nil) = native_synchronize(timeout)

      private

      def details
        return "destroyed" if destroyed?

        native_recorded? ? "recorded" : "unrecorded"
      end
    end
  end
end
