# frozen_string_literal: true

# The shortest program that compiles a kernel, runs it and prints a result.

require "sgc/cuda"

SGC::CU::CUDevice.get(0).select
saxpy = SGC::CU::CUModule.compile(File.read("#{__dir__}/../kernels.cu")).function("saxpy")
x, y = Array.new(2) { SGC::CU::CUDeviceArray.from(:float, [1.0] * 256) }
saxpy.call(2.0, x, y, 256, grid: 1, block: 256)
puts y.to_a.last
$stdout.flush
