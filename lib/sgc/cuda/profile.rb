# frozen_string_literal: true

module SGC
  module CU
    # What the devices did during {SGC::CU.profile}. Times are in seconds.
    #
    # @example
    #   profile = SGC::CU.profile { SGC::CU.range("step") { step } }
    #   puts profile
    #   profile.save("step.html")
    class CUProfile
      extend Internal::NoConstructor

      made_by "SGC::CU.profile"
      private_class_method :allocate

      # A kernel, a copy, a fill or a range. What does not apply to its `kind` is nil.
      #
      # @!attribute [r] name
      #   @return [String]
      # @!attribute [r] kind
      #   @return [:kernel, :copy, :fill, :range]
      # @!attribute [r] start
      #   @return [Float] since the profile began
      # @!attribute [r] stream
      #   @return [Integer, nil] the profiler's number for it
      # @!attribute [r] location
      #   @return [String, nil] the file and line that queued it; nil for another library's work
      Event = Struct.new(:name, :kind, :start, :duration, :device, :stream, :location, :grid, :block, :registers,
                         :nbytes, keyword_init: true)

      # All the events of one name from one line, dropped ones included.
      Total = Struct.new(:name, :kind, :location, :calls, :duration, :least, :most, :nbytes, keyword_init: true)

      [Event, Total].each { |struct| struct.undef_method(*struct.members.map { :"#{_1}=" }) }

      class << self
        private

        def record(limit, &block)
          raise ArgumentError, "profile needs a block" unless block

          Internal::Profiling::Recorder.run(limit, &block)
        end
      end

      # @return [Object] the block's value
      attr_reader :result
      # @return [Array<Event>] in the order of their starts
      attr_reader :events
      # @return [Array<Total>] of kernels, copies and fills, the longest first
      attr_reader :totals
      # @return [Float] of the whole profile
      attr_reader :duration
      # @return [Float] the time in which no device had work
      attr_reader :idle
      # @return [Float] the time that Ruby spent waiting for devices, summed over its threads
      attr_reader :waiting
      # @return [Float] the same, for compiling and loading kernels
      attr_reader :compiling
      # @return [Integer] how many events came after the limit
      attr_reader :dropped
      # @return [Integer] how many had not finished at the end, or got no record. They are in no total.
      attr_reader :lost

      def initialize(result:, events:, totals:, figures:)
        @result = result
        @events = events.freeze
        @totals = totals.freeze
        @duration, @idle, @waiting, @compiling, @dropped, @lost = figures
      end

      # @return [String] a table of the totals
      def to_s = Internal::Profiling::Table.new(self).text

      # @return [String]
      def inspect = "#<CUProfile #{events.size} events in #{Internal::Units.seconds(duration)}>"

      # A failed save leaves the old file whole.
      #
      # @param path [String, Pathname] ending in `.html` for a timeline that needs no network, or in `.json` for
      #   Perfetto and chrome://tracing
      # @return [nil]
      def save(path)
        path = File.path(path)
        text = Internal::Profiling::Export.public_send(Internal::Files.format_of(path, %w[html json]), self)
        Internal::Files.replacing(path) { |file| file.write(text) }
        nil
      end
    end
  end
end

%w[recorder reading table export].each { |file| require_relative "profile/#{file}" }
