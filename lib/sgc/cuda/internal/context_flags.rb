# frozen_string_literal: true

module SGC
  module Internal
    # The flags of a context, whose low three bits choose one way to schedule.
    module ContextFlags
      SCHEDULING = 7
      OLD_NAMES = %i[BLOCKING_SYNC blocking_sync].freeze

      class << self
        def encode(flags)
          code = CU::CUContextFlags.value(flags)
          # It was once a flag of its own, so old programs give it beside another way to schedule.
          return (code & ~SCHEDULING) | CU::CUContextFlags[:BLOCKING_SYNC] if [flags].flatten.intersect?(OLD_NAMES)

          ways = names(code & SCHEDULING)
          if ways.size > 1
            raise CU::CUInvalidValueError,
                  "a context takes one scheduling flag, not #{ways.join(" and ")}"
          end

          code
        end

        def decode(code) = (code.nobits?(SCHEDULING) ? [:SCHED_AUTO] : []) + names(code)

        private

        def names(code)
          (0...code.bit_length).select { |bit| code[bit] == 1 }.filter_map { |bit| CU::CUContextFlags[1 << bit] }
        end
      end
    end
  end
end
