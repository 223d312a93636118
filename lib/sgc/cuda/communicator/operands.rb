# frozen_string_literal: true

module SGC
  module Internal
    module Ranks
      # Checks what a communicator is given, and makes the arrays for its results.
      module Operands
        class << self
          def timeout(seconds)
            return seconds.to_f if Internal.check_type(seconds, Numeric, "timeout:").real? && seconds.positive?

            raise ArgumentError, "timeout: must be a positive number of seconds, not #{seconds}"
          end

          def check_rank(rank, size)
            Internal.check_type(size, Integer, "size:")
            raise ArgumentError, "size: must be 1 or more, not #{size}" if size < 1
            return if Internal.check_type(rank, Integer, "rank:").between?(0, size - 1)

            raise ArgumentError, "rank: must be in 0...#{size}, not #{rank}"
          end

          def check_other(rank, size)
            return if Internal.check_type(rank, Integer, "a rank").between?(0, size - 1)

            raise IndexError, "there is no rank #{rank}: the ranks are 0...#{size}"
          end

          def check(data, into)
            return if Native.same_type?(operand(data).type, operand(into).type)

            raise TypeError, "into: must be of #{data.type}, as the data is, not of #{into.type}"
          end

          # Its name, and the type that NCCL is to take the elements as.
          def reduction(name, type)
            Internal.check_type(name, Symbol, "the reduction")
            type = FieldType::COMPLEX_PARTS.fetch(type, type) if %i[sum mean].include?(name)
            FieldType.compound?(type) ? raise(TypeError, "NCCL cannot take the #{name} of #{type}") : [name.name, type]
          end

          # A new array or tensor, whose first dimension is so many times that of `data`.
          def resized(data, factor, context)
            Internal.inside(context) do
              next CU::CUDeviceArray.new(data.type, scaled(data.size, factor)) if operand(data) in CU::CUDeviceArray

              CU::CUTensor.new(data.type, [scaled(data.shape.fetch(0, 1), factor), *data.shape.drop(1)])
            end
          end

          private

          def scaled(length, factor)
            return (length * factor).to_i if (length * factor).denominator == 1

            raise ArgumentError, "#{factor.denominator} ranks cannot share a length of #{length} equally"
          end

          def operand(given)
            return given if given in CU::CUDeviceArray | CU::CUTensor

            raise TypeError, "a communicator takes a CUDeviceArray or a CUTensor, not #{Native.describe(given)}"
          end
        end
      end
    end
  end
end
