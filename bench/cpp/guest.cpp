// C++'s side of ruby/first_launches.rb, which loads this library so that both sides meet the very same collections.
#include <iostream>
#include <limits>
#include <optional>

#include "launches.hpp"

static std::optional<Launches> launches;

// An exception must not reach Ruby, so a failure gives NaN.
template <class Work>
static double guarded(Work work) try {
  return work();
} catch (const std::exception& error) {
  std::cerr << error.what() << std::endl;
  return std::numeric_limits<double>::quiet_NaN();
}

template <class Work>
static double launch_after(Work work) {
  return guarded([&] {
    work();
    return launches->time_one();
  });
}

extern "C" {
double guest_reset(const char* ptx_path) {
  return guarded([&] {
    if (!launches) launches.emplace(start(ptx_path), new_stream());
    launches->reset();
    return 0.0;
  });
}

double guest_result() { return guarded([] { return launches->result(); }); }
double guest_launch() { return launch_after([] {}); }
double guest_after_launch() { return launch_after([] { launches->queue(); }); }
double guest_after_wait() { return launch_after([] { launches->wait(); }); }
double guest_after_copy() { return launch_after([] { launches->upload(); }); }
}
