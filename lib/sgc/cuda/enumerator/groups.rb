# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Brings rows with equal keys together, by sorting. As in a Hash, 0.0 equals -0.0 and a NaN equals nothing.
      class Groups
        def initialize(job, keys, refuses_nan: false)
          @job = job
          @keys = keys
          @order = Sorter.new(job, refuses_nan:).order(keys)
          @starts = job.zeros(:bool, @order.size)
          keys.each { |column| mark_changes(job.gather(column, @order)) }
        end

        # Where each group starts among the sorted rows.
        def places
          starts = @starts
          @places ||= Output.columns(Pass.counting(@job, 0, starts.size).select(proc { |i| starts[i] })).first
        end

        # The index of each group's earliest row.
        def first_indices = @first_indices ||= @job.gather(@order, places)

        def keys = @keys.map { |column| @job.gather(column, first_indices) }

        def tally(type)
          counts = [*places.to_a, @order.size].each_cons(2).map { |start, stop| stop - start }
          Output.rows(type, keys).zip(counts, first_indices.to_a).sort_by!(&:last).to_h { |key, count| [key, count] }
        end

        def sums(amounts)
          numbered = Pass.over(@job, @starts).map(proc { |start| start ? 1 : 0 }).running_sum(nil)
          pairs = numbered.map(proc { |number| number - 1 }).zip([@job.gather(amounts, @order)])
          KeyedSums.dense(pairs, places.size)
        end

        private

        def mark_changes(sorted)
          starts = @starts
          # A block would refuse the upper half of these.
          column = sorted.type == :uint64 ? Job.bits(sorted) : sorted
          mark = proc { |i| starts[i] = true if i.zero? || column[i] != column[i - 1] }
          Output.each(Pass.counting(@job, 0, column.size).effect(mark), false)
          @job.release(sorted)
        end
      end
    end
  end
end
