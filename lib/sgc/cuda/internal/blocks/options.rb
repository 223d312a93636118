# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      # What changes the code that a block compiles to. There is one object for each choice.
      class Options
        def initialize(single, check)
          @single = single
          @check = check
          freeze
        end

        ALL = %i[double single].to_h do |precision|
          [precision, [true, false].to_h { |check| [check, new(precision == :single, check)] }.freeze]
        end.freeze
        private_class_method :new

        def self.of(precision, check)
          by_check = ALL[precision] or raise ArgumentError, "precision: is :double or :single, not #{precision.inspect}"
          by_check[check] or raise ArgumentError, "check: is true or false, not #{check.inspect}"
        end

        def single? = @single
        def check? = @check

        # Ruby rounds a product before it adds to it. NVRTC takes a lambda with `auto` parameters for host code.
        def compiler_flags = [*("--fmad=false" unless single?), "--device-as-default-execution-space"]
      end
    end
  end
end
