# frozen_string_literal: true

require_relative "actor"

# Random calls on shared objects from several Threads and Fibers, checked against a model.
module RandomOperations
  # The objects that all actors share, and the count of what they did.
  class Run
    FIBERS = 3
    # For each kind: how often in a million operations one is made. It is released and dropped less often.
    MADE = {
      context: 30, pool: 100, module: 300, pinned: 500, pointer: 800, plain: 300, stream_context: 1000, stream: 4000,
      function: 4000, offset: 5000, event: 10_000, buffer: 15_000, array: 40_000, view: 30_000, graph: 3000,
      partition: 30
    }.freeze
    # The same for the other operations.
    DONE = {
      collect_all: 30, wait_for_context: 1000, collect_young: 300, pass: 10_000, switch: 30_000, push: 30_000,
      pop: 40_000, select: 30_000, with_context: 25_000, with_stream: 25_000, with_stream_context: 10_000,
      check_stack: 60_000, check_released: 80_000, read: 130_000, write: 70_000, fill: 70_000, copy: 60_000,
      read_pointer: 20_000, write_pointer: 15_000, set_pointer: 10_000, launch: 40_000, replay: 20_000, record: 30_000,
      wait_for_event: 20_000, order_streams: 15_000, wait_for_stream: 20_000, read_limit: 20_000, read_pool: 5000,
      run_block: 3000, stall: 5000, with_partition: 8000
    }.freeze
    # What takes a real device up to 0.2 s is cheap on the simulated one, which therefore does it more often.
    COSTLY = %i[context partition pool module pinned pointer plain].freeze

    attr_reader :tables, :tally, :primaries

    def initialize(count:, seed:, threads:)
      @count = count
      @random = Random.new(seed)
      @threads = threads
      @tally = Hash.new(0)
      @tables = MADE.transform_values { [] }
      @primaries = CUDevice.all.first(2).map do |device|
        life = Life.new(CUContextIsDestroyedError)
        Entry.new(device.primary_context, life, life)
      end
      @operations, @thresholds = weights.then { |all| [all.keys, running_sums(all.values)] }
    end

    def call
      Actor.new(self, fork_random, []).make_one_of_each(MADE.keys)
      run_threads
    ensure
      @tables.values_at(:context, :partition).flatten.each { |entry| entry.object.destroy }
    end

    def done = @tally[:operations]

    def over? = done >= @count

    # The name and the argument of an operation.
    def draw(random)
      number = random.rand(@thresholds.last)
      @operations[@thresholds.bsearch_index { |threshold| threshold > number }]
    end

    private

    def run_threads
      finished = Queue.new
      workers = Array.new(@threads) { Thread.new(fork_random) { |random| finished << work(random) } }
      workers.each { finished.pop&.then { |failure| raise failure } }
    ensure
      @count = 0
      workers&.each { |worker| worker.join(5) || worker.kill }
    end

    def fork_random = Random.new(@random.rand(2**64))

    def running_sums(numbers) = numbers.each_with_object([]) { |number, sums| sums << (number + (sums.last || 0)) }

    def weights
      MADE.each_with_object(DONE.transform_keys { |name| [name] }) do |(kind, weight), all|
        weight *= 10 if SGC::CU.simulated? && COSTLY.include?(kind)
        all[[:make, kind]] = weight
        all[[:drop, kind]] = weight / 5
        all[[:release, kind]] = weight / 3 if Actor::RELEASES.key?(kind)
      end
    end

    # @return [Exception, nil]
    def work(random)
      stack = []
      fibers = Array.new(FIBERS) { Fiber.new { Actor.new(self, random, stack).act } }
      until fibers.empty?
        fibers.sample(random:).resume
        fibers.select!(&:alive?)
      end
    rescue Exception => e # rubocop:disable Lint/RescueException
      e
    end
  end
end
