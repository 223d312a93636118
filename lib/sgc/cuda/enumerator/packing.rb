# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Takes a pass's values to an array of complex numbers or 8-bit floats. The algorithms write only plain numbers,
      # so a block packs those.
      module Packing
        class << self
          # The type for `to_array`, if it is one of those.
          def type(plan, types, origin)
            return if types.size > 1
            return (origin.complex_type if plan.type == :complex) unless types.first

            types.first if FieldType.compound?(types.first)
          end

          def array(pass, type)
            parts = parts(pass, type)
            pass.job.keep(write(pass.job, parts, pass.job.array(type, parts.first.size)))
          end

          def into(pass, target)
            Destination.check_size(pass.count, target)
            write(pass.job, parts(pass, target.type), target)
          end

          # For values whose number is not known beforehand. Gives a view of what it has filled.
          def fill(pass, target)
            parts = parts(pass, target.type)
            Destination.check_room(parts.first.size, target.size)
            write(pass.job, parts, target[0, parts.first.size])
          end

          private

          def parts(pass, type)
            held = [*(Fields::NUMBERS if type.is_a?(Symbol)), *(:complex if FieldType::COMPLEX_PARTS.key?(type))]
            return Output.columns(pass) if held.include?(pass.plan.type)

            advice = type.is_a?(Symbol) ? "map it to a number first" : "assign each field in a block of each"
            raise TypeError, "an array of #{type.inspect} cannot hold #{Fields.describe(pass.plan.type)}; #{advice}"
          end

          def write(job, parts, target)
            Destination.refuse_overlap if Native.overlaps?(target, parts, false)
            real, imaginary = parts
            pack = proc { |at| target[at] = imaginary ? Complex(real[at], imaginary[at]) : real[at] }
            Output.each(Pass.counting(job, 0, target.size).effect(pack))
            target
          end
        end
      end
    end
  end
end
