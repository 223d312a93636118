# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Adds amounts up by their keys, with atomics.
      module KeyedSums
        class << self
          # One sum for each key in `0...size`.
          def dense(pass, size)
            key, amount = check(pass.plan.type)
            unless key == :integer
              raise TypeError, "sum_by_key(size) needs Integer keys, not #{Fields.describe(key)}; leave out the size"
            end

            amount == :integer ? add(pass, size, :int64, :int64) : add(pass, size, :double, :double)
          end

          # The distinct keys in order, in an array for each field, and their sums.
          def sparse(pass)
            Fields.check_order(check(pass.plan.type).first)
            job = pass.job
            job.needs_host("the number of distinct keys")
            *keys, amounts = Output.columns(pass)
            groups = Groups.new(job, keys, refuses_nan: true)
            [*groups.keys.map { |column| job.keep(column) }, groups.sums(amounts)]
          end

          def histogram(pass, bins, range)
            type = Sums.check(pass.plan.type, "histogram")
            ends = ends_of(range)
            binned = type == :integer && ends.all?(Integer) ? whole(pass, bins, range) : real(pass, bins, range)
            add(binned, bins, :uint32, :int64)
          end

          private

          def check(type)
            return type if (type in [_, _]) && Fields::NUMBERS.include?(type.last)

            raise TypeError, "sum_by_key needs pairs of a key and a number, not #{Fields.describe(type)}; " \
                             "use keys.gpu.zip(values), or map to [key, value]"
          end

          def ends_of(range)
            ends = [Internal.check_type(range, Range, "the range").begin, range.end]
            unless ends.all? { (_1 in Integer | Float | Rational) } && (ends.last - ends.first).to_f.finite?
              raise ArgumentError, "a histogram's range needs two finite ends, not #{range.inspect}"
            end

            ends
          end

          def refuse_empty(range) = raise(ArgumentError, "a histogram's range needs a width, and #{range} has none")

          # A range of Integers is divided by their number, so each of 1..6 gets one of six bins.
          def whole(pass, bins, range)
            refuse_empty(range) if range.size.zero?
            low, high = range.minmax
            up, down = lowest_terms(bins, range.size)
            pass.select(proc { |value| value >= low && value <= high })
            pass.map(down == 1 ? proc { |value| (value - low) * up } : proc { |value| (value - low) * up / down })
          end

          def lowest_terms(*ratio) = ratio.map { |number| number / ratio.inject(:gcd) }

          def real(pass, bins, range)
            low = range.begin.to_f
            high = range.end.to_f
            refuse_empty(range) unless high > low
            closed = !range.exclude_end?
            pass.select(proc { |value| value >= low && (closed ? value <= high : value < high) })
            pass.map(proc { |value| [((value - low) * bins / (high - low)).floor, bins - 1].min })
          end

          def add(pass, size, partial, total)
            copies = [slots(partial) / [size, 1].max, Tiles::KEYED_COPIES].min
            few = copies.positive?
            kernel = pass.resolve.kernel(:sum_by_key, [partial, few]) { |source| kernel(source, partial, total, few) }
            sums = pass.job.zeros(total, size)
            pass.launch(kernel, [sums, size, 1 << (copies.bit_length - 1)])
            pass.job.keep(sums)
          end

          def slots(partial) = Tiles::KEYED_BYTES / Native.element_size(partial)

          def kernel(source, partial, total, few)
            source.reads(Tiles::KEYED, [:int64, *source.plan.fields.drop(1).map(&:native)])
            source.takes("#{Blocks.storage_type(total)}* sums", "Index keys", "int copies")
            outside = source.site(IndexError, "key %<detail>d is outside the size that sum_by_key was given")
            source.steps.lines.push("sgc::Integer key = #{source.steps.values.first};",
                                    "if (key < 0 || key >= keys) return void(e.raise(#{outside}, key));")
            add = "Adder{run, #{source.site(RangeError, "a key's sum does not fit in an Integer of 64 bits")}}"
            source.kernel(%w[keyed_sum.cuh], call(Blocks.storage_type(partial), few && slots(partial), add))
          end

          def call(partial, slots, add)
            return "sum_few_keys<#{partial}, #{slots}>(input, span, #{add}, sums, keys, copies);" if slots

            "sum_many_keys<#{partial}, #{Tiles::KEY_CACHE_BITS}>(input, span, #{add}, sums);"
          end
        end
      end
    end
  end
end
