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

      # The event that a process has shared, in the current context. It raises once its owner has destroyed it or ended.
      #
      # @param token [String] from {#share}
      # @return [CUEvent] whose {#destroy} leaves the owner's alone
      def self.open(token) = Internal::Token.open_event(token)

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

      # Lets this user's other processes {.open} an event with the flags `:INTERPROCESS` and `:DISABLE_TIMING`. From
      # then on it is never collected, only destroyed.
      #
      # @return [String] a printable token
      def share = Internal::Token.of_event(self)

      private

      def details
        return "destroyed" if destroyed?

        native_recorded? ? "recorded" : "unrecorded"
      end
    end
  end
end
