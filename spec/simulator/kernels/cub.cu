// CUB's block and warp algorithms, for 128 threads. Each kernel writes one int for each thread.
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#define KERNEL extern "C" __global__ void
#define USING(...)        \
  using Cub = __VA_ARGS__; \
  __shared__ typename Cub::TempStorage storage

struct Less { __device__ bool operator()(int a, int b) const { return a < b; } };

// The numbers below 256, out of order.
__device__ void scramble(int (&items)[2]) {
  for (int i = 0; i < 2; i++) items[i] = (2 * threadIdx.x + i) * 77 % 256;
}

KERNEL block_reduce(int* out) {
  USING(cub::BlockReduce<double, 128>);
  double sum = Cub(storage).Sum(threadIdx.x, 100);
  if (threadIdx.x == 0) *out = sum;
}

KERNEL raking_reduce(int* out) {
  USING(cub::BlockReduce<int, 128, cub::BLOCK_REDUCE_RAKING>);
  int sum = Cub(storage).Sum(threadIdx.x, 100);
  if (threadIdx.x == 0) *out = sum;
}

KERNEL block_scan(int* out) {
  USING(cub::BlockScan<int, 128>);
  Cub(storage).InclusiveSum(threadIdx.x, out[threadIdx.x]);
}

KERNEL radix_sort(int* out) {
  USING(cub::BlockRadixSort<int, 128, 2>);
  int items[2];
  scramble(items);
  Cub(storage).Sort(items);
  out[threadIdx.x] = items[1];
}

KERNEL merge_sort(int* out) {
  USING(cub::BlockMergeSort<int, 128, 2>);
  int items[2];
  scramble(items);
  Cub(storage).Sort(items, Less());
  out[threadIdx.x] = items[1];
}

KERNEL histogram(int* out) {
  USING(cub::BlockHistogram<int, 128, 2, 128>);
  __shared__ int bins[128];
  int items[2] = {int(threadIdx.x / 2), int(threadIdx.x)};
  Cub(storage).Histogram(items, bins);
  __syncthreads();
  out[threadIdx.x] = bins[threadIdx.x];
}

KERNEL partial_tile(int* out) {
  USING(cub::BlockLoad<int, 128, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>);
  int items[2];
  out[threadIdx.x] = threadIdx.x;
  __syncthreads();
  Cub(storage).Load(out, items, 100, -1);
  __syncthreads();
  out[threadIdx.x] = items[1];
}

KERNEL warp_scan(int* out) {
  using Cub = cub::WarpScan<int, 16>;
  __shared__ typename Cub::TempStorage storage[8];
  Cub(storage[threadIdx.x / 16]).ExclusiveSum(2, out[threadIdx.x]);
}

KERNEL warp_reduce(int* out) {
  using Cub = cub::WarpReduce<float, 7>;
  __shared__ typename Cub::TempStorage storage[4];
  if (threadIdx.x % 32 >= 7) return;
  float sum = Cub(storage[threadIdx.x / 32]).Sum(1.0f);
  if (threadIdx.x % 32 == 0) out[threadIdx.x] = sum;
}

KERNEL warp_sort(int* out) {
  using Cub = cub::WarpMergeSort<int, 1>;
  __shared__ typename Cub::TempStorage storage[4];
  int items[1] = {int(threadIdx.x * 5 % 32)};
  Cub(storage[threadIdx.x / 32]).Sort(items, Less());
  out[threadIdx.x] = items[0];
}
