# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # The two halves of each step of a {Trail}: a Reader finds a value from those found before it, and a Test says
      # whether the compiled code fits the value, and which kernel arguments it gives.
      #
      # The trail writes them out as Ruby. Only this file's text goes into that; all else is passed as an operand.
      module Steps
        Code = RubyVM::InstructionSequence
        METHOD = Kernel.instance_method(:method)
        INSTANCE_VARIABLE = Kernel.instance_method(:instance_variable_get)
        LARGEST_ARRAY = 256

        # An operand that stands for an earlier value.
        Found = Struct.new(:number)

        # Calls a method of the first operand with the others.
        Reader = Struct.new(:message, :operands) do
          def call(values)
            receiver, *arguments = operands.map { Found === _1 ? values[_1.number] : _1 } # rubocop:disable Style/CaseEquality
            receiver.__send__(message, *arguments)
          end
        end

        # In its texts, `it` is the value, and each `%s` is the next operand.
        Test = Struct.new(:condition, :operands, :arguments)

        # Ruby looks in each module that the code stands in, and then in the innermost one's ancestors.
        Nesting = Struct.new(:modules, :home) do
          def const_get(name) = (modules.find { _1.const_defined?(name, false) } || home).const_get(name)
        end

        CLASSES = { float: "Float === it", boolean: "true.equal?(it) || false.equal?(it)",
                    integer: "Integer === it && it.bit_length < 64" }.freeze

        class << self
          def call(from, name) = Reader.new(:__send__, [Found.new(from), name])
          def binding_of(from) = Reader.new(:binding, [Found.new(from)])
          def element(from, index) = Reader.new(:[], [Found.new(from), index])
          def local(from, name) = Reader.new(:local_variable_get, [Found.new(from), name])
          def instance_variable(from, name) = Reader.new(:bind_call, [INSTANCE_VARIABLE, Found.new(from), name])
          def method_of(from, name) = Reader.new(:bind_call, [METHOD, Found.new(from), name])
          def method_of_sample(sample, name) = Reader.new(:method, [sample, name])
          def constant_in(from, name) = Reader.new(:const_get, [Found.new(from), name])

          def constant(modules, name)
            home = modules.first || Object
            Reader.new(:const_get, [modules.empty? ? home : Nesting.new(modules, home), name])
          end

          # A subclass may have methods of its own, so its instance is an object like any other.
          def kind(value) # rubocop:disable Metrics/CyclomaticComplexity, Metrics/PerceivedComplexity
            case value
            when Integer then value.bit_length < 64 ? :integer : :huge
            when Float then :float
            when CU::CUDeviceArray then :array
            when true, false then :boolean
            when nil, Symbol then :literal
            when Array then plain_array?(value) ? :tuple : :object
            when Proc then value.instance_of?(Proc) && Code.of(value) ? :routine : :object
            when Complex then :complex
            when Range then value.instance_of?(Range) ? :range : :object
            when CU::CUTensor then :tensor
            else :object
            end
          end

          def plain_array?(value)
            value.instance_of?(Array) && value.size <= LARGEST_ARRAY && value.singleton_methods.empty?
          end

          def anything = Test.new("true", [])
          def identical(known) = Test.new("%s.equal?(it)", [known])
          def of_kind(known) = Test.new("Steps.kind(it) == %s", [known])
          def passed(kind) = Test.new(CLASSES.fetch(kind), [], "it")
          def pinned(known) = Test.new("%s.eql?(it)", [known], "it")
          def tuple(size) = Test.new("Steps.kind(it) == :tuple && it.size == %s", [size])
          def range(exclusive) = Test.new("Steps.kind(it) == :range && it.exclude_end? == %s", [exclusive])

          def array(type)
            Test.new("CU::CUDeviceArray === it && it.type == %s && !it.freed?", [type], "it#{bytes(type)}, it.size")
          end

          def tensor(type, rank)
            Test.new("CU::CUTensor === it && it.type == %s && it.shape.size == %s && !it.freed?", [type, rank],
                     "it.__send__(:span)#{bytes(type)}, *it.shape, *it.strides")
          end

          # The kernel takes such elements as bytes, whatever their type.
          def bytes(type) = (".pointer" if FieldType.compound?(type))

          def routine(code, is_lambda)
            Test.new("Steps.kind(it) == :routine && %s.equal?(Steps::Code.of(it)) && it.lambda? == %s",
                     [code, is_lambda])
          end

          def written_method(code) = Test.new("%s.equal?(Steps::Code.of(it))", [code])
          def other_method(owner, code) = Test.new("%s == it.owner && %s.equal?(Steps::Code.of(it))", [owner, code])
        end
      end
    end
  end
end
