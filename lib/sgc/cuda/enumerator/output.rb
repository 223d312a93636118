# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Takes a pass's values to arrays, one for each field.
      module Output
        # A selection gets room for all its input. If it fills less than this part, it moves to an array that fits.
        LEAST_FILLED = 0.25
        # If that room would be more than this part of the device's memory, it counts its values first.
        MOST_MEMORY = 0.125

        class << self
          def each(pass, wait = pass.job.wait) = pass.resolve.launch(copy(pass, Pass::NONE), Pass::NONE, wait)

          # Gives the number of values. Those that a selection finds no room for are counted, and left out.
          def write(pass, targets, wait = pass.job.wait)
            return pass.size if pass.bare? && pass.stage.write(targets)

            plan = pass.resolve.plan
            elements = Native.elements_of(targets)
            return select(pass, elements, targets) if plan.filtered
            return duplicate(pass, targets) if plan.plain && elements == plan.columns

            pass.launch(copy(pass, elements, targets), targets, wait)
            pass.size
          end

          # For values whose number is not known beforehand. Gives views of what it has filled.
          def fill(pass, targets)
            room = targets.map(&:size).min
            count = pass.resolve.count
            count = write(pass, targets) unless count && count > room
            Destination.check_room(count, room)
            targets.map { |target| target[0, count] }
          end

          # New arrays, which the caller owns.
          def arrays(pass, elements)
            pass.resolve unless pass.size
            new_columns(pass, elements, pass.size).map { |array| pass.job.keep(array) }
          end

          # Arrays that hold the values exactly, and last as long as the job. They may be the input's own.
          def columns(pass, limit = nil)
            plan = pass.resolve(pass.bare? ? limit : nil).plan
            room = [pass.size, *limit].min
            return pass.columns.map { |column| column[0, room] } if plan.plain

            new_columns(plan.filtered ? pass : pass.cut(room), plan.form.elements, room)
          end

          def values(pass, limit = nil)
            pass.job.needs_host("the result")
            rows(pass.plan.type, columns(pass, limit))
          end

          def rows(type, columns)
            lists = columns.map(&:to_a)
            Fields::NUMBERS.include?(type) ? lists.first : lists.transpose.map! { |fields| Fields.value(type, fields) }
          end

          # Those that `write` would launch.
          def kernels(pass, elements = pass.plan.form.elements)
            return pass.stage.kernels(elements) if pass.bare?

            [*pass.stage&.kernels, pass.plan.filtered ? selection(pass, elements) : copy(pass, elements)]
          end

          # What a scan or a selection looks back through. A tile's total takes so many words.
          def tile_totals(pass, kernel, words)
            pass.job.zeros(:uint64, 2 + (kernel.geometry.blocks(pass.size) * words))
          end

          private

          def duplicate(pass, targets)
            targets.zip(pass.columns) { |target, column| pass.job.copy(column, target) }
            pass.size
          end

          def new_columns(pass, elements, room)
            job = pass.job
            room = selection_room(pass, elements, room) if pass.plan.filtered
            arrays = elements.map { |element| job.array(element, room) }
            count = write(pass, arrays)
            count >= room ? arrays : arrays.map { |array| fitted(job, array, count) }
          end

          # Blocks that write to no array can run twice with nobody the wiser.
          def selection_room(pass, elements, room)
            pass.job.needs_host("the size of a selection")
            bytes = room * elements.sum { |element| Native.element_size(element) }
            return room unless bytes > CU::CUContext.device.total_mem * MOST_MEMORY && pass.plan.pure?

            [room, write(pass, elements.map { |element| pass.job.array(element, 0) })].min
          end

          def fitted(job, array, count)
            return job.shorten(array, count) if count >= array.size * LEAST_FILLED

            job.array(array.type, count).write(array[0, count]).tap { job.release(array) }
          end

          def select(pass, elements, targets)
            kernel = selection(pass, elements)
            pass.job.report("the size of a selection") do |board|
              pass.launch(kernel, [*targets, targets.map(&:size).min, board.integers, tile_totals(pass, kernel, 2)])
              board.integers[0]
            end
          end

          def copy(pass, elements, targets = Pass::NONE)
            pass.kernel(:copy, Fields.key(elements), targets) do |source|
              source.reads(Tiles::COPY, elements, outputs: elements)
              source.kernel(%w[pipeline.cuh], "copy(input, #{source.takes_row("out", elements, "*")});")
            end
          end

          def selection(pass, elements)
            pass.kernel(:select, Fields.key(elements)) do |source|
              items = source.reads(Tiles::LOOK_BACK, elements).items
              out = source.takes_row("out", elements, "*")
              source.takes("Index room", "Index* count", "Word* totals")
              source.kernel(%w[select.cuh], "select<#{items}>(input, #{out}, room, count, totals, claim_tile(totals));")
            end
          end
        end
      end
    end
  end
end
