# frozen_string_literal: true

# Moves every object that can move, while the gem holds some of each kind and a String is being copied.
require_relative "prelude"

CUStreamContext.create(0, seed: 2).select
target = CUDeviceArray.zeros(:int, 2)
arrays = [CUDeviceArray.from(:int, 1..4)[1, 2], kernels.global_array("answer", :int), target]
kept = { function: kernels.function("empty"), graph: CUGraph.capture { target.fill(9) }, bytes: Random.bytes(4 << 20) }
large = CUDeviceArray.new(:uint8, 4 << 20)
fiber = Fiber.new { CUStreamContext.create(seed: 1).with { Fiber.yield || CUStreamContext.current.random.seed } }
fiber.resume

copying = busy do
  thread = Thread.new(CUStream.current) { |stream| large.write(kept[:bytes], stream:) }
  Thread.pass until thread.stop?
  GC.verify_compaction_references(toward: :empty, (RUBY_VERSION < "3.2" ? :double_heap : :expand_heap) => true)
  thread
end

kept[:graph].launch
puts JSON.generate(
  values: arrays.map(&:to_a), name: kept[:function].name, seeds: [fiber.resume, CUStreamContext.current.random.seed],
  copied: copying.value.to_binary == kept[:bytes], error: error_name_of { large.tap(&:free).to_a }
)
