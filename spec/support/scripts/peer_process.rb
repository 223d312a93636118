# frozen_string_literal: true

# The other process in the specs of sharing. It evaluates each line that it is sent, and answers in JSON.
require "json"
require "sgc/cuda/simulator"
include SGC::CU # rubocop:disable Style/MixinUsage

CUDevice.get(0).select
$stdout.sync = true
scope = binding
$stdin.each_line do |line|
  puts JSON.generate([scope.eval(line)])
rescue SGC::CU::Error => e
  puts JSON.generate(["#{e.class}: #{e.message}"])
end
