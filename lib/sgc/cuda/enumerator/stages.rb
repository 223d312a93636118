# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # A step that needs all of a pass's values before the next step can start. `plan` reads what it gives, and `size`
      # is how much that is, if known beforehand.
      class Stage
        attr_reader :pass, :plan, :size

        def initialize(pass, plan, size)
          @pass = pass
          @plan = plan
          @size = size
        end

        # Writes straight to the arrays if it can, and tells whether it has.
        def write(_targets) = false

        # The pass that is still reading while `write` writes, if any.
        def reader = nil

        def kernels(_elements = nil) = Output.kernels(pass)

        private

        def job = pass.job
      end

      # Closes the gaps that a selection leaves.
      class Packed < Stage
        def initialize(pass) = super(pass, pass.plan.reading, nil)

        def columns(limit) = Output.columns(pass, limit)
      end

      # Compares values themselves, or the keys that the last step has put before them.
      class Comparing < Stage
        def initialize(pass, by_key, size)
          plan = pass.plan
          @key_type = by_key ? plan.type.first : plan.type
          @key_count = Fields.count(@key_type)
          @skipped = by_key ? @key_count : 0
          super(pass, (by_key ? plan.parent : plan).reading, size)
        end

        private

        def keys_of(columns) = columns.first(@key_count)

        def values_of(columns) = columns.drop(@skipped)
      end

      # With a limit, it sorts only a shortlist if it can.
      class Sorted < Comparing
        def initialize(pass, by_key, descending)
          super(pass, by_key, pass.count)
          Fields.check_order(@key_type)
          @sorter = Sorter.new(job, descending:, refuses_nan: true)
        end

        def columns(limit)
          columns = Output.columns(pass)
          return sort(@sorter, columns) unless limit

          shortlist = Shortlist.new(job, @sorter, limit, columns.first.size)
          pays = @key_count == 1 && shortlist.pays?
          (pays ? sort(@sorter.allowing_nan, shortlist.of(columns)) : sort(@sorter, columns)).map { _1[0, limit] }
        end

        def write(targets)
          return false unless size && pass.plan.form.elements == Native.elements_of(targets)
          return false unless targets.one? && targets.first.element_size > 1

          @sorter.values(Output.columns(pass).first, targets.first)
        end

        def kernels(_elements = nil)
          key, *others = pass.plan.fields
          [*(super if pass.stage || !pass.plan.plain), SortKernels.count(key.bytes, true),
           SortKernels.pass(key.bytes, others.last&.bytes)]
        end

        private

        def sort(sorter, columns)
          columns.one? ? [sorter.values(columns.first)] : sorter.rows(keys_of(columns), values_of(columns))
        end
      end

      # Keeps the first of each set of equal values.
      class Unique < Comparing
        def initialize(pass, by_key)
          pass.job.needs_host("the number of distinct values")
          super(pass, by_key, nil)
        end

        def columns(_limit)
          columns = Output.columns(pass)
          firsts = Sorter.new(job).values(Groups.new(job, keys_of(columns)).first_indices)
          values_of(columns).map { |column| job.gather(column, firsts) }
        end
      end
    end
  end
end
