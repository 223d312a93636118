# frozen_string_literal: true

require_relative "words"

module Bench
  # The rows about sharing one device between several kinds of work.
  class Sharing
    include Words

    def trials = [partitions, opening]

    private

    def opening
      bytes = 1024 * MIB
      rows = [row("open a shared 1 GiB array", ruby(:open_shared, bytes), cpp(:open_shared, bytes), at_most(1.2))]
      latency(rows, batch: 3, rounds: 31)
    end

    def partitions
      work = "small kernel beside a full card"
      ours = ruby(:beside_in_partition, as: "partition")
      latency([row(work, ours, cpp(:beside_in_partition), at_most(1.25)),
               row(work, ours, ruby(:beside_at_top_priority, as: "top priority"), at_most(1 / 50.0))],
              batch: 3, rounds: 31)
    end
  end
end
