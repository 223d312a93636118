// Symbols of every shape. names.ptx is this file's declarations; rebuild it with
//   nvcc -std=c++17 --extended-lambda -rdc=true -ptx names.cu -o - |
//     grep -E '^(\.|\s\.param .*_param_|[(){}]$)' | grep -v _INTERNAL_.*cuda > names.ptx
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

struct Point { int x; };
enum Mode { kFast, kExact };
template <class T> struct Box { T value; };
template <class... T> struct Tuple { int size; };
template <class T> struct Traits { using type = T; static constexpr bool ok = true; };

__managed__ int managed = 3;
__device__ int zeros[1000];
__device__ short grid[2][3] = {{1, -2}, {3}};
__device__ double ratio = 1.5;
static __device__ int hidden = 4;
__device__ int* address = &hidden;
template <class T> __device__ T slot;

namespace ns {
static __device__ int counter = 2;
static __global__ void inner(int* p) { *p = counter++; }
}
namespace {
__global__ void anonymous(int* p) { static int calls; *p = calls++ + slot<int>++; }
}

__global__ void integers(bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                         unsigned long, long long, unsigned long long) {}
__global__ void pointers(void*, const char*, signed char*, unsigned char*, bool*, const float* __restrict__,
                         float* const*, volatile long*, const double2*, __half*, const Point&, void (*)(int)) {}
__global__ void vectors(dim3, __half, __half2, __nv_bfloat16, __nv_bfloat162, char3, double4_32a, Mode, Point) {}

template <class... T> __global__ void pack(int, T*...) {}
template __global__ void pack<float, const double>(int, float*, const double*);
template __global__ void pack<>(int);
template <class... T> __global__ void boxes(Tuple<T...>, Box<T>..., T...) {}
template __global__ void boxes<int, float>(Tuple<int, float>, Box<int>, Box<float>, int, float);
template <class T, unsigned N, int M, bool B, Mode E> __global__ void values(const T*, T (*)[N], T) {}
template __global__ void values<float, 4, -3, true, kExact>(const float*, float (*)[4], float);
template <template <class> class C, class T> __global__ void wrapped(C<T>, T*, C<T>*, T*) {}
template __global__ void wrapped<Box, short>(Box<short>, short*, Box<short>*, short*);

// Each ends with back references, which come out wrong if the types inside the expression are miscounted.
template <class T> __global__ void sum(decltype(T() + 1), T*, T*) {}
template __global__ void sum<float>(float, float*, float*);
template <class T> __global__ std::enable_if_t<Traits<T>::ok && (sizeof(T) > 2)> member(T*, T*) {}
template __global__ void member<float>(float*, float*);
template <class T> __global__ std::enable_if_t<std::is_floating_point<T>::value> trait(T*, T*) {}
template __global__ void trait<float>(float*, float*);
template <class T> __global__ std::enable_if_t<!std::is_same_v<T, int>> variable(T*, T*) {}
template __global__ void variable<float>(float*, float*);
template <class T> __global__ std::enable_if_t<Traits<Traits<T>>::type::ok> deep(T*, T*) {}
template __global__ void deep<float>(float*, float*);
template <class U, class T> __global__ std::enable_if_t<U::ok && U::type::ok> dependent(T*, T*) {}
template __global__ void dependent<Traits<Traits<int>>, float>(float*, float*);

extern "C" __global__ void plain(const float*, float*, const float*, __half, __half*) {}
template <class F> __global__ void probe() {}
template __global__ void probe<decltype(plain)>();
template <class F> __device__ int probe_variable;
template __device__ int probe_variable<decltype(&plain)>;
template <auto F> __global__ void bound(int) {}
template __global__ void bound<&vectors>(int);

template <class F> __global__ void each(F f, int n) { f(n); }
void host() {
  ns::inner<<<1, 1>>>(nullptr);
  anonymous<<<1, 1>>>(nullptr);
  each<<<1, 1>>>([] __device__(int) {}, 1);
}
