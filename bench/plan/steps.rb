# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about one step of a loop of three different kernels.
  class Steps
    include Words

    # The gem's case, the rivals' case, and the target against C++.
    WORK = {
      "step: three kernels" => [:steps, :steps, 1.15],
      "step: with a temporary array" => [:steps_with_temporary, :steps_with_temporary, 1.15],
      "step: with one value read back" => [:steps_with_read, :steps_with_read, 1.12],
      "step: three kernels, bound" => [:steps_bound, :steps, 1.07]
    }.freeze

    # 150 steps fit in the driver's queue, so no launch waits for room.
    def trials
      rows = WORK.flat_map do |work, (ours, theirs, bound)|
        [row(work, ruby(ours), cpp(theirs), at_most(bound)), row(work, ruby(ours), cupy(theirs), FASTER)]
      end
      [latency(rows, batch: 150), loops]
    end

    private

    # C++ can also set the condition in the round's own kernel, which a flag in memory cannot match.
    def loops
      work = "step: a round of a while graph"
      latency([row(work, ruby(:device_loop), cpp(:loop), at_most(1.03)),
               row(work, ruby(:device_loop), cpp(:loop_fused, as: "C++, one kernel"))], batch: 2000, rounds: 31)
    end
  end
end
