# frozen_string_literal: true

# A forked worker that serves requests on several threads, each with a stream context of its own. A request is a line
# of text, and its reply counts each byte value in it. Short requests are urgent, and run in a partition where the long
# ones cannot hold them up. The parent never touches the GPU, which is what lets it fork.
#
#   ruby examples/worker.rb [REQUESTS]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

REQUESTS = Example.size("[REQUESTS]", gpu: 200, simulated: 50)
THREADS = 4
BINS = 256
LONGEST_URGENT = 2000

SOURCE = <<~CUDA
  __global__ void count_bytes(const unsigned char* text, int length, int* counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < length) atomicAdd(&counts[text[i]], 1);
  }
CUDA

# Everything in the block goes to one of this thread's own streams, so no request waits for another's work.
def answer(gpu, kernel, text)
  gpu.with do
    bytes = CUDeviceArray.from(:uint8, text)
    counts = CUDeviceArray.zeros(:int, BINS)
    kernel.call(bytes, bytes.size, counts, threads: bytes.size)
    counts.to_a
  end
end

def serve(partitions, kernel, queue, replies)
  urgent, bulk = partitions.map { |context| CUStreamContext.create(context:) }
  while (request = queue.pop)
    id, text = request.split(" ", 2)
    gpu = text.size <= LONGEST_URGENT ? urgent : bulk
    # A pipe keeps a write as short as this in one piece.
    replies.write("#{id} #{answer(gpu, kernel, text).join(" ")}\n")
  end
end

def work(requests, replies)
  Thread.abort_on_exception = true
  kernel = CUStreamContext.standard(0).with { CUModule.compile(SOURCE).function("count_bytes") }
  partitions = CUDevice.get(0).partition(8, :rest)
  queue = SizedQueue.new(THREADS)
  threads = Array.new(THREADS) { Thread.new { serve(partitions, kernel, queue, replies) } }
  requests.each_line(chomp: true) { |line| queue << line }
  queue.close
  threads.each(&:join)
end

requests, to_worker = IO.pipe
from_worker, replies = IO.pipe
worker = fork do
  [to_worker, from_worker].each(&:close)
  work(requests, replies)
end
[requests, replies].each(&:close)

random = Random.new(1)
texts = Array.new(REQUESTS) { [random.bytes(random.rand(1..10_000))].pack("m0") }
Thread.new do
  texts.each_with_index { |text, id| to_worker.puts("#{id} #{text}") }
  to_worker.close
rescue Errno::EPIPE
  warn "The worker stopped reading."
end

answers = Example.timed("Serve #{REQUESTS} on #{THREADS} threads") { from_worker.readlines }
abort "The worker failed." unless Process.wait2(worker).last.success?

counts = answers.map { |line| line.split.map(&:to_i) }.sort.flat_map { |_id, *bins| bins }
expected = texts.flat_map { |text| text.bytes.tally.values_at(*0...BINS).map(&:to_i) }
Example.check("all #{REQUESTS} replies", counts, expected)
