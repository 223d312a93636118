# frozen_string_literal: true

module SGC
  module Internal
    # Tells the block of a load or a save how many bytes are done.
    class Progress
      # Each pause for a report lets the copying threads run dry.
      BYTES_BETWEEN_REPORTS = 64 << 20

      def initialize(total, report)
        @total = total
        @report = report
        @done = 0
        report&.call(0, total)
      end

      # Yields views of at most `nbytes`, each with the number of bytes before it.
      def each_part(array, nbytes = @report ? BYTES_BETWEEN_REPORTS : array.nbytes)
        length = [nbytes / array.element_size, 1].max
        0.step(array.size - 1, length) do |at|
          part = array[at, length]
          yield part, at * array.element_size
          @report&.call(@done += part.nbytes, @total)
        end
      end
    end
  end
end
