# frozen_string_literal: true

module RandomOperations
  # The context stack: the Thread's own, or the copy that a `with` block gives its Fiber.
  module StackOperations
    DEEPEST = 4

    private

    # A real device is slow to switch between contexts, so there most work stays in one.
    def some_context
      return primary unless one_in?(SGC::CU.simulated? ? 4 : 24)

      one_in?(4) ? @run.primaries.last : pick(:context)
    end

    def push
      return :skipped if @stack.size >= DEEPEST

      context = some_context
      attempt(context.life) { context.object.push_current } && @stack.push(Frame.new(context.object, context.home))
    end

    def pop
      return refused(CUInvalidContextError) { CUContext.pop_current } if @stack.empty?

      agree(CUContext.pop_current, @stack.pop.context, "the popped context")
    end

    def select
      context = some_context
      return unless attempt(context.life) { CUContext.current = context.object }

      @stack.pop
      @stack.push(Frame.new(context.object, context.home))
    end

    def check_stack
      agree(CUContext.stack, @stack.map(&:context), "the stack")
      agree(CUContext.current, @stack.last&.context, "the current context")
    end

    def read_limit
      return refused(CUInvalidContextError) { CUContext.limit(:STACK_SIZE) } if @stack.empty?

      attempt(@stack.last.home) { CUContext.limit(:STACK_SIZE) }
    end

    def with_context = some_context.then { |context| with(context, context.object, nil) }

    def with_partition = pick(:partition).then { |entry| with(entry, entry.object, entry.life, entry.life) }

    def with_stream = with_queue(pick(:stream))

    def with_stream_context = with_queue(pick(:stream_context))

    def with_queue(entry) = with(entry, entry.object.context, entry.life, entry.share)

    # Runs some operations in the block, which ends normally or with a throw.
    def with(entry, context, queue, share = nil)
      return :skipped if @depth >= DEEPEST

      attempt(entry.life) do
        catch do |exit|
          within(Frame.new(context, entry.home, queue, share), entry.object) do
            @random.rand(12).times { nested_step }
            throw exit if one_in?(4)
          end
        end
      end
      check_stack
    end

    # Keeps the enclosing `with` from taking this error for its own.
    def nested_step
      step unless @run.over?
    rescue SGC::CU::Error => e
      raise Mismatch, "unexpected #{e.class}: #{e.message}"
    end

    def within(frame, object, &)
      outer = @stack
      @stack = [*outer, frame]
      @depth += 1
      object.with(&)
    ensure
      @depth -= 1
      @stack = outer
    end
  end
end
