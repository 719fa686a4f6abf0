// The kernel matrix as the SVM solver sees it, with a bounded cache of rows that all classes share.
//
// With few features a kernel value is computed about as fast as it is read from memory, so the
// cache serves only where values are dear, or where it can hold them all for several classes.
#pragma once

#include <numeric>
#include <type_traits>

#include "kernel/matrix.hpp"
#include "kernel/sums.hpp"

namespace shiftmatch {

template <class Points>
class Gram {
 public:
  using T = typename Points::Scalar;

  Gram(Points points, Kernel kernel, Index machines, double cache_bytes, Buffer<T>& cache,
       Workers& workers)
      : points_(points),
        kernel_(kernel),
        workers_(workers),
        cached_(points.size, nullptr),
        cache_(cache) {
    constexpr Index kDearDim = 128;
    const double row_bytes = static_cast<double>(points.size) * sizeof(T);
    const auto affordable =
        static_cast<Index>(std::min<double>(cache_bytes / row_bytes, points.size));
    const bool dear = !std::is_same_v<Points, Dense<T>> || points.dim >= kDearDim;
    const bool shared = machines > 1 && affordable == points.size;
    capacity_ = dear || shared ? affordable : 0;
    cache_.reserve(capacity_ * points.size + simd_.width);
    std::fill_n(&cache_[capacity_ * points.size], simd_.width, T(0));
    if (shared) {
      for (; used_ < size(); ++used_) cached_[used_] = &cache_[used_ * size()];
      if (dear) {
        symmetric_kernel_matrix(points, kernel, cache_.data(), workers);
      } else {
        kernel_matrix(points, points, kernel, cache_.data(), size(), workers);
      }
    }
  }

  Index size() const { return points_.size; }
  // Whether a product costs the same for all rows as for some, so that shrinking gains nothing.
  bool holds_everything() const { return capacity_ == size(); }
  // Whether the cache will change no more, so that classes may be solved side by side.
  bool is_settled() const { return used_ == capacity_; }

  // Whether every row is there already. Each is followed by at least a panel of finite values.
  bool is_complete() const { return used_ == size(); }
  const T* row(Index i) const { return cached_[i]; }

  // out[i * stride + j] = k(rows[i], rows[j])
  void block(const Indices& rows, T* out, Index stride) {
    if (!holds_everything()) {
      return kernel_matrix(points_.take(rows), points_.take(rows), kernel_, out, stride, workers_);
    }
    admit(rows);
    for (Index i = 0; i < length(rows); ++i) {
      const T* row = cached_[rows[i]];
      for (Index j = 0; j < length(rows); ++j) out[i * stride + j] = row[rows[j]];
    }
  }

  // gradient[t] -= sum over s of k(t, sources[s]) changes[s], for each t of `targets`
  void subtract_product(const Indices& targets, const Indices& sources,
                        const std::vector<double>& changes, double* gradient) {
    if (holds_everything() || 2 * length(targets) > size()) admit(sources);
    Indices misses;
    std::vector<const T*> hits;
    std::vector<double> hit_changes;
    std::vector<T> missed_changes;
    for (Index s = 0; s < length(sources); ++s) {
      if (cached_[sources[s]]) {
        hits.push_back(cached_[sources[s]]);
        hit_changes.push_back(changes[s]);
      } else {
        misses.push_back(sources[s]);
        missed_changes.push_back(static_cast<T>(changes[s]));
      }
    }
    std::vector<double> sums(targets.size(), 0.0);
    kernel_sum<Points>({points_.take(targets)},
                       {points_.take(misses), {missed_changes.data(), length(misses), 1, 1}},
                       kernel_, sums.data(), workers_);
    for (Index t = 0; t < length(targets); ++t) gradient[targets[t]] -= sums[t];
    if (hits.empty()) return;

    constexpr Index kSpan = 2048;
    sums.assign(size(), 0.0);
    workers_.parallel_for(ceil_div(size(), kSpan), [&](Index task) {
      const Index start = task * kSpan, count = std::min(kSpan, size() - start);
      simd_.add_rows(hits.data(), hit_changes.data(), length(hits), start, count, &sums[start]);
    });
    for (const Index t : targets) gradient[t] -= sums[t];
  }

 private:
  // Rows stay for good, in order of first use: SMO sweeps over more rows than a partial cache
  // holds, and evicting the least recent would then lose every row before its next use.
  void admit(const Indices& rows) {
    if (is_settled()) return;
    Indices fresh;
    T* const first = &cache_[used_ * size()];
    for (const Index row : rows) {
      if (cached_[row] || is_settled()) continue;
      cached_[row] = &cache_[used_++ * size()];
      fresh.push_back(row);
    }
    kernel_matrix(points_.take(fresh), points_, kernel_, first, size(), workers_);
  }

  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  Points points_;
  Kernel kernel_;
  Workers& workers_;
  std::vector<const T*> cached_;
  Buffer<T>& cache_;
  Index capacity_ = 0, used_ = 0;
};

}  // namespace shiftmatch
