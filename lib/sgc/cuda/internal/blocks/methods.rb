# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # Tells the program's own methods from Ruby's, and finds the core library's.
      module Methods
        SAMPLES = { integer: 0, float: 0.0, boolean: true, complex: 0i, tuple: [].freeze, range: 0..0 }.freeze
        LIBRARIES = {
          Kernel => Core::Functions, Kernel.singleton_class => Core::Functions,
          Math => Core::Maths, Math.singleton_class => Core::Maths, Integer.singleton_class => Core::IntegerClass
        }.compare_by_identity.freeze

        class << self
          # Ruby writes some of its own methods in Ruby, with instructions that no program has.
          def written?(method) = Steps::Code.of(method)&.then { !_1.path.start_with?("<internal:", Errors::LIBRARY) }

          # It gives what it gave before, so long as nothing was assigned.
          def reader?(method)
            return method.name == :class if method.owner == Kernel

            is_member = method.owner < Struct || (defined?(::Data) && method.owner < ::Data)
            method.arity.zero? && !Steps::Code.of(method) && (method.source_location || is_member)
          end

          # The core library may call its own private methods.
          def of_kind(kind, name, privately)
            library = [Core::KINDS[kind], (Core::Functions if privately)].compact.find do |it|
              it.method_defined?(name) || (privately && it.private_method_defined?(name))
            end
            library&.instance_method(name)
          end

          # A program's own method replaces the core library's for numbers alone. Other gems wrap Array's and Range's.
          def of_sample(kind, name, core)
            sample = SAMPLES[kind]
            find(sample, name) if sample && (!core || sample.is_a?(Numeric))
          end

          def in_place_of(method)
            library = LIBRARIES[method&.owner]
            library.instance_method(method.original_name) if library&.method_defined?(method.original_name)
          end

          def find(receiver, name)
            Steps::METHOD.bind_call(receiver, name)
          rescue NameError
            nil
          end

          # Only code that stands where `using` applies can see a refinement.
          def refined?(binding, receiver, name)
            return false if binding.eval("::Module.used_modules", __FILE__, __LINE__).empty?

            finder = binding.eval("->(object, name) { object.method(name) }", __FILE__, __LINE__)
            finder.call(receiver, name).owner.is_a?(Refinement)
          rescue NameError
            false
          end

          # The name in `&:name`. Ruby tells it only by calling it.
          def symbol_of(block) = (block.call(Echo.new) if block.inspect.match?(/\A#<Proc:\w+\(&:/))
        end

        # Answers every call with its name.
        class Echo < BasicObject
          %i[! != == equal?].each { undef_method _1 }

          def method_missing(name, *) = name # rubocop:disable Style/MissingRespondToMissing
        end
      end
    end
  end
end
