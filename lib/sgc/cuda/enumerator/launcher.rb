# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # One kernel's source, and the shape that it runs in.
      class Launcher
        attr_reader :program, :geometry, :threads

        def initialize(program, geometry, name:, headers:, bounds:, parameters:, body:)
          @program = program
          @geometry = geometry
          @threads = geometry.threads
          @name = name
          @headers = headers
          @text = <<~CUDA
            using namespace sgc::parallel;

            extern "C" __global__ void __launch_bounds__(#{bounds})
            ruby_#{name}(#{parameters.join(", ")},
                #{program.parameters}) {
              #{program.prologue}
            #{body.chomp.gsub(/^/, "  ")}
            }
          CUDA
        end

        def source = program.source(@headers, @text)

        def load = program.function(@name, @headers, @text)
      end
    end
  end
end
