// The threads of one call into the core, and the way to interrupt them.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "base/points.hpp"

namespace shiftmatch {

class Workers {
 public:
  // `poll` runs now and then on the constructing thread, and throws to stop the call.
  Workers(int threads, std::function<void()> poll);

  // Runs task(0) ... task(count - 1) in any order, and rethrows the first exception. Callers cut
  // work by problem size alone, so that results do not depend on the threads. Nested calls run
  // serially.
  void parallel_for(Index count, const std::function<void(Index)>& task);

  // Throws if the call was interrupted or another task failed. Call it every few milliseconds.
  void check_interrupt();

  int threads() const { return threads_; }

 private:
  using Clock = std::chrono::steady_clock;

  int threads_;
  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  bool in_parallel_ = false;
  std::atomic<bool> stopped_{false};
};

// OpenMP's current thread limit; 1 without OpenMP and in a forked child.
int max_threads();

}  // namespace shiftmatch
