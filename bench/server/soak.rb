# frozen_string_literal: true

require_relative "footprint"
require_relative "requests"
require_relative "watch"

module Server
  # Runs the threads through a warm-up and the rest of the time, with a rest after each, and gathers the failures.
  class Soak
    include SGC::CU

    THREADS = 32
    WARM_UP = 1 / 6.0

    def initialize
      @machine = Machine.create
      @watch = Watch.new
      @footprint = Footprint.new(@watch)
      @served = Array.new(THREADS) { Hash.new(0) }
      @errors = Hash.new(0)
      @first_errors = {}
    end

    # Gives a line for each failure.
    def run(seconds)
      puts "#{CUContext.device.name}, Ruby #{RUBY_VERSION}, #{THREADS} threads, #{@machine.room / MIB} MiB of room"
      # Before the watch begins: Ruby itself holds the GVL for tens of milliseconds to make their large Strings.
      handlers = Array.new(THREADS) { Requests.new(@machine, @watch, seed: _1, largest: @machine.room / 2 / THREADS) }
      @watch.over { while_busy { serve(handlers, seconds) } }
      report
    end

    private

    def serve(handlers, seconds)
      shift(handlers, seconds * WARM_UP) { nil } &&
        shift(handlers, seconds * (1 - WARM_UP)) { @footprint.sample_under_load }
    end

    def while_busy
      busy = true
      thread = Thread.new do
        noting_errors do
          CUStreamContext.local(0).with do
            @watch.doing("keeping the GPU busy") { @machine.keep_busy { @watch.doing(nil) { busy } } }
          end
        end
      end
      yield
      busy = false
      thread.join(Stalls::PATIENCE)
    end

    def report
      puts summary, @watch.stalls.summary, @footprint.summary
      [*errors, *@footprint.failures, *@watch.stalls.failures]
    end

    # Serves requests for so long, and then measures. False if a request did not end or a kernel faulted.
    #
    # The threads end before the measurement, because a stale word on a live one's stack can keep a large array.
    def shift(handlers, seconds)
      deadline = Server.now + seconds
      threads = handlers.zip(@served).map { |requests, served| Thread.new { work(requests, served, deadline) } }
      (sleep(0.1) && yield) while open?(deadline)
      return false unless all_end?(threads)

      @footprint.measure_at_rest
      true
    end

    def open?(deadline) = Server.now < deadline && SGC::CU.healthy?

    def work(requests, served, deadline) = (noting_errors { served[requests.serve] += 1 } while open?(deadline))

    def all_end?(threads)
      Timeout.timeout(2 * Stalls::PATIENCE) { threads.each(&:join) }
      SGC::CU.healthy?
    rescue Timeout::Error
      @errors["Some requests never ended"] += 1
      false
    end

    # Numbers differ from one error of a kind to the next, so the first of each kind stands for all.
    def noting_errors
      yield
    rescue StandardError => e
      place = e.backtrace.find { |line| line.include?("requests.rb:") } || e.backtrace.first
      first = @first_errors[[e.class, place]] ||= "#{e.class}: #{e.message} (#{File.basename(place)})"
      @errors[first] += 1
    end

    def errors = @errors.dup.map { |error, count| count > 1 ? "#{count} times: #{error}" : error }

    def summary
      counts = Requests::MIX.keys.to_h { |kind| [kind, @served.sum { |served| served[kind] }] }
      ["Requests: #{counts.values.sum} (#{counts.map { |kind, count| "#{kind} #{count}" }.join(", ")})",
       "Collections: #{GC.count}, of which #{GC.stat(:major_gc_count)} full",
       "Times that the busy stream ran dry: #{@machine.idle_moments}"]
    end
  end
end
