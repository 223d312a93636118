// Makes NVIDIA's library answer for `std`. Older releases keep `min` and `max` only in headers of their own.
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#elif __has_include(<cuda/std/__algorithm/clamp.h>)
#include <cuda/std/__algorithm/clamp.h>
#include <cuda/std/__algorithm/max.h>
#include <cuda/std/__algorithm/min.h>
#endif
namespace cuda { namespace std {} }
namespace std { using namespace ::cuda::std; }
