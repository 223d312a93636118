# frozen_string_literal: true

require_relative "model"
require_relative "graph_shapes"
require_relative "making"
require_relative "memory_operations"
require_relative "queue_operations"
require_relative "stack_operations"

module RandomOperations
  # One Fiber's part in a run.
  class Actor
    include GraphShapes
    include Making
    include MemoryOperations
    include QueueOperations
    include StackOperations

    SLOTS = 6
    # The calls that release an object and that tell whether it is released.
    RELEASES = {
      **%i[context partition pool stream_context graph stream event].to_h { |kind| [kind, %i[destroy destroyed?]] },
      **%i[pinned pointer plain buffer array].to_h { |kind| [kind, %i[free freed?]] },
      module: %i[unload loaded?]
    }.freeze

    # @param stack [Array<Frame>] the model of the Thread's context stack
    def initialize(run, random, stack)
      @run = run
      @random = random
      @stack = stack
      @depth = 0
    end

    def act = (step until @run.over?)

    def make_one_of_each(kinds)
      within(Frame.new(primary.object, primary.home), primary.object) { kinds.each { |kind| make(kind) } }
    end

    private

    def step
      operation = @run.draw(@random)
      @run.tally[:operations] += 1 unless send(*operation) == :skipped
    end

    def primary = @run.primaries.first

    def pick(kind) = @run.tables[kind].sample(random: @random)

    def one_of(kinds) = pick(kinds.sample(random: @random))

    def one_in?(count) = @random.rand(count).zero?

    def number = @random.rand(1 << 30)

    def make(kind)
      entry = send(:"make_#{kind}") or return
      table = @run.tables[kind]
      table[table.size < SLOTS ? table.size : @random.rand(SLOTS)] = entry
    end

    def drop(kind)
      table = @run.tables[kind]
      table.size > 1 ? table.delete_at(@random.rand(table.size)) : :skipped
    end

    def release(kind)
      entry = pick(kind)
      entry.life.release { entry.object.public_send(RELEASES[kind].first) }
      @stack.pop if %i[context partition].include?(kind) && @stack.last&.context == entry.object
    end

    def check_released
      kind = RELEASES.keys.sample(random: @random)
      entry = pick(kind)
      dead = entry.life.dead?
      released = entry.object.public_send(RELEASES[kind].last) ^ (kind == :module)
      raise Mismatch, "#{entry.object.inspect} is wrong about its release" if released ? entry.life.alive? : dead
    end

    def collect_all = GC.start

    def collect_young = GC.start(full_mark: false, immediate_sweep: false)

    def pass = Thread.pass

    def switch = Fiber.yield

    # Runs a call that must raise if one of the lives was over before it, and may raise only if one is ending.
    #
    # @return the block's value, or nil if it raised as it should
    def attempt(*lives)
      doomed = lives.any?(&:dead?)
      result = yield
      raise Mismatch, "a call on a released object returned #{result.inspect}" if doomed

      result
    rescue SGC::CU::Error => e
      raise unless [*lives, *@stack.filter_map(&:queue)].any? { |life| life.explains?(e) }

      @run.tally[:refusals] += 1
      nil
    end

    # Runs a call that must raise, for the given reason or because one of the lives is ending.
    def refused(error, *lives)
      attempt(*lives) { raise Mismatch, "expected #{error}, got #{yield.inspect}" }
    rescue error
      @run.tally[:refusals] += 1
      nil
    end

    def agree(actual, expected, what)
      raise Mismatch, "#{what}: expected #{expected.inspect}, got #{actual.inspect}" unless actual == expected
    end
  end
end
