# frozen_string_literal: true

# Uses only what sgc-ruby-cuda offered: walks through devices, contexts, memory and errors.
require "rubycu"

include SGC::CU # rubocop:disable Style/MixinUsage
include SGC::CU::Error # rubocop:disable Style/MixinUsage

CUInit.init
device = CUDevice.get(CUDevice.count - 1)
CUDeviceAttribute.symbols.each { |name| device.attribute(name) }
puts "warp #{device.properties[:simd_width]}, recent #{driver_version >= 4000}"

context = CUContext.create(%i[SCHED_SPIN BLOCKING_SYNC], device)
CUContext.limit = :STACK_SIZE, 2048
CUFunctionCache.symbols.each { |name| CUContext.cache_config = name }
context.attach.detach
CUContext.pop_current.push_current
puts "stack #{CUContext.limit(:STACK_SIZE)}, cache #{CUContext.cache_config}"

numbers = Buffer.new(:long, 4)
numbers.size.times { |index| numbers[index] = (index + 1) << 32 }
nbytes = numbers.size * numbers.element_size
first = CUDevice.malloc(nbytes)
second = CUDevice.malloc(nbytes)
stream = CUStream.create
CUMemory.memcpy_htod(first, numbers, nbytes)
CUMemory.memcpy_dtod_async(second, first, nbytes, 0)
CUMemory.memcpy_dtoh_async(numbers.offset(0), second.offset(nbytes / 2), nbytes / 2, stream)
stream.synchronize
puts "numbers #{Array.new(numbers.size) do |index|
  numbers[index] >> 32
end.join(" ")} via #{first.attribute(:MEMORY_TYPE)}"

begin
  CUModule.new.load("missing.ptx")
rescue CUFileError => e
  puts e.class.name[/\w+\z/]
end

stream.destroy
first.free
second.free
context.destroy
