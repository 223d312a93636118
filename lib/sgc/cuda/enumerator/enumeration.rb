# frozen_string_literal: true

module SGC
  module Internal
    # What runs a CUEnumerator. The algorithms themselves are the templates in `device/`.
    #
    # A {Job} is one call. It turns the chain into a {Pass} for each run of steps that fuse, with a {Stage} in between.
    module Enumeration
      INTEGERS = (-(2**63)...(2**63))
      # For the gem's own blocks.
      EXACT = Blocks::Options.of(:double, true)

      {
        Packed: "stages", Sorted: "stages", Unique: "stages", Stage: "stages", RunningSum: "scans", Scan: "scans",
        Fold: "fold", Reduction: "reduction", Sums: "sums", Extremes: "extremes", Board: "board", Packing: "packing",
        Sorter: "sorter", SortKernels: "sort_kernels", Shortlist: "shortlist", Groups: "groups", KeyedSums: "keyed_sums"
      }.each { |name, file| autoload name, "#{__dir__}/#{file}" }

      # Matches the captured values that are memory. An array of compound elements is passed as its pointer.
      MEMORY = ->(value) { value in CU::CUDeviceArray | CU::CUDevicePtr }

      # Stands for an argument that was left out.
      NOTHING = Object.new.freeze

      class << self
        def integer(value, what)
          return value if INTEGERS.cover?(Internal.check_type(value, Integer, what))

          raise RangeError, "#{what} is #{value}, which does not fit in an Integer of 64 bits"
        end

        def count(value, what)
          integer(value, what).negative? ? raise(ArgumentError, "#{what} is negative: #{value}") : value
        end
      end
    end
  end
end

%w[tiles fields form plan steps_text fused_source launcher origin job pass output destination].each do |file|
  require_relative file
end
