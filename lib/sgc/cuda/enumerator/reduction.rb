# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Brings a pass's values to one result, in one launch.
      module Reduction
        HEADERS = %w[reduce.cuh operations.cuh].freeze

        class << self
          def count(pass, into)
            return pass.count if !into && pass.plan.plain && !pass.stage

            run(pass, :count, into) do |source, element|
              finish(source, [], "Count operation;", element, element ? source.steps.store("state", element) : "state")
            end&.first
          end

          def find_index(pass)
            passed, found = run(pass, :find_index, nil) do |source|
              finish(source, [:bool], "Search operation;", nil, "state.passed", "state.found")
            end
            passed unless found.zero?
          end

          def reduce(pass, initial, block)
            fold = Fold.new(pass, initial, block)
            kernel = pass.resolve.kernel(:reduce, fold.variant, Pass::NONE, fold.translation) { fold_kernel(_1, fold) }
            report(pass, kernel, *fold.arguments) do |board|
              next board.value(1, fold.form) if board.integers[0].positive?

              initial unless NOTHING.equal?(initial)
            end
          end

          # Gives the first words of the result, or with `into` only queues the work. The block makes the kernel.
          def run(pass, name, into)
            element = into && Native.element_of(into)
            kernel = pass.resolve.kernel(name, element) { |source| yield source, element }
            into ? queue(pass, kernel, into) : report(pass, kernel) { |board| [board.integers[0], board.integers[1]] }
          end

          def report(pass, kernel, *arguments)
            pass.job.report("the result") do |board|
              pass.launch(kernel, arguments.push(board.scratch, board.integers))
              yield board
            end
          end

          def queue(pass, kernel, into)
            if kernel.geometry.blocks(pass.size) > 1
              scratch = pass.job.array(:uint64, Board::SCRATCH_WORDS).tap { |words| words[0, 1].fill(0) }
            end
            pass.launch(kernel, [scratch, into], false)
            nil
          end

          # The kernel gives its `results` to the host, or writes its one result, which has the `element` type.
          # `checks` come before that.
          def finish(source, elements, operation, element, *results, checks: [])
            source.reads(Tiles::REDUCE, elements)
            source.takes("Word* scratch", "#{Blocks.storage_type(element || :int64)}* out")
            ending = element ? "*out = #{results.first};" : delivery(results)
            source.kernel(HEADERS, <<~CUDA)
              #{operation}
              reduce(input, span, operation, scratch, [&](auto state) {
                sgc::Element e = run.element(size ? size - 1 : 0);
                #{[*checks, ending].join("\n  ")}
                run.report(e);
              });
            CUDA
          end

          # Adds a count to an operation, unless the size tells it. Gives the operation, its state and the count.
          def counted(plan, operation)
            return ["#{operation} operation;", "state", "size"] unless plan.filtered

            ["Both<Count, #{operation}> operation;", "state.second", "state.first"]
          end

          private

          def delivery(results) = "deliver((Word*)out, row(#{results.join(", ")}));"

          def fold_kernel(source, fold)
            operation = fold.operation(source)
            checks = ["auto total = operation.combine(#{fold.initial_state(source)}, state);"]
            finish(source, fold.form.elements, operation, nil, "state.end", "total.value", checks:)
          end
        end
      end
    end
  end
end
