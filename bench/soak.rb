# frozen_string_literal: true

# Creates and drops objects of every class, and fails if ten times the cycles leave more memory in use.
#
#   ruby bench/soak.rb [CYCLES]

$LOAD_PATH.unshift File.expand_path("../lib", __dir__)
require_relative "ruby/cycle"

MIB = 1 << 20
# What allocators keep for reuse, and the steps in which the driver reserves memory.
ALLOWANCE = { host: 16 * MIB, device: 8 * MIB }.freeze
MEDIUM_EVERY = 100
HEAVY_EVERY = 500

def run(cycle, range)
  range.each do |index|
    cycle.light
    cycle.medium if (index % MEDIUM_EVERY).zero?
    cycle.heavy if (index % HEAVY_EVERY).zero?
  end
end

def in_use
  # Releasing one object can drop the last hold on another.
  3.times do
    GC.start
    SGC::CU::CUContext.synchronize
  end
  SGC::CU::CUMemoryPool.default.trim
  device = SGC::CU::CUMemory.mem_info
  { host: Integer(File.read("/proc/self/status")[/^VmRSS:\s*(\d+)/, 1]) << 10, device: device[:total] - device[:free] }
end

def measure(cycle, range)
  run(cycle, range)
  in_use.tap do |bytes|
    figures = bytes.map { |side, used| format("%<side>s %<mib>8.1f MiB", side:, mib: used.fdiv(MIB)) }
    puts "After #{range.end} cycles:".ljust(22) + figures.join("   ")
  end
end

cycles = Integer(ARGV.fetch(0, "500"), exception: false)
abort "Usage: ruby bench/soak.rb [CYCLES], with at least one cycle" unless cycles&.positive? && ARGV.size <= 1

$stdout.sync = true
cycle = Cycle.new
puts SGC::CU::CUContext.device.name
puts "Left out, for lack of their libraries: #{cycle.left_out.join(", ")}" if cycle.left_out.any?
before = measure(cycle, 0...cycles)
after = measure(cycle, cycles...(10 * cycles))

grown = ALLOWANCE.select { |side, allowance| after[side] - before[side] > allowance }
grown.each { |side, allowance| warn "The #{side} memory grew by more than #{allowance / MIB} MiB." }
exit 1 if grown.any?
puts "Both are flat."
