# frozen_string_literal: true

# The gem's main job: devices, a context and its limits, the stack, peer access, a copy and the README's kernel.

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

SOURCE = <<~CUDA
  __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
  }
CUDA

def show(title, result) = puts("#{title.ljust(24)}#{result}")

def check(what, got, expected) = got == expected ? show(what, got) : abort("#{what}: #{got}, not #{expected}")

devices = CUDevice.all
puts devices.map(&:summary), ""

context = CUContext.create(devices.first)
show "Context", context.inspect
before = %i[STACK_SIZE MALLOC_HEAP_SIZE].to_h { |name| [name, CUContext.limit(name)] }
CUContext.limit = :STACK_SIZE, 4001
CUContext.limit = :MALLOC_HEAP_SIZE, 32 << 20
before.each { |name, old| show "  #{name}", "#{old} -> #{CUContext.limit(name)}" }
config = CUContext.cache_config
CUContext.cache_config = :PREFER_L1
show "  Cache configuration", "#{config} -> #{CUContext.cache_config}"

other = CUContext.create(devices.last)
show "Stack after a push", CUContext.stack
CUContext.pop_current
show "Stack after a pop", CUContext.stack

if CUDevice.can_access_peer?(devices.first, devices.last)
  context.enable_peer_access(other)
  show "Peer access", "device 0 now reaches device #{devices.last.ordinal}"
else
  show "Peer access", "needs two devices that can reach each other"
end
other.destroy

numbers = CUDeviceArray.from(:int, 1..8)
check "Copied there and back", numbers.to_a, [*1..8]

saxpy = CUModule.compile(SOURCE).function("saxpy")
show "Compiled", saxpy.signature
x = CUDeviceArray.ascending(:float, 1_000_000)
y = CUDeviceArray.fill(:float, x.size, 1)
saxpy.call(2, x, y, x.size, threads: x.size)
show "y += 2 * x", "#{y.first(3).join(", ")} ... #{y.last}"
Example.check("all #{y.size} values", y.to_a, Array.new(y.size) { |index| 1 + (2 * index) })
check "Sum of a Ruby block", y.gpu.select { |value| value < 100 }.sum { |value| value * value }, 166_650
context.destroy
