# frozen_string_literal: true

# Runs some of everything that computes, in the way that the argument names, and prints the results.
require "tmpdir"
require_relative "prelude"
require_relative "../fiber_scheduler"

CUDevice.get(0).select
pair = CUStruct.define(:Pair, data: :pointer, factor: :double)
scale = CUModule.compile(<<~CUDA, structs: pair).function("scale")
  struct Pair { int* data; double factor; };
  __global__ void scale(Pair pair) { pair.data[threadIdx.x] *= pair.factor; }
CUDA
numbers = CUDeviceArray.from(:int, [3, 1, 2])
matrix = CUTensor.from(:float, [[1, 2], [3, 4]])
world = CUCommunicator.join

works = {
  chain: -> { numbers.gpu.zip(numbers).map { |a, b| (a * b) + numbers[0] }.select(&:odd?).sum },
  error: -> { error_name_of { CUKernel.times(2) { numbers[_1 + 2] } } },
  struct: -> { numbers.dup.tap { scale.call(pair.new(data: _1, factor: 2), grid: 1, block: 3) }.to_a },
  product: -> { matrix.matmul(matrix.transpose).to_a },
  transform: -> { CUFFT.new.forward(matrix[0]).to_a.map(&:real) },
  file: -> { Dir.mktmpdir { |folder| matrix.save(path = "#{folder}/matrix.npy") && CUTensor.load(path).to_a } },
  exchange: -> { CUTensor.from_dlpack(matrix.to_dlpack).to_a },
  ranks: -> { world.all_gather(world.all_reduce(numbers.dup)).to_a },
  profile: -> { SGC::CU.profile { SGC::CU.range("step") { numbers.dup } }.events.map(&:name).grep("step") }
}
works.each_value(&:call)

results =
  case ARGV.first
  when "stress"
    GC.stress = 1
    works.transform_values(&:call).tap { GC.stress = false }
  when "compaction"
    GC.verify_compaction_references(toward: :empty, (RUBY_VERSION < "3.2" ? :double_heap : :expand_heap) => true)
    works.transform_values(&:call)
  when "fibers"
    finished = {}
    FiberScheduler.run do
      CUDevice.get(0).select
      busy { works.each { |name, work| Fiber.schedule { finished[name] = work.call } } }
    end
    finished
  end
puts JSON.generate(results)
