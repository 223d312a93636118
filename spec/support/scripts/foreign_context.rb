# frozen_string_literal: true

# Plays another CUDA library, by calling the driver directly.
require_relative "prelude"

begin
  # Ruby 4.0 warns before it fails to load a gem that it used to bundle.
  $VERBOSE = nil
  require "fiddle"
rescue LoadError => e
  puts JSON.generate(skip: "Fiddle cannot be loaded: #{e.message}")
  exit
end

LIBCUDA = Fiddle.dlopen(ENV.fetch("SGC_CUDA_DRIVER", "libcuda.so.1"))

def cuda(name, *arguments)
  types = arguments.map { |argument| argument.is_a?(Integer) ? Fiddle::TYPE_LONG : Fiddle::TYPE_VOIDP }
  status = Fiddle::Function.new(LIBCUDA[name], types, Fiddle::TYPE_INT).call(*arguments)
  raise "#{name} gave #{status}" unless status.zero?
end

# For a call whose first argument receives a handle.
def handle_from(name, *arguments)
  slot = Fiddle::Pointer.malloc(8, Fiddle::RUBY_FREE)
  cuda(name, slot, *arguments)
  slot[0, 8].unpack1("q")
end

def driver_current = handle_from("cuCtxGetCurrent")

report = {}
cuda("cuInit", 0)
primary_handle = handle_from("cuDevicePrimaryCtxRetain", 0)
cuda("cuCtxSetCurrent", primary_handle)
primary = CUContext.current
array = CUDeviceArray.from(:int, 1..3)
report[:primary] = { primary: primary.primary?, same: primary == device.primary_context, stack: CUContext.stack.size }
cuda("cuCtxSetCurrent", 0)
cuda("cuDevicePrimaryCtxRelease_v2", 0)
report[:released_primary] = { current: CUContext.current&.inspect, values: array.to_a }

handle = handle_from("cuCtxCreate_v2", 0, 0)
Thread.new { report[:other_thread] = CUContext.current&.inspect }.join
report[:foreign] = CUContext.current.then do |foreign|
  { primary: foreign.primary?, stable: foreign == CUContext.current, stack: CUContext.stack.size,
    values: CUDeviceArray.from(:int, 4..6).to_a, destroy: error_name_of { foreign.destroy } }
end
CUContext.current.detach
GC.start
report[:survives] = error_name_of { cuda("cuCtxSynchronize") }

report[:untouched] = array.to_a == [1, 2, 3] && driver_current == handle
report[:with] = primary.with { [driver_current == primary_handle, CUContext.current == primary] }
report[:after_with] = driver_current == handle
primary.push_current
report[:pushed] = driver_current == primary_handle
CUContext.pop_current
report[:after_pop] = driver_current == handle

foreign = CUContext.current
stream = CUStream.create
pointer = CUDevice.malloc(16)
CUContext.synchronize
cuda("cuCtxDestroy_v2", handle)
uses = [-> { foreign.synchronize }, -> { stream.query }, -> { CUMemory.memset(pointer, 0, 16) }]
report[:destroyed] = { current: CUContext.current&.inspect, destroyed: foreign.destroyed?,
                       errors: uses.map { |use| error_name_of(&use) } }

# The driver often gives this one the old address.
handle_from("cuCtxCreate_v2", 0, 0)
report[:successor] = { same: CUContext.current == foreign, errors: uses.map { |use| error_name_of(&use) },
                       values: CUDeviceArray.from(:int, 7..9).to_a, release: error_name_of { stream.destroy } }
puts JSON.generate(report)
