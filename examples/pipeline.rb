# frozen_string_literal: true

# Passes host data through a kernel a chunk at a time: first on one stream, then on two with a buffer each, so that
# one chunk is copied while another is worked on.
#
#   ruby examples/pipeline.rb [ELEMENTS_IN_A_CHUNK]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

CHUNK = Example.size("[ELEMENTS_IN_A_CHUNK]", gpu: 2_000_000, simulated: 4000)
CHUNKS = 16
ROUNDS = 400

SOURCE = <<~CUDA
  __global__ void scramble(unsigned* values, long count, int rounds) {
    long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (i >= count) return;

    unsigned value = values[i];
    for (int round = 0; round < rounds; round++) value = (value ^ value >> 15) * 747796405u + 1;
    values[i] = value;
  }
CUDA

def scrambled(start) = ROUNDS.times.reduce(start) { |value, _| (((value ^ (value >> 15)) * 747_796_405) + 1) % (2**32) }

# Copies between device arrays and pinned buffers are queued, as launches are, so nothing waits before the last line.
def pump(kernel, input, output, lanes)
  CHUNKS.times do |index|
    stream, buffer = lanes[index % lanes.size]
    stream.with do
      buffer.write(input[index * CHUNK, CHUNK])
      kernel.call(buffer, CHUNK, ROUNDS, threads: CHUNK)
      buffer.read(into: output[index * CHUNK, CHUNK])
    end
  end
  lanes.each { |stream, _| stream.synchronize }
end

CUDevice.get(0).select
scramble = CUModule.compile(SOURCE).function("scramble")
input, output = Array.new(2) { Buffer.new(:uint32, CHUNK * CHUNKS, pinned: true) }
CUDeviceArray.random(:uint32, input.size, 0...(2**32), seed: 1).read(into: input)
lanes = Array.new(2) { [CUStream.create(:NON_BLOCKING), CUDeviceArray.new(:uint32, CHUNK)] }

checked = Example.sample(input.size, 500)
expected = checked.map { |index| scrambled(input[index]) }

# The first use of a kernel or a stream costs extra, so it is left out of the times.
pump(scramble, input, output, lanes)
{ "Serial, on one stream" => lanes.first(1), "Overlapped, on two streams" => lanes }.each do |title, used|
  output.fill(0)
  Example.timed(title) { pump(scramble, input, output, used) }
  Example.check("#{checked.size} of #{output.size} values", checked.map { |index| output[index] }, expected)
end
