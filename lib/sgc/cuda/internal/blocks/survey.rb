# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # Answers the compiler's questions about the running program (`Host` in `ext/blocks`), and lays a {Trail}.
      class Survey
        attr_reader :trail

        def initialize(block)
          @findings = Findings.new(block)
          @trail = @findings.trail
          @scopes = {}
          @methods = {}
        end

        def block = @findings.block

        def place = @findings[0].source_location&.then { |path, line| "#{path}:#{line}" unless own?(path) }

        def answer(question, arguments) = __send__(question, *arguments)

        def error_class(number) = number.is_a?(Symbol) ? Object.const_get(number) : @findings[number]

        private

        def own?(path) = path.start_with?(Errors::LIBRARY)

        def local(scope, level, slot)
          name = scope(scope).outer_variables.fetch([level, slot])
          return @findings.find(name, Steps.local(scope(scope).binding_number, name)) if scope(scope).variables?

          refused("`#{name}` is out of reach in `define_method`, which made `#{@findings[scope].name}`; use `def`, " \
                  "or call it before the block and keep its value in a local variable, as for RSpec's `let`")
        end

        def assignment(scope, level, slot)
          refused("`#{scope(scope).outer_variables.fetch([level, slot])}` is from outside the block, and cannot be " \
                  "assigned on the GPU, where elements run at once; give the value back and use `sum`, or use " \
                  "`atomic_add` on a device array, or rename it if the block should have its own")
        end

        def receiver(scope) = @findings.find("self", Steps.call(scope(scope).binding_number, :receiver))

        def instance_variable(object, name) = @findings.find(name, Steps.instance_variable(object, name))

        def constant(scope, path)
          return @findings.fixed(Core.const_get(path.join("::"))) unless scope

          nesting = path.first.empty? ? [] : scope(scope).nesting
          first, *rest = path.reject(&:empty?)
          found = @findings.find(first, Steps.constant(nesting, first))
          rest.inject(found) { |(_, home), name| constant_in(home, name) }
        rescue NameError => e
          refused(e.message.lines.first.chomp)
        end

        def constant_in(home, name)
          @findings.find(name, Steps.constant_in(home, name))
        rescue NameError => e
          refused(e.message.lines.first.chomp)
        end

        def code(identity) = @findings.code(identity).to_a

        def pin(number) = @findings.pin(number)

        def element_type(name)
          [:literal, Native.plain_type(name)]
        rescue ArgumentError, TypeError
          [:literal, nil]
        end

        # The scope is nil for the core library, and true for `&:name`.
        def method_for(receiver, name, scope)
          value = receiver.is_a?(Symbol) ? Methods::SAMPLES[receiver] : @findings[receiver]
          if scope.is_a?(Integer) && Methods.refined?(scope(scope).binding, value, name)
            return refused("`#{name}` is refined here, and a refinement cannot run on the GPU; write it as a method")
          end

          # One step serves every caller, and so a method that calls itself meets its own number.
          @methods[[receiver, name, !scope]] ||=
            receiver.is_a?(Symbol) ? method_of_kind(receiver, name, scope) : method_of_object(receiver, name, scope)
        end

        def method_of_kind(kind, name, scope)
          core = Methods.of_kind(kind, name, !scope)
          method = Methods.of_sample(kind, name, core) if scope
          return @findings.written(method, Steps.method_of_sample(method.receiver, name)) if Methods.written?(method)

          built_in(core || Methods.in_place_of(method))
        end

        def method_of_object(object, name, scope)
          receiver = @findings[object]
          method = Methods.find(receiver, name) or return undefined(receiver, name, scope)
          return @findings.written(method, Steps.method_of(object, name)) if Methods.written?(method)

          return built_in(Methods.in_place_of(method)) if Math.equal?(receiver)

          @findings.note(Steps.method_of(object, name), Steps.other_method(method.owner, Steps::Code.of(method)))
          return @findings.find(name, Steps.call(object, name)) if Methods.reader?(method)

          built_in(Methods.in_place_of(method))
        end

        def undefined(receiver, name, scope)
          return [:primitive] unless scope

          owner = (receiver in Module) ? receiver.inspect : Native.describe(receiver)
          refused("undefined local variable or method `#{name}` for #{owner}")
        end

        def built_in(core) = core ? @findings.core(core) : [:primitive]

        def scope(number) = @scopes[number] ||= Scope.new(@findings, number)

        def refused(message) = [:refused, message]
      end
    end
  end
end
