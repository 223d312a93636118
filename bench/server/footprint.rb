# frozen_string_literal: true

require "fiddle"
require_relative "machine"

module Server
  # Host and device memory after the warm-up and at the end.
  #
  # Garbage makes both swing under load. So the close comparison is made at rest, with the GPU still busy. A looser
  # one under load shows releases that only catch up at rest. There the device's limit is the room itself.
  class Footprint
    include SGC::CU

    ALLOWANCES = { "host at rest" => 32 * MIB, "device at rest" => 32 * MIB, "host under load" => 128 * MIB }.freeze
    SETTLING_ROUNDS = 10

    def initialize(watch)
      @watch = watch
      @figures = ALLOWANCES.transform_values { [] }
      @samples = []
      @trim = Fiddle::Function.new(Fiddle::Handle::DEFAULT["malloc_trim"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_INT)
    end

    def sample_under_load = @samples << @watch.doing("measuring the host") { host }

    def measure_at_rest
      readings = Array.new(SETTLING_ROUNDS) do
        @watch.doing("collecting at rest") { GC.start }
        sleep 0.15
        # What malloc keeps in each thread's arena is not in use.
        @watch.doing("malloc_trim") { @trim.call(0) }
        [host, @watch.doing("measuring the device") { device }]
      end
      @figures.values_at("host at rest", "device at rest").zip(readings.transpose) { |all, new| all << new.min }
    end

    def summary = figures.map { |name, both| "Memory, #{name}: #{both.map { "#{_1 / MIB} MiB" }.join(", then ")}" }

    def failures
      figures.filter_map do |name, (before, after)|
        "Memory grew by #{(after - before) / MIB} MiB: #{name}" if after && after - before > ALLOWANCES[name]
      end
    end

    private

    def figures
      third = @samples.size / 3
      medians = [@samples.first(third), @samples.last(third)].filter_map { |part| part.sort[third / 2] }
      @figures.merge("host under load" => medians)
    end

    def host = Integer(File.read("/proc/self/status")[/^VmRSS:\s*(\d+)/, 1]) << 10

    # What the pool keeps for its next arrays is not in use.
    def device
      pool = CUMemoryPool.default.stats
      memory = CUMemory.mem_info
      memory[:total] - memory[:free] - (pool[:reserved] - pool[:used])
    end
  end
end
