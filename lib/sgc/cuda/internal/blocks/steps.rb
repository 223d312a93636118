# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # The two halves of each step of a {Trail}: a reader, which finds a value from those found before it, and a test,
      # which takes the value if the compiled code fits it and appends its kernel arguments.
      #
      # They are made here so that they hold nothing of the program's, which could then never be collected.
      module Steps
        Code = RubyVM::InstructionSequence
        METHOD = Kernel.instance_method(:method)
        INSTANCE_VARIABLE = Kernel.instance_method(:instance_variable_get)
        LARGEST_ARRAY = 256

        class << self
          def call(from, name) = ->(found) { found[from].__send__(name) }
          def element(from, index) = ->(found) { found[from][index] }
          def local(from, name) = ->(found) { found[from].local_variable_get(name) }
          def instance_variable(from, name) = ->(found) { INSTANCE_VARIABLE.bind_call(found[from], name) }
          def method_of(from, name) = ->(found) { METHOD.bind_call(found[from], name) }
          def method_of_sample(sample, name) = ->(_) { sample.method(name) }
          def constant_in(from, name) = ->(found) { found[from].const_get(name) }

          # Ruby looks in each module that the code stands in, and then in the innermost one's ancestors.
          def constant(nesting, name)
            home = nesting.find { !_1.singleton_class? } || Object
            return ->(_) { home.const_get(name) } if nesting.empty?

            ->(_) { (nesting.find { |scope| scope.const_defined?(name, false) } || home).const_get(name) }
          end

          def kind(value) # rubocop:disable Metrics/CyclomaticComplexity
            case value
            when Integer then value.bit_length < 64 ? :integer : :huge
            when Float then :float
            when CU::CUDeviceArray then :array
            when true, false then :boolean
            when nil, Symbol then :literal
            when Array then value.size > LARGEST_ARRAY ? :object : :tuple
            when Proc then Code.of(value) ? :routine : :object
            when Complex then :complex
            when Range then :range
            when CU::CUTensor then :tensor
            else :object
            end
          end

          def anything = ->(_, _) { true }
          def identical(known) = ->(value, _) { known.equal?(value) }
          def of_kind(known) = ->(value, _) { kind(value) == known }
          def passed(known) = ->(value, values) { kind(value) == known && (values << value) }
          def pinned(known) = ->(value, values) { known.eql?(value) && (values << value) }
          def tuple(size) = ->(value, _) { kind(value) == :tuple && value.size == size }
          def range(exclusive) = ->(value, _) { kind(value) == :range && value.exclude_end? == exclusive }

          def array(type)
            ->(value, values) { kind(value) == :array && value.type == type && values.push(value, value.size) }
          end

          def tensor(type, rank)
            lambda do |value, values|
              kind(value) == :tensor && value.type == type && value.shape.size == rank &&
                values.push(value.__send__(:span)).concat(value.shape, value.strides)
            end
          end

          def routine(code, is_lambda)
            ->(value, _) { kind(value) == :routine && Code.of(value).equal?(code) && value.lambda? == is_lambda }
          end

          def written_method(code) = ->(method, _) { Code.of(method).equal?(code) }
          def other_method(owner, code) = ->(method, _) { method.owner.equal?(owner) && Code.of(method).equal?(code) }
        end
      end
    end
  end
end
