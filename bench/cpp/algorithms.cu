// Whole-array work straight from CUB, and a map written by hand. harness/worker.rb describes the protocol.
#include <cub/cub.cuh>
#include <thrust/iterator/transform_iterator.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

static void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

template <class T> static T* allocate(size_t count) {
  T* memory;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return memory;
}

template <class T> static T read(const T* at) {
  T value;
  check(cudaMemcpy(&value, at, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

struct AboveHalf {
  __device__ bool operator()(float v) const { return v > 0.5f; }
};

struct SquareAboveHalf {
  __host__ __device__ double operator()(float v) const { return v > 0.5f ? double(v) * v : 0; }
};

__global__ void scatter(float* x, int size, unsigned seed) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, h = (i + seed) * 2654435761u;
  h = (h ^ h >> 15) * 2246822519u;
  if (i < size) x[i] = ((h ^ h >> 13) >> 8) / 16777216.f;
}

__host__ __device__ inline float formula(float a, float b) { return sqrtf(a * a + b * b) * 0.5f + 1; }

__global__ void map_by_hand(const float4* x, const float4* y, float4* out, int vectors) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= vectors) return;
  float4 a = x[i], b = y[i];
  out[i] = {formula(a.x, b.x), formula(a.y, b.y), formula(a.z, b.z), formula(a.w, b.w)};
}

class Cases {
 public:
  explicit Cases(int size) : size(size) {
    if (size % 4) throw std::runtime_error("the size must be a multiple of 4");
    scatter<<<size / 256 + 1, 256>>>(x, size, 0);
    scatter<<<size / 256 + 1, 256>>>(y, size, size);
  }

  double run(const std::string& name, int repeats) {
    count = repeats;
    check(cudaMemset(out, 0, size * sizeof(float)));
    if (name == "map") {
      time([&] {
        map_by_hand<<<(size / 4 + 255) / 256, 256>>>((float4*)x, (float4*)y, (float4*)out, size / 4);
        return cudaGetLastError();
      });
      expect(read(out + size - 1), formula(read(x + size - 1), read(y + size - 1)));
    } else if (name == "sum") {
      time([&] { return cub::DeviceReduce::Sum(scratch, room, x, out, size); });
      expect(read(out) / size, 0.5);
    } else if (name == "fused_sum") {
      auto squares = thrust::make_transform_iterator(x, SquareAboveHalf{});
      time([&] { return cub::DeviceReduce::Sum(scratch, room, squares, total, size); });
      expect(read(total) / size, 7 / 24.0);
    } else if (name == "select") {
      time([&] { return cub::DeviceSelect::If(scratch, room, x, out, kept, size, AboveHalf{}); });
      expect(double(read(kept)) / size, 0.5);
    } else if (name == "running_sum") {
      time([&] { return cub::DeviceScan::InclusiveSum(scratch, room, x, out, size); });
      expect(read(out + size - 1) / size, 0.5);
    } else if (name == "sort") {
      time([&] { return cub::DeviceRadixSort::SortKeys(scratch, room, x, out, size); });
      expect(read(out + size / 4), 0.25);
    } else {
      throw std::runtime_error("no case named " + name);
    }
    return seconds;
  }

 private:
  int size, count = 0;
  double seconds = 0;
  size_t room = size_t(1) << 30;
  float *x = allocate<float>(size), *y = allocate<float>(size), *out = allocate<float>(size);
  double* total = allocate<double>(1);
  int* kept = allocate<int>(1);
  void* scratch = allocate<char>(room);

  // Each repeat is waited for.
  template <class Work> void time(Work work) {
    check(cudaDeviceSynchronize());
    auto started = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) check(work()), check(cudaDeviceSynchronize());
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  }

  void expect(double actual, double wanted) const {
    if (!(std::abs(actual - wanted) <= 3 / std::sqrt(size)))
      throw std::runtime_error("wrong result: " + std::to_string(actual) + " instead of " + std::to_string(wanted));
  }
};

int main() {
  std::cout << "ok CUB " << CUB_MAJOR_VERSION << "." << CUB_MINOR_VERSION << std::endl;
  std::map<int, Cases> by_size;
  std::string name;
  int count, size;
  while (std::cin >> name >> count >> size) {
    try {
      double seconds = by_size.try_emplace(size, size).first->second.run(name, count);
      std::cout << "ok " << seconds << std::endl;
    } catch (const std::exception& error) {
      std::cout << "error " << error.what() << std::endl;
    }
  }
}
