# frozen_string_literal: true

module SGC
  module CU
    # A queue of work on the device. Wherever a stream is taken, nil means {CUStream.current}.
    #
    # @example
    #   CUStream.create(:NON_BLOCKING) do |stream|
    #     stream.with { array.fill(0) }
    #     stream.synchronize(timeout: 5)
    #   end
    class CUStream
      include Internal::Handle
      extend Internal::NoConstructor

      made_by "CUStream.create"

      Native = Internal::Native
      private_constant :Native

      class << self
        # A stream in the current context. With a block, it is destroyed afterwards.
        #
        # @param flags [Integer, Symbol, Array] {CUStreamFlags}
        # @param priority [Integer, nil] within the device's range; lower numbers run first
        # @yieldparam stream [CUStream]
        # @return [CUStream, Object] the stream, or the block's value
        def create(flags = 0, priority: nil, &block)
          stream = Native.stream_create(CUStreamFlags.value(flags), priority)
          block ? Internal.destroy_after(stream, &block) : stream
        end

        # @return [CUStream] the current context's default stream
        def default = Native.stream_default(nil)

        # @return [CUStream] that of the innermost {#with} block for the current context, or else the default one
        def current = Native.selected_stream || default

        # Makes the current stream wait for the event.
        #
        # @param (see #wait_event)
        # @return [nil]
        def wait_event(event, flags = 0) = Native.stream_wait_event(current, event, flags)
      end

      # @!method destroy
      #   Its queued work goes on.
      #   @return [nil]
      # @!method destroyed?
      #   @return [Boolean]
      # @!method query
      #   @return [Boolean] whether all its work is done
      # @!method wait(stream)
      #   Orders its later work after what the other stream has queued.
      #   @param stream [CUStream]
      #   @return [self]
      # @!method address
      #   @return [Integer] the driver's handle, for FFI code; 0 for a default stream
      # @!method context
      #   @return [CUContext]

      # Makes it and its context current for the block, in this Fiber.
      #
      # @yieldparam stream [CUStream]
      # @return [Object] the block's value
      def with(&) = Native.with(self, context, self, nil, false, &)

      # @param timeout [Numeric, nil] seconds
      # @return [self]
      # @raise [CUTimeoutError] if the work takes longer; it goes on
      def synchronize(timeout: nil) = Native.stream_synchronize(self, timeout)

      # Orders its later work after the event.
      #
      # @param event [CUEvent]
      # @param flags [Integer]
      # @return [self]
      def wait_event(event, flags = 0) = tap { Native.stream_wait_event(self, event, flags) }

      private

      def identity = Native.stream_facts(self).first

      def details
        serial, default = Native.stream_facts(self)
        return [default ? "default" : "##{serial}", "destroyed"] if destroyed?

        [default ? "default" : "##{serial}", "device=#{context.device.ordinal}"]
      end
    end
  end
end
