# frozen_string_literal: true

require_relative "group"

module Cases
  # The first launch after something else, by the gem and by C++ (cpp/guest.cpp).
  #
  # A collection leaves the caches cold and the device idle in a way that no other process can imitate, so both sides
  # run in this one. Each times single launches, takes off the cost of its clock, and answers with the median.
  class FirstLaunches < Group
    ONES = ([1.0] * 256).pack("f*").freeze

    def after_launch = by_gem(2) { launch }

    def after_wait = by_gem { stream.synchronize }

    def after_copy = by_gem { @x.write(ONES, stream:) }

    def after_collection = by_gem { collect }

    def cpp_after_launch = by_cpp(:after_launch, 2) { nil }

    def cpp_after_wait = by_cpp(:after_wait) { nil }

    def cpp_after_copy = by_cpp(:after_copy) { nil }

    def cpp_after_collection = by_cpp(:launch) { collect }

    private

    # The kind that a running program meets most.
    def collect = GC.start(full_mark: false)

    def launch = @saxpy.call(2.0, @x, @y, 256, grid: 1, block: 256, stream: @stream)

    def by_gem(launches_each = 1)
      reset
      sample do
        yield
        time_one
      end
      expect(stream.with { @y.last }, 1 + (2 * count * launches_each))
    end

    def reset
      @saxpy ||= kernels.function("saxpy")
      @x, @y = kept(:vectors) { stream.with { Array.new(2) { CUDeviceArray.from(:float, ONES) } } }
      @y.write(ONES, stream:)
      CUContext.synchronize
    end

    # The first reading only warms the clock's code.
    def time_one
      now
      before = now
      started = now
      launch
      (now - started) - (started - before)
    end

    def by_cpp(name, launches_each = 1)
      succeeded(guest(:reset, :voidp).call("#{ENV.fetch("BENCH_PTX")}\0"))
      timed_launch = guest(name)
      sample do
        yield
        succeeded(timed_launch.call)
      end
      expect(guest(:result).call, 1 + (2 * count * launches_each))
    end

    def sample(&) = @total = Array.new(count, &).sort[count / 2] * count

    def succeeded(answer) = answer.nan? ? raise("the C++ side failed") : answer

    def guest(name, *parameters)
      kept(name) do
        require "fiddle"
        @library ||= Fiddle.dlopen(ENV.fetch("BENCH_GUEST"))
        Fiddle::Function.new(@library["guest_#{name}"], parameters, :double, need_gvl: true)
      end
    end
  end
end
