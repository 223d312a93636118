# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about sharing one device between several kinds of work.
  class Sharing
    include Words

    def trials = [partitions]

    private

    def partitions
      work = "small kernel beside a full card"
      ours = ruby(:beside_in_partition, as: "partition")
      latency([row(work, ours, cpp(:beside_in_partition), at_most(1.25)),
               row(work, ours, ruby(:beside_at_top_priority, as: "top priority"), at_most(1 / 50.0))],
              batch: 3, rounds: 31)
    end
  end
end
