# frozen_string_literal: true

# The gem's main job: devices, a context and its limits, the stack, peer access, a copy and a kernel.

require "sgc/cuda"
include SGC::CU # rubocop:disable Style/MixinUsage

SQUARE = <<~PTX
  .version 7.0
  .target sm_52
  .address_size 64
  .visible .entry square(.param .u64 numbers) {
    .reg .b32 %index, %value;
    .reg .b64 %address;
    ld.param.u64 %address, [numbers];
    mov.u32 %index, %tid.x;
    mad.wide.u32 %address, %index, 4, %address;
    ld.u32 %value, [%address];
    mul.lo.s32 %value, %value, %value;
    st.u32 [%address], %value;
    ret;
  }
PTX

def show(title, result) = puts("#{title.ljust(24)}#{result}")

def check(what, got, expected) = got == expected ? show(what, got) : abort("#{what}: #{got}, not #{expected}")

unless SGC::CU.available? || ENV.key?("SGC_CUDA_DRIVER")
  puts "No GPU was found, so this runs on the simulated driver."
  ENV["SGC_CUDA_DRIVER"] = "simulated"
end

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

if SGC::CU.simulated?
  show "Kernel", "left out: the simulated driver runs none"
else
  CUModule.load_data(SQUARE).function("square").launch_kernel(1, 1, 1, numbers.size, 1, 1, 0, nil, [numbers])
  check "Squared by a kernel", numbers.to_a, [1, 4, 9, 16, 25, 36, 49, 64]
end
context.destroy
