# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # What a chain starts from: an array, or a Range.
      class Origin
        # The error record keeps an index in 48 bits.
        LONGEST_RANGE = 1 << 48

        def self.range(range, precision, seed)
          first = Enumeration.integer(Internal.check_type(range, Range, "the range").begin, "the range's first end")
          Internal.check_type(range.end, Integer, "the range's last end")
          Enumeration.integer(range.max || first, "the range's last value")
          raise RangeError, "#{range} has more than 2**48 values" if range.size > LONGEST_RANGE

          new(nil, range, precision, seed)
        end

        attr_reader :seed

        # `unpacked` is the array whose indices the Range has, if it stands for one.
        def initialize(array, range, precision, seed, unpacked = nil)
          @home = array || unpacked
          @array = array
          @range = range
          @options = Blocks::Options.of(precision, true)
          @seed = seed && Internal.check_type(seed, Integer, "the seed")
        end

        def pass(job)
          @array ? Pass.over(job, @array, @options) : Pass.counting(job, @range.begin, @range.size, @options)
        end

        # The context to enter first, if it is not the current one.
        def other_context = (@home.context if @home && !Native.in_current_context?(@home))

        def complex_type = @home&.type == :complex64 ? :complex64 : :complex128

        def to_s = @home ? "#{@home.type}[#{@home.size}]" : "(#{@range})"
      end
    end
  end
end
