# frozen_string_literal: true

module SGC
  module CU
    # Times a stream's work on the device.
    #
    # @example
    #   CUTimer.measure { array.fill(0) } # seconds
    class CUTimer
      include Internal::Handle
      include Internal::SoleOwner

      # @param stream [CUStream, nil] current for the block
      # @return [Float] the seconds that the block's work took on the device
      def self.measure(stream = nil, &block)
        raise ArgumentError, "measure needs a block" unless block

        timer = new(stream).start
        stream ? stream.with { block.call } : block.call
        timer.split
      end

      # @return [CUStream]
      attr_reader :stream

      # @param stream [CUStream, nil]
      def initialize(stream = nil)
        @stream = Internal.check_type(stream || CUStream.current, CUStream, "the stream")
        @events = @stream.with { Array.new(2) { CUEvent.create } }
      end

      # @return [self]
      def start = tap { @events.first.record(stream) }

      # Waits for the stream.
      #
      # @return [Float] the seconds since the last start or split
      def split
        @events.last.record(stream).synchronize
        (CUEvent.elapsed_time(*@events) / 1000).tap { @events.reverse! }
      end

      # @param count [Numeric] the items of one iteration
      # @param iterations [Numeric]
      # @return [Float] items a second, over one {#split}
      def throughput(count, iterations = 1)
        Internal.check_type(count, Numeric,
                            "the count") * Internal.check_type(iterations, Numeric, "iterations") / split
      end

      private

      def details = "on #{stream.inspect}"
    end
  end
end
