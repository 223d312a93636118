// The types that kernels take from the headers of cuBLAS and cuFFT.
#if __has_include(<cuComplex.h>)
#include <cuComplex.h>
#include <cuda_fp16.h>
#endif
using cufftReal = float;
using cufftDoubleReal = double;
using cufftComplex = float2;
using cufftDoubleComplex = double2;
