// What CUDA C++ offers beyond single instructions. Each kernel writes one int for each thread.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL recursion(int* out) { out[threadIdx.x] = fibonacci(threadIdx.x % 12); }

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int (*operations[])(int) = {twice, square};
KERNEL function_pointers(int* out) { out[threadIdx.x] = operations[threadIdx.x % 2](threadIdx.x); }

struct Shape {
  __device__ virtual int corners() const = 0;
  __device__ virtual ~Shape() {}
};
struct Triangle : Shape { __device__ int corners() const { return 3; } };
struct Polygon : Shape {
  int count;
  __device__ Polygon(int count) : count(count) {}
  __device__ int corners() const { return count; }
};
KERNEL virtual_calls(int* out) {
  Shape* shape = threadIdx.x % 2 ? (Shape*)new Triangle : new Polygon(threadIdx.x);
  out[threadIdx.x] = shape->corners();
  delete shape;
}

struct Record { char tag; double weight; short parts[9]; };
__device__ __noinline__ Record doubled(Record record, int index) {
  record.parts[index] *= 2;
  return record;
}
KERNEL structs_by_value(int* out) {
  Record record = {1, 0.5, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  out[threadIdx.x] = doubled(record, threadIdx.x % 9).parts[threadIdx.x % 3];
}

__constant__ int constants[2] = {100, 200};
__device__ __noinline__ int through(const int* pointer) {
  return *pointer + 1000 * __isShared(pointer) + 2000 * __isLocal(pointer);
}
KERNEL generic_addresses(int* out) {
  __shared__ int shared[64];
  int local = threadIdx.x;
  shared[threadIdx.x] = out[threadIdx.x] = threadIdx.x;
  const int* pointers[] = {&out[threadIdx.x], &shared[threadIdx.x], &local, &constants[1]};
  out[threadIdx.x] = through(pointers[threadIdx.x % 4]);
}

KERNEL dynamic_stack(int* out) {
  int count = threadIdx.x % 5 + 1, sum = 0;
  volatile int* values;
  asm volatile("alloca.u64 %0, %1, 8; cvta.local.u64 %0, %0;" : "=l"(values) : "l"(count * sizeof(int)));
  for (int i = 0; i < count; i++) values[i] = i + 1;
  for (int i = 0; i < count; i++) sum += values[i];
  out[threadIdx.x] = sum;
}

KERNEL maths(int* out) {
  double x = threadIdx.x * 1e9 + 0.5;
  out[threadIdx.x] = lrint(1000 * (sin(x) + cosf(threadIdx.x) + pow(1.1, 1.0 * threadIdx.x) + erf(threadIdx.x / 32.0)));
}

KERNEL small_floats(int* out) {
  __half2 halves = __hfma2(__floats2half2_rn(threadIdx.x, 1), __float2half2_rn(2), __float2half2_rn(1));
  __nv_bfloat16 brain = __hmul(__float2bfloat16(threadIdx.x), __float2bfloat16(4));
  out[threadIdx.x] = __low2float(halves) + __high2float(halves) + __bfloat162float(brain);
}

KERNEL packed_bytes(int* out) {
  unsigned bytes = threadIdx.x * 0x01010101;
  out[threadIdx.x] = __vsadu4(bytes, 0x0a0a0a0a) + __vaddus4(bytes, 0xf0) % 256 + __vmaxs2(threadIdx.x, 20);
}

// Both branches reach a shuffle, each at its own instruction.
KERNEL divergent_shuffle(int* out) {
  if (threadIdx.x % 2) out[threadIdx.x] = __shfl_xor_sync(~0u, threadIdx.x * 10, 1);
  else out[threadIdx.x] = -__shfl_xor_sync(~0u, threadIdx.x, 1);
}

KERNEL votes_after_exits(int* out) {
  if (threadIdx.x >= 40) return;
  out[threadIdx.x] = __syncthreads_count(threadIdx.x % 4 == 0);
}

KERNEL lock_within_warp(int* out) {
  __shared__ int lock, count;
  if (threadIdx.x == 0) lock = count = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) {}
  __threadfence_block();
  count += threadIdx.x;
  __threadfence_block();
  atomicExch(&lock, 0);
  __syncthreads();
  out[threadIdx.x] = count;
}

// The loop from the programming guide, whose first read is a plain one.
KERNEL compare_and_swap_loop(int* out) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  int old = total, assumed;
  do {
    assumed = old;
    old = atomicCAS(&total, assumed, assumed + 2);
  } while (assumed != old);
  __syncthreads();
  out[threadIdx.x] = total;
}

KERNEL same_value_from_all(int* out) {
  __shared__ int found;
  found = 7;
  __syncthreads();
  out[threadIdx.x] = found;
}

// Each block waits for a neighbour: the one before it, or with a step of -1 the one after it.
KERNEL chain(int* out, volatile int* flags, int step) {
  int other = blockIdx.x - step, before = 0;
  if (other >= 0 && other < gridDim.x) {
    while (!flags[other]) {}
    __threadfence();
    before = out[other];
  }
  out[blockIdx.x] = before + 1;
  __threadfence();
  flags[blockIdx.x] = 1;
}
