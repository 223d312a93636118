# frozen_string_literal: true

# Uses only what sgc-ruby-cuda offered: launches one kernel in each of its three ways.
require "rubycu"

include SGC::CU # rubocop:disable Style/MixinUsage

SIZE = 4
NBYTES = SIZE * Buffer.element_size(:float)

CUInit.init
context = CUContext.create(0, CUDevice.get(0))
kernels = CUModule.new
kernels.load(File.expand_path("../../fixtures/kernels.ptx", __dir__))
saxpy = kernels.function("saxpy")

host = Buffer.new(:float, SIZE)
SIZE.times { |index| host[index] = index + 1 }
x, y = Array.new(2) { CUDevice.malloc(NBYTES) }
[x, y].each { |pointer| CUMemory.memcpy_htod(pointer, host, NBYTES) }

start = CUEvent.create(:BLOCKING_SYNC).record(0)
saxpy.launch_kernel(1, 1, 1, SIZE, 1, 1, 0, 0, [10.0, x, y, SIZE])

saxpy.param = 100.0, x, y, SIZE
saxpy.block_shape = SIZE / 2
saxpy.launch_grid(2)

saxpy.param_setf(0, 1000.0)
saxpy.param_setv(8, x, 8)
saxpy.param_setv(16, y, 8)
saxpy.param_seti(24, SIZE)
saxpy.param_set_size(28)
saxpy.block_shape = SIZE, 1, 1
saxpy.shared_size = 0
saxpy.launch
stop = CUEvent.create.record(0).synchronize

CUMemory.memcpy_dtoh(host, y, NBYTES)
puts Array.new(SIZE) { |index| host[index] }.join(" ")
puts CUEvent.elapsed_time(start, stop).class

[start, stop].each(&:destroy)
[x, y].each(&:free)
kernels.unload
context.detach
