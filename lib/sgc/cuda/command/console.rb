# frozen_string_literal: true

module SGC
  module Internal
    module Command
      # irb, ready for the GPU.
      module Console
        class << self
          def run
            load_irb
            device = CU::CUDevice.get(0).select.device
            Object.include(CU)
            puts "SGC::CU is included, and device 0 (#{device.name}) is selected.", "Try: CUContext.limits"
            # irb would read the command's own arguments as its options.
            ARGV.clear
            # Newer versions of irb would end every backtrace with this command's own frames.
            IRB.conf[:BACKTRACE_FILTER] = ->(frames) { frames.take_while { |frame| !frame.start_with?(__FILE__) } }
            IRB.start
            true
          end

          private

          def load_irb
            require "irb"
          rescue LoadError => e
            raise Failure, "the console needs irb (#{e.message}).\n" \
                           "Run `gem install irb`, or under Bundler add `gem \"irb\"` to the Gemfile."
          end
        end
      end
    end
  end
end
