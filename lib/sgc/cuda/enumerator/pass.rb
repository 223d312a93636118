# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # A plan with the arrays and numbers of one run. A step that needs all its input first is a stage, which ends the
      # pass and begins the next. So the whole chain is checked and translated before anything is launched.
      class Pass
        NONE = [].freeze

        # `size` is that of its input, or nil while a stage has yet to tell.
        attr_reader :job, :plan, :size, :columns, :captures, :stage

        class << self
          def over(job, array, options = EXACT)
            new(job, Plan.root(options).after(:array, Native.element_of(array)), [array], array.size, NONE)
          end

          def counting(job, first, size, options = EXACT)
            new(job, Plan.root(options).after(:range), [], size, [first])
          end

          def after(stage) = new(stage.pass.job, stage.plan, [], stage.size, NONE, stage)
        end

        def initialize(job, plan, columns, size, offsets, stage = nil) # rubocop:disable Metrics/ParameterLists
          @job = job
          @plan = plan
          @columns = columns
          @size = size
          @offsets = offsets
          @stage = stage
          @captures = []
        end

        def map(block) = call(:map, block, :value)

        def test(block) = call(:map, block, :test)

        def key(block) = call(:key, block, :value)

        def effect(block) = call(:effect, block, :effect)

        # Without a block, these two test the value itself.
        def select(block) = block ? call(:select, block, :test) : step(:select)

        def reject(block) = block ? call(:reject, block, :test) : step(:reject)

        def offset(first) = plan.filtered ? packed.offset(first) : step(:offset).tap { @offsets += [first] }

        def pair(_) = step(:pair)

        def zip(arrays)
          return packed.zip(arrays) if plan.filtered

          arrays.each_with_index do |array, index|
            step(index.zero? ? :zip : :zip_more, Native.element_of(array))
            check_partner(array) if @size
            @columns << array
          end
          self
        end

        def sort(descending) = Pass.after(Sorted.new(self, false, descending))

        def sort_by_key(descending) = Pass.after(Sorted.new(self, true, descending))

        def uniq(by_key) = Pass.after(Unique.new(self, by_key))

        def running_sum(_) = Pass.after(RunningSum.new(packed))

        def scan((initial, block)) = Pass.after(Scan.new(packed, initial, block))

        # A pass over the same values, in which each one's index is its position.
        def packed = plan.filtered ? Pass.after(Packed.new(self)) : self

        # The number of values, if that is known before the run.
        def count = (@size unless @plan.filtered)

        # Whether it only hands on what a stage gives.
        def bare? = @stage && @plan.equal?(@stage.plan)

        # Runs the stages before it.
        def resolve(limit = nil)
          return self unless @stage

          @captures.grep(MEMORY) { |memory| Native.check(memory) }
          own = stage.columns(limit)
          @size = own.first.size
          @stage = nil
          @columns.each { |array| check_partner(array) }
          @columns = own + @columns
          self
        end

        # Keeps no more than the first so many inputs.
        def cut(limit) = tap { @size = [size, limit].min }

        # The block makes it from a source, once for each variant. It writes vectors to the `outputs`.
        def kernel(name, variant, outputs = NONE, translation = nil)
          aligned = Native.aligned?(@columns, outputs, Geometry::VECTOR_BYTES)
          known = @plan.known(aligned ? name : :"unaligned_#{name}")
          known[variant] ||= yield FusedSource.new(name, plan, aligned, translation)
        end

        def launch(kernel, arguments, wait = @job.wait)
          geometry = kernel.geometry
          span = geometry.span(@size)
          @seed ||= job.next_seed if kernel.program.random?
          all = [].concat(@columns).push(@size, span).concat(@offsets).concat(arguments)
          @job.launch(kernel, all, geometry.blocks(@size, span), wait, @captures, @seed)
        end

        private

        def step(kind, detail = nil)
          @plan = @plan.after(kind, detail)
          self
        end

        def call(kind, block, usage)
          @plan = @plan.after(kind, Blocks.translate(block, @plan.yielded, @plan.options, @captures, usage))
          self
        end

        def check_partner(array)
          return if array.size == size

          raise ArgumentError, "zip needs arrays of one size, not #{size} and #{array.size}; " \
                               "take a view of the longer one, such as array[0, #{[size, array.size].min}]"
        end
      end
    end
  end
end
