# frozen_string_literal: true

module SGC
  module Internal
    module Profiling
      # An open profile.
      class Recorder
        LIMIT = 100_000
        Span = Struct.new(:name, :location, :start, :finish)

        def self.run(limit)
          Internal.bracket(-> { new(limit) }, :close.to_proc) { |recorder| recorder.finish(yield) }
        end

        def initialize(limit = nil)
          @limit = Native.unsigned(limit.nil? ? LIMIT : limit, "limit:", 32)
          @spans = []
          @dropped_spans = 0
          @trace = Native::Trace.open(@limit, Errors::LIBRARY)
          Ranges.recorder = self
        end

        def range(name)
          if @spans.size < @limit
            @spans << (span = Span.new(-name, Errors.calling_line, @trace.elapsed))
          else
            @dropped_spans += 1
          end
          yield
        ensure
          span&.finish = @trace.elapsed
        end

        # Waits for the devices.
        #
        # @return [CU::CUProfile]
        def finish(result)
          @trace.settle
          Reading.new(close, @spans, @dropped_spans).profile(result)
        end

        def close
          return unless Ranges.recorder.equal?(self)

          Ranges.recorder = nil
          # A child forked inside the block leaves it through here, and has nothing to close.
          @trace.close unless Native.forked?
        end
      end
    end
  end
end
