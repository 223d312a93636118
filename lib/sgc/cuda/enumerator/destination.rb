# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Checks what a program asks values to be written to.
      module Destination
        class << self
          def array(given, what)
            case given
            when CU::CUDeviceArray then given
            when CU::CUTensor then given.flatten
            else
              advice = "; call to_array on it first" if given in CU::CUEnumerator
              raise TypeError, "#{what} must be a CUDeviceArray or a CUTensor, not #{Native.describe(given)}#{advice}"
            end
          end

          # The element types for `to_array`: one for all the fields, or one for each.
          def elements(plan, types)
            defaults = plan.default_elements
            types = Array.new(defaults.size, types.first) if types.size <= 1
            types.zip(defaults).map { |type, default| type || default }.tap { |elements| check_kinds(plan, elements) }
          end

          def check(pass, targets)
            check_kinds(pass.plan, Native.elements_of(targets))
            count = pass.count or pass.job.needs_host("the size of a selection")
            reader = pass.bare? ? pass.stage.reader : pass
            targets.each do |target|
              check_size(count, target)
              check_inputs(reader, target) if reader
            end
            check_apart(targets) if targets.size > 1
          end

          # One element, for a reduction.
          def cell(given)
            target = array(given, "into:")
            Native.check(target)
            check_kind(:integer, target.type)
            return target if target.size == 1

            raise ArgumentError, "into: must have one element, not #{target.size}; take a view, such as array[index, 1]"
          end

          def check_kind(type, element)
            held = Fields.stored(Native.plain_type(element)).type
            return if type == held || (held == :float && type != :boolean)

            advice = { boolean: "write flag ? 1 : 0, or use :bool" }[type]
            advice ||= held == :boolean ? "compare it, as in x != 0" : "round it, or use an array of floats"
            raise TypeError, "an array of :#{element} cannot hold #{Fields.describe(type)}; #{advice}"
          end

          def check_size(count, target)
            return if !count || target.size == count

            advice = target.size > count ? "take a view, such as array[0, #{count}]" : "use a larger one, or to_array"
            raise ArgumentError, "there are #{count} values, but the array has #{target.size} elements; #{advice}"
          end

          def check_room(count, room)
            raise IndexError, "there are #{count} values, but into has room for #{room}; use to_array" if count > room
          end

          def refuse_overlap
            raise ArgumentError, "into overlaps its input out of step, so elements would be overwritten before they " \
                                 "are read; use another array, or to_array"
          end

          private

          def check_kinds(plan, elements)
            plan.known(:destinations)[Fields.key(elements)] ||= begin
              check_parts(plan.type, plan.fields.size, elements.size)
              plan.fields.zip(elements) { |field, element| check_kind(field.type, element) }
              true
            end
          end

          def check_parts(type, needed, given)
            raise TypeError, "an array cannot hold nil; give a number, true or false" if [type].flatten.include?(:nil)
            return if given == needed

            raise ArgumentError, "a value is #{Fields.describe(type)}, which needs #{needed} " \
                                 "#{needed == 1 ? "array" : "arrays"}, not #{given}"
          end

          # Threads run in no order, so one may only write over the element that it has itself read.
          def check_inputs(pass, target)
            refuse_overlap if Native.overlaps?(target, pass.columns, !pass.plan.filtered)
            return unless Native.overlaps?(target, pass.captures, false)

            raise ArgumentError, "into overlaps an array that a block uses, so elements could be overwritten before " \
                                 "they are read; zip that array instead, or use another one"
          end

          def check_apart(targets)
            return if targets.combination(2).none? { |a, b| Native.overlaps?(a, [b], false) }

            raise ArgumentError, "the arrays given to into overlap each other; give each result its own"
          end
        end
      end
    end
  end
end
