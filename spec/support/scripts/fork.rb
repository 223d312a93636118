# frozen_string_literal: true

require_relative "prelude"

# Runs the block in a child, which then exits in the ordinary way, with status 5.
def in_child
  reader, writer = IO.pipe
  pid = fork do
    writer.write(JSON.generate([yield]))
    exit 5
  end
  writer.close
  { value: JSON.parse(reader.read).first, status: Process.wait2(pid).last.exitstatus }
end

report = { available: SGC::CU.available? }
report[:before] = in_child { device.select && CUDeviceArray.from(:int, 1..3).to_a }

report[:line] = "#{__FILE__}:#{__LINE__ + 1}"
gpu = CUDevice.get(0)
context = gpu.select
stream = CUStream.create(:NON_BLOCKING)
event = CUEvent.create
array = CUDeviceArray.from(:int, 1..3)
large = CUDeviceArray.zeros(:uint8, 4 << 20).tap(&:to_binary)
pointer = CUDevice.malloc(16)
pinned = Buffer.from(:int, 1..3, pinned: true)
pageable = Buffer.from(:int, 1..3)
function = kernels.function("empty")
graph = CUGraph.capture { array.fill(4) }
pool = CUMemoryPool.create
partition = gpu.partition(8).first
shared = CUDeviceArray.zeros(:int, 1, memory: :shareable)
token = shared.share
garbage = Array.new(4) { [CUDevice.malloc(16), CUDeviceArray.new(:int, 4), CUStream.create, CUEvent.create] }

calls = {
  init: -> { CUInit.init }, count: -> { CUDevice.count }, attribute: -> { gpu.attribute(:WARP_SIZE) },
  select: -> { gpu.select }, current: -> { CUContext.current }, create_context: -> { CUContext.create(gpu) },
  with: -> { context.with { nil } }, push: -> { context.push_current }, limit: -> { context.limit(:STACK_SIZE) },
  synchronize: -> { context.synchronize }, create_stream: -> { CUStream.create }, query: -> { stream.query },
  destroy_stream: -> { stream.destroy }, record: -> { event.record }, destroy_event: -> { event.destroy },
  malloc: -> { CUDevice.malloc(1) }, memset: -> { CUMemory.memset(pointer, 0, 1) }, free: -> { pointer.free },
  read: -> { array.to_a }, large_read: -> { large.to_binary }, fill: -> { array.fill(0) }, free_array: lambda {
                                                                                                         array.free
                                                                                                       },
  read_pinned: -> { pinned[0] }, write_pinned: -> { pinned[0] = 9 }, dump_pinned: -> { pinned.to_binary },
  free_pinned: -> { pinned.free }, launch: -> { function.call(grid: 1, block: 1) }, unload: -> { kernels.unload },
  load: -> { CUModule.load(fixture("kernels.ptx")) }, replay: -> { graph.launch }, destroy_graph: -> { graph.destroy },
  stats: -> { pool.stats }, destroy_pool: -> { pool.destroy }, stream_context: -> { CUStreamContext.standard },
  partition: -> { gpu.partition(8) }, destroy_partition: -> { partition.destroy }, share: -> { shared.share },
  open: -> { CUDeviceArray.open(token) }, condition: -> { CUGraph.if(array) { nil } }
}
report[:after] = in_child do
  { errors: calls.transform_values { |call| error_name_of(&call) }, message: error_of { array.to_a }&.message,
    pageable: pageable.to_a, inspected: [context, stream, array, pinned, pool, graph].map(&:inspect) }
end

if SGC::CU.simulated?
  entry_points = %w[cuCtxGetCurrent cuCtxPushCurrent cuCtxSetCurrent cuMemFree cuMemFreeAsync cuStreamDestroy
                    cuEventDestroy]
  report[:driver_calls] = in_child do
    before = entry_points.sum { |name| native.calls(name) }
    garbage.clear
    GC.start
    calls.each_value { |call| error_of(&call) }
    entry_points.sum { |name| native.calls(name) } - before
  rescue CUForkError => e
    e.message
  end
end

# This child leaves through the clean-up of both blocks.
pid = CUStream.create { |inner| inner.with { fork } } or exit 6
report[:in_block] = Process.wait2(pid).last.exitstatus

busy(stream) do
  waiting = Thread.new { stream.synchronize }
  Thread.pass until waiting.stop?
  report[:while_waiting] = in_child { error_name_of { stream.synchronize } }
end

report[:parent] = [array.to_a, pinned.to_a, graph.launch && array.to_a, large.to_binary.bytesize]

# The parent of a daemon ends at once, so the daemon prints the report.
Process.daemon(true, true)
puts JSON.generate(report.merge(daemon: error_name_of { array.to_a }))
