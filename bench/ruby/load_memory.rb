# frozen_string_literal: true

# Prints how many bytes of host memory loading a file adds to the process at its peak.

require "sgc/cuda"

def resident = Integer(File.read("/proc/self/status")[/^VmRSS:\s*(\d+)/, 1]) << 10

SGC::CU::CUDevice.get(0).select
SGC::CU::CUTensor.zeros(:float, [1]).to_a
before = peak = resident
# Some sandboxes keep no high-water mark.
Thread.new { loop { (peak = [peak, resident].max) && sleep(0.001) } }
SGC::CU::CUTensor.load_all(ARGV.fetch(0))
puts [peak, resident].max - before
