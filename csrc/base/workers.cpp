#include "base/workers.hpp"

#include <exception>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

namespace shiftmatch {
namespace {

// Unwinds the tasks that are still running when another has thrown.
struct Stopped {};

constexpr std::chrono::milliseconds kPollInterval{50};

#ifdef _OPENMP
// libgomp's threads do not survive a fork, and a child that asks for them waits for ever.
bool forked = false;
#ifndef _WIN32
[[maybe_unused]] const int fork_guard = pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif
#endif

}  // namespace

int max_threads() {
#ifdef _OPENMP
  return forked ? 1 : omp_get_max_threads();
#else
  return 1;
#endif
}

Workers::Workers(int threads, std::function<void()> poll)
    : threads_(std::clamp(threads, 1, max_threads())), poll_(std::move(poll)) {}

void Workers::check_interrupt() {
  if (stopped_.load(std::memory_order_relaxed)) throw Stopped{};
  if (std::this_thread::get_id() != owner_) return;
  const auto now = Clock::now();
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  poll_();
}

void Workers::parallel_for(Index count, const std::function<void(Index)>& task) {
  if (in_parallel_ || threads_ == 1 || count <= 1) {
    for (Index i = 0; i < count; ++i) {
      check_interrupt();
      task(i);
    }
    return;
  }
  std::atomic<Index> next{0}, finished{0};
  std::exception_ptr failure;
  in_parallel_ = true;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads_)
#endif
  try {
    for (Index i = next++; i < count; i = next++) {
      check_interrupt();
      task(i);
      ++finished;
    }
    // Only the owner can see Ctrl-C, so it must not sit in the barrier while a long task runs.
    while (std::this_thread::get_id() == owner_ && finished < count) {
      check_interrupt();
      std::this_thread::yield();
    }
  } catch (...) {
    if (!stopped_.exchange(true)) failure = std::current_exception();
  }
  in_parallel_ = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace shiftmatch
