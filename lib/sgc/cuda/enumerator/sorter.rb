# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Sorts columns by radix, a byte in each pass. The sort is stable.
      class Sorter
        # The bits of infinity.
        INFINITY = { half: 0x7c00, bfloat16: 0x7f80, float: 0x7f80_0000, double: 0x7ff0_0000_0000_0000 }.freeze
        SIGNED = %i[int8 int16 int32 int64].freeze
        DIGITS = 256

        def initialize(job, descending: false, refuses_nan: false)
          @job = job
          @descending = descending
          @refuses_nan = refuses_nan
        end

        def allowing_nan = Sorter.new(@job, descending: @descending)

        # The column's own values. The first of an even number of passes has read them all before the target is touched.
        def values(column, target = nil) = sort(column, nil, nil, target).first

        # The `values` columns in the order of the `keys` columns, of which the first counts most.
        def rows(keys, values)
          return [sort(keys.first, values.first, values.first.type).last] if keys.one? && values.one?

          order = order(keys)
          values.map { |column| @job.gather(column, order) }
        end

        # The indices, in the order of the keys.
        def order(keys)
          type = keys.first.size < (1 << 32) ? :uint32 : :int64
          keys.reverse.inject(nil) do |order, key|
            gathered = order && @job.gather(key, order)
            sorted, indices = sort(gathered || key, order, type)
            @job.release(sorted, gathered, order)
            indices
          end
        end

        # Launches a kernel that reads the column once. It is waited for only if a NaN would make it fail.
        def survey(kernel, column, span, out, ties:)
          checks = @refuses_nan && column.size > 1 && INFINITY.key?(Native.element_of(column))
          arguments = [column, column.size, span, *order_of(column, ties:, checks:), out]
          @job.launch(kernel, arguments, kernel.geometry.blocks(column.size, span), checks && @job.wait)
        end

        private

        # The members of an `Order`. With `ties` the two zeros are one key, so -0.0 does not come back.
        def order_of(column, ties:, checks: false)
          element = Native.element_of(column)
          sign = 1 << ((column.element_size * 8) - 1)
          falling = @descending ? (2 * sign) - 1 : 0
          return [(SIGNED.include?(element) ? sign : 0) ^ falling, 0, 0, 0] unless INFINITY.key?(element)

          [sign ^ falling, sign - 1, checks ? INFINITY[element] : sign, ties ? sign : 0]
        end

        # Gives the keys and the payload. A `type` with no `payload` stands for the indices.
        def sort(keys, payload, type, target = nil)
          kernel = SortKernels.pass(keys.element_size, type && Native.element_size(type))
          scratch = counted_digits(keys, kernel.geometry.blocks(keys.size), ties: !type.nil?)
          result = room(keys, type, target)
          spare = room(keys, type, nil) if keys.element_size > 1
          passes(kernel, [keys, payload], [result, spare], order_of(keys, ties: !type.nil?), scratch)
          @job.release(scratch, *spare)
          result
        end

        def room(keys, type, target) = [target || @job.array(keys.type, keys.size), type && @job.array(type, keys.size)]

        def counted_digits(keys, tiles, ties:)
          places = keys.element_size
          kernel = SortKernels.count(places, Geometry.aligned?(keys))
          @job.zeros(:uint64, ((places + tiles) * DIGITS) + places).tap do |scratch|
            survey(kernel, keys, kernel.geometry.span(keys.size), scratch, ties:)
          end
        end

        # They go back and forth between the two rooms, and end in the first.
        def passes(kernel, from, rooms, order, scratch)
          size = from.first.size
          places = from.first.element_size
          places.times do |place|
            to = rooms[(places - 1 - place) % 2]
            @job.launch(kernel, [*from, *to, size, *order, place, scratch], kernel.geometry.blocks(size), false)
            from = to
          end
        end
      end
    end
  end
end
