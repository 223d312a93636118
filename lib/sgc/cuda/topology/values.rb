# frozen_string_literal: true

require_relative "decimal"

module SGC
  module Internal
    module Topology
      # The plain values that a topology holds: those that JSON can carry without loss.
      module Values
        MAX_LEVELS = 32

        # String#to_f takes quadratic time, so a longer number is never converted.
        MAX_NUMBER_LENGTH = 400

        class << self
          # A deep, frozen copy with String keys. The path is the keys and indices that lead to the value, and `room`
          # is how many more levels of objects and lists may open.
          def copy(value, path, room)
            case value
            when nil, true, false, Integer, CU::CUTopology::Decimal then value
            when Float then value.finite? ? value : refuse(path, "is #{value}, which JSON cannot hold")
            when String, Symbol then copy_text(value, path)
            when Array, Hash then copy_container(value, path, room)
            else refuse(path, "is a #{value.class}, which JSON cannot hold")
            end
          end

          def refuse(path, problem)
            place = path.empty? ? "the top level" : path.map { |step| "[#{excerpt(step.inspect)}]" }.join
            raise ArgumentError, "invalid topology: #{place} #{problem}"
          end

          def excerpt(text, limit = 60) = text.size > limit ? "#{text[0, limit]}..." : text

          private

          def copy_text(value, path)
            text = String.new(value.to_s).encode(Encoding::UTF_8)
            text.valid_encoding? ? text.freeze : refuse(path, "holds text that is not valid UTF-8")
          rescue EncodingError
            refuse(path, "holds text that is not valid #{value.encoding}")
          end

          def copy_container(value, path, room)
            refuse(path, "would lie more than #{MAX_LEVELS} levels deep in a topology") if room.zero?
            return copy_object(value, path, room) if value.is_a?(Hash)

            value.each_with_index.map { |item, index| copy_child(item, path, index, room) }.freeze
          end

          def copy_object(object, path, room)
            object.each_with_object({}) do |(key, value), copied|
              refuse(path, "has a key that is no String: #{excerpt(key.inspect)}") unless key in String | Symbol
              name = copy_text(key, path)
              refuse([*path, name], "is given twice") if copied.key?(name)
              copied[name] = copy_child(value, path, name, room)
            end.freeze
          end

          # One path array serves the whole walk, which spares an array for each value of a large document.
          def copy_child(value, path, step, room) = copy(value, path.push(step), room - 1).tap { path.pop }
        end
      end
    end
  end

  private_constant :Internal
end
