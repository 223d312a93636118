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

      class << self
        # A stream in the current context. With a block, it is destroyed afterwards.
        #
        # @param flags [Integer, Symbol, Array] {CUStreamFlags}
        # @param priority [Integer, nil] within the device's range; lower numbers run first
        # @yieldparam stream [CUStream]
        # @return [CUStream, Object] the stream, or the block's value
        def create(flags = 0, priority: nil, &block) = native_create(CUStreamFlags.value(flags), priority, &block)

        # @return [CUStream] the current context's default stream
        def default = native_default

        # @return [CUStream] that of the innermost {#with} block for the current context, or else the default one
        def current = native_selected || default

        # @return [Range<Integer>] the priorities of the current context's device, from the most urgent to the least
        def priority_range = Range.new(*native_priority_range.reverse)

        # Makes the current stream wait for the event.
        #
        # @param (see #wait_event)
        # @return [nil]
        def wait_event(event, flags = 0) = current.wait_event(event, flags) && nil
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
      # @!method with
      #   Makes it and its context current for the block, in this Fiber.
      #   @yieldparam stream [CUStream]
      #   @return [Object] the block's value

      # @param timeout [Numeric, nil] seconds
      # @return [self]
      # @raise [CUTimeoutError] if the work takes longer; it goes on
      def synchronize(timeout: nil) = native_synchronize(timeout)

      # Orders its later work after the event.
      #
      # @param event [CUEvent]
      # @param flags [Integer]
      # @return [self]
      def wait_event(event, flags = 0) = tap { native_wait_event(event, flags) }

      private

      def identity = native_serial

      def details
        name = native_default? ? "default" : "##{native_serial}"
        [name, destroyed? ? "destroyed" : "device=#{context.device.ordinal}"]
      end
    end
  end
end
