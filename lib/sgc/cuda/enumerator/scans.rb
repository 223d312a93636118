# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # A stage that gives a value for each one that it takes, in one pass. It can write any element type.
      class Scanning < Stage
        def columns(limit)
          pass.resolve
          pass.cut(limit) if limit
          plan.form.elements.map { |element| job.array(element, pass.size) }.tap { |arrays| launch(arrays) }
        end

        def write(targets) = size && launch(targets).then { true }

        def reader = pass

        def kernels(elements = plan.form.elements) = [*pass.stage&.kernels, kernel(elements, Pass::NONE)]

        private

        def launch(targets)
          pass.resolve
          kernel = kernel(Native.elements_of(targets), targets)
          pass.launch(kernel, [*arguments, *targets, Output.tile_totals(pass, kernel, state_words)])
        end

        def finish(source, inputs, elements, operation, initial)
          items = source.reads(Tiles::LOOK_BACK, inputs, outputs: elements).items
          converted = plan.fields.zip(elements).each_with_index.map do |(field, element), index|
            value = "field<#{index}>(value)"
            element == :bool ? value : source.steps.store_wide(value, field.type, element)
          end
          out = source.takes_row("out", elements, "*")
          source.takes("Word* totals")
          source.kernel(%w[scan.cuh], <<~CUDA)
            #{operation}
            auto convert = [&](sgc::Element& e, auto value) { return row(#{converted.join(", ")}); };
            scan<#{items}>(input, operation, #{initial}, convert, #{out}, totals, claim_tile(totals));
          CUDA
        end
      end

      # Sums in doubles, or exactly.
      class RunningSum < Scanning
        def initialize(pass)
          type = Sums.check(pass.plan.type, "running_sum")
          super(pass, pass.plan.reading(Form.computed(type, :double)), pass.size)
        end

        private

        def arguments = Pass::NONE

        def state_words = 2

        def kernel(elements, targets)
          pass.kernel(:running_sum, Fields.key(elements), targets) do |source|
            field, = pass.plan.fields
            site = source.site(RangeError, "the running sum does not fit in an Integer of 64 bits")
            operation = "RunningSum<#{field.float? ? "double" : "Word"}> operation = {{}, #{site}};"
            finish(source, [field.native], elements, operation, 0)
          end
        end
      end

      # With the program's own block.
      class Scan < Scanning
        def initialize(pass, initial, block)
          @fold = Fold.new(pass, initial, block)
          super(pass, pass.plan.reading(@fold.form), pass.size)
        end

        private

        def arguments = @fold.arguments

        def state_words = 2 * (@fold.form.fields.size + 1)

        def kernel(elements, targets)
          pass.kernel(:scan, [*@fold.variant, elements], targets, @fold.translation) do |source|
            finish(source, @fold.form.elements, elements, @fold.operation(source), @fold.initial_state(source))
          end
        end
      end
    end
  end
end
