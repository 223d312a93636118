# frozen_string_literal: true

# Finds the ten embeddings in a file that are most like its first one, by cosine similarity.
#
#   ruby examples/cosine_search.rb [COUNT | FILE]
#
# A FILE holds rows of 64 packed floats. Without one, COUNT random rows are written to a temporary file first.

require "sgc/cuda"
require "tmpdir"
require_relative "support"
include SGC::CU # rubocop:disable Style/MixinUsage

DIMENSIONS = 64
ROW_BYTES = DIMENSIONS * 4
WARP = 32

SOURCE = <<~CUDA
  // One warp to a row, so that its reads are contiguous.
  __global__ void score(const float* rows, const float* query, float* scores, long count) {
    long row = (blockIdx.x * (long)blockDim.x + threadIdx.x) / warpSize;
    if (row >= count) return;

    int lane = threadIdx.x % warpSize;
    float dot = 0, row_square = 0, query_square = 0;
    for (int i = lane; i < DIMENSIONS; i += warpSize) {
      float value = rows[row * DIMENSIONS + i];
      dot += value * query[i];
      row_square += value * value;
      query_square += query[i] * query[i];
    }
    for (int distance = warpSize / 2; distance > 0; distance /= 2) {
      dot += __shfl_down_sync(~0u, dot, distance);
      row_square += __shfl_down_sync(~0u, row_square, distance);
      query_square += __shfl_down_sync(~0u, query_square, distance);
    }
    if (lane == 0) scores[row] = dot == 0 ? 0 : dot / sqrtf(row_square * query_square);
  }

  // A key holds a score above its row number, and sorts as the score does.
  // The winner of each rank is the largest key below the winner of the rank before.
  __global__ void pick(const float* scores, long count, unsigned long long* winners, int rank) {
    long row = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (row >= count) return;

    unsigned bits = __float_as_uint(scores[row]);
    unsigned long long key = (unsigned long long)(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | row;
    if (key > winners[rank] && (rank == 0 || key < winners[rank - 1])) atomicMax(&winners[rank], key);
  }
CUDA

def write_random_rows(path, count)
  rows = CUDeviceArray.random(:float, count * DIMENSIONS, -1.0...1.0, seed: 1)
  File.open(path, "wb") { |file| rows.read(into: file) }
  rows.free
end

# Returns the best rows' numbers, and every row's score.
def search(kernels, rows, query)
  count = rows.size / DIMENSIONS
  scores = CUDeviceArray.new(:float, count)
  winners = CUDeviceArray.zeros(:uint64, [10, count].min)
  kernels.function("score").call(rows, query, scores, count, threads: count * WARP, block: 256)
  winners.size.times { |rank| kernels.function("pick").call(scores, count, winners, rank, threads: count) }
  [winners.map { |key| key & 0xffff_ffff }, scores]
end

def dot(a, b) = a.zip(b).sum { |x, y| x * y }

def cosine(a, b) = dot(a, b).zero? ? 0 : dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b))

def check(file, best, scores)
  checked = best | Example.sample(scores.size, 1000)
  query, *rows = [0, *checked].map { |row| file.pread(ROW_BYTES, row * ROW_BYTES).unpack("f*") }
  expected = rows.map { |row| cosine(row, query) }
  Example.check("the scores of #{checked.size} rows", scores.values_at(*checked), expected, tolerance: 1e-5)
  Example.check("the best #{best.size} of #{scores.size}", scores.values_at(*best), scores.max(best.size))
end

Dir.mktmpdir do |folder|
  path = ARGV.first if File.file?(ARGV.first.to_s)
  count = path ? File.size(path) / ROW_BYTES : Example.size("[COUNT | FILE]", gpu: 1_000_000, simulated: 5000)
  abort "#{path} is not rows of #{DIMENSIONS} floats" if path && (count.zero? || File.size(path) % ROW_BYTES != 0)

  CUDevice.get(0).select
  kernels = CUModule.compile(SOURCE, defines: { DIMENSIONS: })
  unless path
    path = File.join(folder, "embeddings.f32")
    Example.timed("Write #{count} embeddings") { write_random_rows(path, count) }
  end

  File.open(path, "rb") do |file|
    rows = Example.timed("Read them onto the GPU") { CUDeviceArray.from(:float, file) }
    best, scores = Example.timed("Search") { search(kernels, rows, rows[0, DIMENSIONS]) }
    scores = scores.to_a
    check(file, best, scores)
    best.each { |row| puts format("  row %<row>-10d %<score>.4f", row:, score: scores[row]) }
  end
end
