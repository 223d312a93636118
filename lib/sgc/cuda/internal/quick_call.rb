# frozen_string_literal: true

module SGC
  module Internal
    # Gives a kernel a `call` with room for its own arguments.
    #
    # Ruby builds a Hash for a native method's keywords, and an Array for a splat. Either costs a twentieth of a
    # launch or more. The optional parameters and keywords of a Ruby method need neither.
    module QuickCall
      MOST_PARAMETERS = 32
      # Up to this many arguments too many still reach the extension, whose error shows the kernel's signature.
      SPARE_PARAMETERS = 4
      KEYWORDS = Native.call_keywords.freeze
      @modules = {}

      class << self
        def add_to(function)
          count = Native.parameter_count(function)
          count && count <= MOST_PARAMETERS ? function.extend(@modules[count] ||= build(count)) : function
        end

        private

        # The function itself stands for an absent argument.
        def build(count)
          names = Array.new(count + SPARE_PARAMETERS) { |index| "a#{index}" }
          parameters = names.map { |name| "#{name} = self" } + KEYWORDS.map { |keyword| "#{keyword}: nil" }
          Module.new.tap { |quick| quick.module_eval(<<~RUBY, __FILE__, __LINE__ + 1) }
            # def call(a0 = self, ..., grid: nil, ...) = call_unpacked(grid, ..., a0, ...)
            def call(#{parameters.join(", ")}) = call_unpacked(#{(KEYWORDS + names).join(", ")})
          RUBY
        end
      end
    end
  end
end
