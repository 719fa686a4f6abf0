// Scratch memory for the vector kernels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "base/points.hpp"

namespace shiftmatch {

// An array that starts on a cache line. Without a fill value its pages stay untouched until used.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index count) : count_(count) {
    const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
    data_.reset(static_cast<T*>(::operator new(bytes, kAlignment)));
#ifdef MADV_HUGEPAGE
    // Faulting in small pages costs as much as computing the kernel values that fill them.
    constexpr std::uintptr_t kPage = 4096, kLarge = 4 << 20;
    if (bytes >= kLarge) {
      const auto start = (reinterpret_cast<std::uintptr_t>(data()) + kPage - 1) / kPage * kPage;
      madvise(reinterpret_cast<void*>(start), bytes - kPage, MADV_HUGEPAGE);
    }
#endif
  }
  Buffer(Index count, T fill) : Buffer(count) { std::fill_n(data(), count, fill); }

  // Makes room for `count` values, which are not kept. Old room spares the faults of fresh pages.
  void reserve(Index count) {
    if (count <= count_) return;
    data_.reset();
    *this = Buffer(count);
  }

  T* data() const { return data_.get(); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(T* pointer) const { ::operator delete(pointer, kAlignment); }
  };
  Index count_ = 0;
  std::unique_ptr<T, Release> data_;
};

}  // namespace shiftmatch
