# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Narrows columns down to a few rows, among which are the first `count` in the order of the first column.
      #
      # One pass finds the key that leads each group of neighbours. No group can hold one of those rows unless its
      # leader is among the first `count` leaders, so only the leaders and those groups are left to sort.
      class Shortlist
        SMALLEST_GROUP = 128
        # It pays if no more than one group in so many is left.
        LEAST_GAIN = 4

        def initialize(job, sorter, count, size)
          @job = job
          @sorter = sorter
          @count = count
          @size = size
          # That leaves about as many rows as there are leaders.
          @group = [1 << Integer.sqrt(size / [count, 1].max).bit_length, SMALLEST_GROUP].max
        end

        def pays? = @size / @group > @count * LEAST_GAIN

        def of(columns)
          winners = @sorter.allowing_nan.order([leaders(columns.first)])[0, @count]
          # Only values that have more to them than their keys can show in which order ties came.
          winners = Sorter.new(@job).values(winners) unless columns.one?
          indices = members(winners, @group)
          columns.map { |column| @job.gather(column, indices) }
        end

        private

        # Those of the whole groups.
        def leaders(keys)
          leaders = @job.array(keys.type, (@size / @group) + 1)
          kernel = SortKernels.leaders(keys.element_size, Geometry.aligned?(keys))
          @sorter.survey(kernel, keys, @group, leaders, ties: false)
          leaders[0, @size / @group]
        end

        # The indices in the winning groups, and in the part of a group that may end the column.
        def members(winners, group)
          chosen = @count * group
          rest = @size % group
          tail = @size - rest - chosen
          @job.tabulate(:int64, chosen + rest) do |i|
            i < chosen ? (winners[i / group] * group) + (i % group) : tail + i
          end
        end
      end
    end
  end
end
