# frozen_string_literal: true

# Forked workers that serve requests on several threads, each with stream contexts of its own. A request is a line of
# text, and its reply counts the topics of its pairs of letters. All workers read those from one table on the device,
# which the parent shares. Short requests are urgent, and run in a partition where long ones cannot hold them up.
#
#   ruby examples/worker.rb [REQUESTS]

require "sgc/cuda"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

REQUESTS = Example.size("[REQUESTS]", gpu: 200, simulated: 50)
WORKERS = 2
THREADS = 4
TOPICS = 256
LONGEST_URGENT = 2000

SOURCE = <<~CUDA
  __global__ void count_topics(const unsigned char* topics, const unsigned char* text, int length, int* counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i + 1 < length) atomicAdd(&counts[topics[256 * text[i] + text[i + 1]]], 1);
  }
CUDA

# What one worker's threads have in common.
class Worker
  def initialize(token)
    CUDevice.get(0).select
    @topics = CUDeviceArray.open(token)
    @kernel = CUModule.compile(SOURCE).function("count_topics")
    @partitions = CUDevice.get(0).partition(8, :rest)
  end

  def work(requests, replies)
    Thread.abort_on_exception = true
    queue = SizedQueue.new(THREADS)
    threads = Array.new(THREADS) { Thread.new { serve(queue, replies) } }
    requests.each_line(chomp: true) { |line| queue << line }
    queue.close
    threads.each(&:join)
  end

  private

  def serve(queue, replies)
    urgent, bulk = @partitions.map { |context| CUStreamContext.create(context:) }
    while (request = queue.pop)
      id, text = request.split(" ", 2)
      # All of the answer goes to one of this thread's own streams, so no request waits for another's work.
      counts = (text.size <= LONGEST_URGENT ? urgent : bulk).with { answer(text) }
      # A pipe keeps a write as short as this in one piece.
      replies.write("#{id} #{counts.join(" ")}\n")
    end
  end

  def answer(text)
    bytes = CUDeviceArray.from(:uint8, text)
    counts = CUDeviceArray.zeros(:int, TOPICS)
    @kernel.call(@topics, bytes, bytes.size, counts, threads: bytes.size)
    counts.to_a
  end
end

# The parent forks before it touches the GPU. A worker's first line is the table's token.
from_workers, replies = IO.pipe
to_workers = []
workers = Array.new(WORKERS) do
  requests, to_workers[to_workers.size] = IO.pipe
  pid = fork do
    [from_workers, *to_workers].each(&:close)
    Worker.new(requests.readline).work(requests, replies)
  end
  requests.close
  pid
end
replies.close

random = Random.new(1)
topics = random.bytes(256 * 256)
texts = Array.new(REQUESTS) { [random.bytes(random.rand(1..10_000))].pack("m0") }

CUDevice.get(0).select
token = CUDeviceArray.from(:uint8, topics, memory: :shareable).share
Thread.new do
  to_workers.each { |pipe| pipe.puts(token) }
  texts.each_with_index { |text, id| to_workers[id % WORKERS].puts("#{id} #{text}") }
rescue Errno::EPIPE
  warn "A worker stopped reading."
ensure
  to_workers.each(&:close)
end

answers = Example.timed("Serve #{REQUESTS} in #{WORKERS} workers") { from_workers.readlines }
abort "A worker failed." unless workers.all? { |worker| Process.wait2(worker).last.success? }

counts = answers.map { |line| line.split.map(&:to_i) }.sort.flat_map { |_id, *bins| bins }
expected = texts.flat_map do |text|
  text.bytes.each_cons(2).map { |a, b| topics.getbyte((256 * a) + b) }.tally.values_at(*0...TOPICS).map(&:to_i)
end
Example.check("all #{REQUESTS} replies", counts, expected)
