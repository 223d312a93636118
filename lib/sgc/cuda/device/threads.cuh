// The `thread` of CUKernel.launch.
//
// A thread that raises simply ends, and barriers and warp operations do not wait for one that has ended. The others must
// not go on with what it failed to give them, so it leaves word of how far it came, and they stop at the next meeting.
#pragma once

#include "element.cuh"

namespace sgc {

constexpr unsigned WHOLE_WARP = 0xffffffffu;
constexpr unsigned NO_FAILURE = 0xffffffffu;

SGC_INLINE Integer along(uint3 place, Integer axis) { return axis == 0 ? place.x : axis == 1 ? place.y : place.z; }
SGC_INLINE Integer thread_place(Integer axis) { return along(threadIdx, axis); }
SGC_INLINE Integer block_place(Integer axis) { return along(blockIdx, axis); }
SGC_INLINE Integer block_size(Integer axis) { return along(blockDim, axis); }
SGC_INLINE Integer grid_size(Integer axis) { return along(gridDim, axis); }
SGC_INLINE unsigned index_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
SGC_INLINE Integer lane() { return index_in_block() % 32; }
SGC_INLINE Integer thread_index() {
  const Integer block = (Integer(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  return block * (blockDim.x * blockDim.y * blockDim.z) + index_in_block();
}

// The fewest barriers that a thread of this block had passed when it raised.
SGC_INLINE unsigned* first_failure() {
  __shared__ unsigned barriers;
  return &barriers;
}
SGC_INLINE void begin_meetings() {
  if (index_in_block() == 0) *first_failure() = NO_FAILURE;
  __syncthreads();
}
SGC_INLINE void leave_meetings(const Element& e) {
  if (!e.failed()) return;
  atomicMin(first_failure(), e.barriers);
  __threadfence_block();
}
SGC_INLINE bool abandon_after(Element& e, unsigned barriers) {
  return e.is_abandoned = *static_cast<volatile unsigned*>(first_failure()) <= barriers;
}

// Whether the thread must stop.
SGC_INLINE bool meet_block(Element& e) {
  __syncthreads();
  return abandon_after(e, e.barriers++);
}

// The lanes that have not ended, or none if the thread must stop.
SGC_INLINE Integer meet_warp(Element& e) {
  const unsigned lanes = __ballot_sync(WHOLE_WARP, true);
  return lanes != WHOLE_WARP && __any_sync(lanes, abandon_after(e, e.barriers)) ? (e.is_abandoned = true, 0) : lanes;
}

template <class T> SGC_INLINE T shuffle(Element&, Integer lanes, T value, Integer lane) {
  return T(__shfl_sync(unsigned(lanes), +value, int(lane)));
}

// Every lane gets the same sum.
template <class T> SGC_INLINE T warp_sum(Element& e, Integer lanes, T value) {
  if (unsigned(lanes) == WHOLE_WARP) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
  }
  T sum = 0;
  for (unsigned left = unsigned(lanes); left != 0; left &= left - 1) sum += shuffle(e, lanes, value, __ffs(left) - 1);
  return sum;
}

}  // namespace sgc
