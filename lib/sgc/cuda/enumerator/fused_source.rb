# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Puts together the kernel in which an algorithm reads a plan's elements.
      class FusedSource
        attr_reader :plan, :steps

        # `translation` is that of a block which the algorithm itself calls.
        def initialize(name, plan, aligned, translation)
          @name = name
          @plan = plan
          @aligned = aligned
          @program = Blocks::Program.new([*plan.translations, *translation], plan.options)
          @steps = StepsText.new(plan, @program)
          @parameters = []
        end

        def self.row(elements) = "Row<#{elements.map { |element| Blocks.storage_type(element) }.join(", ")}>"

        def site(...) = @program.site(...)

        def own_functor = @program.functor(plan.translations.size)

        # Declares the algorithm's next parameters.
        def takes(*parameters) = @parameters.concat(parameters)

        # Declares a parameter for each element type, and gives them as a C++ row.
        def takes_row(name, elements, suffix = nil)
          names = elements.each_index.map { |index| "#{name}#{index}" }
          takes(*elements.zip(names).map { |element, own| "#{Blocks.storage_type(element)}#{suffix} #{own}" })
          "row(#{names.join(", ")})"
        end

        # Says in which element types the algorithm gets a value's fields, and in which it writes vectors, if it does.
        def reads(tile, elements, outputs: [])
          @elements = elements
          waiting = bytes(elements) if tile.equal?(Tiles::LOOK_BACK)
          @geometry = Geometry.new(tile, bytes(plan.columns), bytes(outputs), aligned: @aligned, waiting:)
        end

        def kernel(headers, body)
          columns = plan.columns.each_with_index.to_h { |element, index| ["column#{index}", element] }
          parameters = columns.map { |name, element| "const #{Blocks.storage_type(element)}* #{name}" }
          parameters.push("Index size", "Index span", *steps.offsets, *@parameters)
          body = "#{steps.text(@elements)}#{input(columns.keys)}\n#{body}"
          Launcher.new(@program, @geometry, headers:, name: @name, bounds: @geometry.threads, parameters:, body:)
        end

        private

        def input(columns)
          "auto input = fuse<#{self.class.row(@elements)}, #{@geometry}>(run, size, row(#{columns.join(", ")}), steps);"
        end

        def bytes(elements) = elements.map { |element| Native.element_size(element) }
      end
    end
  end
end
