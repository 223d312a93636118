# frozen_string_literal: true

# Usage: kernel_fault.rb COUNT
# Launches one kernel and waits, then `weigh`, COUNT empty kernels, and one that writes to address 0.
require_relative "prelude"

device.select
spin, weigh, empty, fault = %w[spin weigh empty fault].map { |name| kernels.function(name) }
array = CUDeviceArray.zeros(:float, 4)
stream = CUStream.create
garbage = [CUDevice.malloc(16), CUEvent.create, Buffer.new(:int, 4, pinned: true)]
shape = { grid: 1, block: 1 }
report = {}

spin.call(1, **shape)
CUContext.synchronize
report[:healthy_before] = SGC::CU.healthy?
weigh.call(array, 4, **shape)
Integer(ARGV.first).times { empty.call(**shape) }
fault.call(nil, **shape)
# A simulated fault leaves the context usable, so this stands in for one that lasts.
CUSimulator.fail_next("cuEventQuery", :ERROR_ILLEGAL_ADDRESS) if SGC::CU.simulated?
first = error_of { CUContext.synchronize }
report.merge!(error: name_of(first), message: first.message, cause: name_of(first.cause), healthy: SGC::CU.healthy?)

later = [
  error_of { array.to_a }, error_of { CUDevice.malloc(16) }, error_of { stream.synchronize },
  error_of { CUContext.create(device) }, Thread.new { error_of { array.fill(0) && array.first } }.value
]
report[:later] = later.map { |error| [name_of(error), error&.cause.equal?(first)] }
report[:pageable] = Buffer.from(:int, 1..3).to_a
garbage.clear
GC.start
puts JSON.generate(report)
