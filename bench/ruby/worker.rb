# frozen_string_literal: true

# The gem's side of the benchmark. harness/worker.rb describes the protocol.

require_relative "../harness/requests"
require_relative "algorithms"
require_relative "allocations"
require_relative "calls"
require_relative "compute"
require_relative "files"
require_relative "first_launches"
require_relative "interprocess"
require_relative "launches"
require_relative "long_kernels"
require_relative "model"
require_relative "partitions"
require_relative "ranks"
require_relative "steps"
require_relative "transfers"

Bench::Requests.greet do
  device = SGC::CU::CUDevice.get(0)
  device.select
  cuda = SGC::CU.driver_version.divmod(1000).then { |major, rest| "#{major}.#{rest / 10}" }
  "#{device.name}, CUDA #{cuda}"
end

groups = Cases::Group.subclasses.map(&:new)
Bench::Requests.serve { |name, count, size| groups.find { |group| group.respond_to?(name) }.run(name, count, size) }
