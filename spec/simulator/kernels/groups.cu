// Cooperative groups, and libcu++'s barriers, pipelines and atomics. Each kernel writes one int for each thread.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <mma.h>

#define KERNEL extern "C" __global__ void
namespace cg = cooperative_groups;

KERNEL small_tiles(int* out) {
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  out[threadIdx.x] = cg::reduce(tile, (int)threadIdx.x, cg::plus<int>()) + cg::inclusive_scan(tile, 1000);
}

KERNEL large_tiles(int* out) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  out[threadIdx.x] = cg::reduce(tile, (int)threadIdx.x, cg::plus<int>());
}

KERNEL labelled_groups(int* out) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  out[threadIdx.x] = cg::labeled_partition(warp, threadIdx.x % 4).thread_rank();
}

KERNEL copy_by_group(int* out) {
  __shared__ alignas(16) int staged[128];
  auto block = cg::this_thread_block();
  out[threadIdx.x] = threadIdx.x;
  block.sync();
  cg::memcpy_async(block, staged, out, cuda::aligned_size_t<16>(sizeof staged));
  cg::wait(block);
  out[threadIdx.x] = staged[127 - threadIdx.x];
}

#pragma nv_diag_suppress static_var_with_dynamic_init
KERNEL split_barrier(int* out) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ int values[128];
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  int value = threadIdx.x;
  for (int round = 0; round < 3; round++) {
    values[threadIdx.x] = value;
    barrier.wait(barrier.arrive());
    value = values[(threadIdx.x + 33) % 128];
    barrier.arrive_and_wait();
  }
  out[threadIdx.x] = value;
}

KERNEL bulk_copy(int* out) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ alignas(16) int staged[128];
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  out[threadIdx.x] = threadIdx.x;
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), staged, out, cuda::aligned_size_t<16>(sizeof staged), barrier);
  barrier.arrive_and_wait();
  out[threadIdx.x] = staged[127 - threadIdx.x];
}

KERNEL pipeline(int* out) {
  __shared__ int staged[128];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
  auto block = cg::this_thread_block();
  out[threadIdx.x] = threadIdx.x;
  auto pipe = cuda::make_pipeline(block, &state);
  pipe.producer_acquire();
  cuda::memcpy_async(&staged[threadIdx.x], &out[threadIdx.x], sizeof(int), pipe);
  pipe.producer_commit();
  pipe.consumer_wait();
  out[threadIdx.x] = staged[127 - threadIdx.x];
  pipe.consumer_release();
}

KERNEL release_and_acquire(int* out) {
  __shared__ int flag, message;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  cuda::atomic_ref<int, cuda::thread_scope_block> ready(flag);
  if (threadIdx.x == 127) {
    message = 5;
    ready.store(1, cuda::memory_order_release);
  }
  while (!ready.load(cuda::memory_order_acquire)) {}
  out[threadIdx.x] = message;
}

// Squares the 16 x 16 matrix whose element is its row plus its column, and keeps the upper half.
KERNEL tensor_cores(int* out) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) half matrix[256];
  __shared__ alignas(32) float product[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) matrix[i] = i / 16 + i % 16;
  __syncthreads();
  if (threadIdx.x < 32) {
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
    load_matrix_sync(a, matrix, 16);
    load_matrix_sync(b, matrix, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(product, c, 16, mem_row_major);
  }
  __syncthreads();
  out[threadIdx.x] = product[threadIdx.x];
}

KERNEL whole_grid(int* out) {
  auto grid = cg::this_grid();
  int own = grid.thread_rank(), value = own;
  for (int round = 0; round < 2; round++) {
    out[own] = value;
    grid.sync();
    value = out[(own + 100) % grid.size()];
    grid.sync();
  }
  out[own] = value;
}
