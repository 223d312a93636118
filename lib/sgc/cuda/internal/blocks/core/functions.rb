# frozen_string_literal: true

module SGC
  module Internal
    module Blocks
      module Core
        # Kernel's functions. The compiler has `raise`, `block_given?`, `lambda` and `proc`.
        module Functions
          def loop
            yield while true # rubocop:disable Style/InfiniteLoop
          end

          # rubocop:disable Naming/MethodName
          def Complex(real, imaginary = 0) = real.complex_with(imaginary)
          def Float(number) = (+number).to_f
          def Integer(number) = (+number).to_i
          # rubocop:enable Naming/MethodName

          def rand(limit = nil)
            return __effect(:float, :random_float) if limit.nil?

            (__same?(__kind(limit), :range) ? limit : (0...limit.integer(limit))).random_member
          end
        end
      end
    end
  end
end
