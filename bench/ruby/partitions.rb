# frozen_string_literal: true

require_relative "group"

module Cases
  # A small kernel and its wait, beside a kernel that fills the card. The streams go again, since each would slow the
  # other cases' waits for the context.
  class Partitions < Group
    BLOCK_NS = 2_000_000
    HEAD_START = 0.0003

    def beside_in_partition
      CUContext.device.partition(16, :rest) do |*both|
        beside(*both.map { |partition| partition.with { CUStream.create(:NON_BLOCKING) } })
      end
    end

    def beside_at_top_priority
      CUStream.create(:NON_BLOCKING, priority: CUStream.priority_range.first) { |urgent| beside(urgent, stream) }
    end

    private

    # The first repeat only warms the new streams.
    def beside(urgent, bulk)
      spin = kernels.function("spin")
      @total = Array.new(count + 1) do
        spin.call(BLOCK_NS, grid: 8 * CUContext.device.multiprocessor_count, block: 1024, stream: bulk)
        due = now + HEAD_START
        nil while now < due
        time_small(spin, urgent).tap { bulk.synchronize }
      end.drop(1).sum
    end

    def time_small(spin, urgent)
      started = now
      spin.call(0, grid: 1, block: 256, stream: urgent)
      urgent.synchronize
      now - started
    end
  end
end
