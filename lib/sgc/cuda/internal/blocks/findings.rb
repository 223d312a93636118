# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # The values that a {Survey} has found, by number, and each one's description for the compiler.
      class Findings
        DEEPEST = 8
        # A kernel takes less than 32 KiB of arguments.
        MOST = 4000
        TOO_MANY = "the block captures more than #{MOST} values; put them in a CUDeviceArray or a CUTensor".freeze

        attr_reader :trail

        def initialize(block)
          @values = [block]
          @fixed = []
          @trail = Trail.new
          @codes = {}
        end

        def [](number) = number.negative? ? @fixed[~number] : @values[number]

        def block
          block = @values.first
          return routine(0, block, block.lambda?) if Steps::Code.of(block)

          symbol = Methods.symbol_of(block)
          return [:literal, symbol] if symbol

          [:refused, "this Proc has no Ruby code of its own; write a block that calls it, as in `{ |x| Math.sqrt(x) }`"]
        end

        # Adds a step, and gives the number of its value.
        def note(reader, test, value = reader.call(@values))
          @trail.add(reader, test)
          (@values << value).size - 1
        end

        def find(name, reader, depth = 0)
          return [:refused, TOO_MANY] if @values.size > MOST

          value = reader.call(@values)
          kind = depth < DEEPEST ? Steps.kind(value) : :object
          return [:refused, "`#{name}` holds #{value}, which does not fit in an Integer of 64 bits"] if kind == :huge

          check_alive(name, value) if %i[array tensor].include?(kind)
          number = note(reader, kind == :object && depth >= DEEPEST ? Steps.anything : test_for(kind, value), value)
          describe(kind, number, name.to_s, depth)
        end

        # One of Ruby's own constants, which needs no step.
        def fixed(value)
          value.is_a?(Module) ? [:object, -(@fixed << value).size, value.name, true] : [:literal, value]
        end

        def pin(number)
          @trail.tighten(number, Steps.pinned(@values[number]))
          [:literal, @values[number]]
        end

        def written(method, reader)
          [:written, routine(note(reader, Steps.written_method(Steps::Code.of(method)), method), method, true)]
        end

        def code(identity) = @codes.fetch(identity)

        def core(method) = [:written, routine(nil, method, true)]

        private

        # A launch would refuse it too, but could name only a parameter of the generated kernel.
        def check_alive(name, memory)
          return unless memory.freed?
          raise CU::CUContextIsDestroyedError, "the context of `#{name}` was destroyed" if memory.context.destroyed?

          raise CU::CUInvalidValueError, "`#{name}`, which the block uses, has been freed"
        end

        def test_for(kind, value) # rubocop:disable Metrics/CyclomaticComplexity
          case kind
          when :integer, :float, :boolean then Steps.passed(kind)
          when :array then Steps.array(value.type)
          when :tensor then Steps.tensor(value.type, value.shape.size)
          when :tuple then Steps.tuple(value.size)
          when :range then Steps.range(value.exclude_end?)
          when :routine then Steps.routine(Steps::Code.of(value), value.lambda?)
          else kind == :literal || Module === value ? Steps.identical(value) : Steps.of_kind(kind) # rubocop:disable Style/CaseEquality
          end
        end

        def describe(kind, number, name, depth) # rubocop:disable Metrics/AbcSize, Metrics/CyclomaticComplexity
          value = @values[number]
          parts = ->(readers) { readers.map { find(name, _1, depth + 1) } }
          case kind
          when :array then with_elements(value.type) { [kind, number, name, _1] }
          when :tensor then with_elements(value.type) { [kind, number, name, _1, value.shape.size] }
          when :tuple then [kind, *parts[value.each_index.map { Steps.element(number, _1) }]]
          when :complex then [kind, *parts[%i[real imaginary].map { Steps.call(number, _1) }]]
          when :range then [kind, value.exclude_end?, *parts[%i[begin end].map { Steps.call(number, _1) }]]
          when :routine then routine(number, value, value.lambda?)
          when :literal then [kind, value]
          when :object then [kind, number, words_for(name, value), error_class?(value)]
          else [kind, number, name]
          end
        end

        def with_elements(type)
          return yield Native.plain_type(type) unless FieldType.compound?(type)

          [:compound, yield(:uint8), FieldType.of(type).for_blocks]
        end

        def words_for(name, value)
          case value
          when Module then value.inspect
          when Array then "`#{name}` (an Array of #{value.size}, which belongs in a CUDeviceArray)"
          else "`#{name}` (#{Native.describe(value)})"
          end
        end

        # `loop` would rescue a StopIteration.
        def error_class?(value) = Class === value && !!(value <= Exception) && !(value <= StopIteration) # rubocop:disable Style/CaseEquality

        def routine(number, routine, is_lambda)
          code = Steps::Code.of(routine)
          [:routine, number, is_lambda, code.object_id.tap { @codes[_1] = code }]
        end
      end
    end
  end
end
