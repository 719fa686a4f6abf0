// The dual of qp/dual.hpp on a working set, with all other rows held still, by sequential minimal
// optimisation on a dense kernel block. Each step raises the row with the largest gradient and
// lowers the partner that gains most to second order (Fan, Chen and Lin, 2005). It stops when the
// violation inside the set is at most `tolerance`, or after `max_steps`.
#pragma once

#include <cmath>

#include "base/buffer.hpp"
#include "base/workers.hpp"
#include "qp/dual.hpp"
#include "simd/table.hpp"

namespace shiftmatch {

template <class T>
class Subproblem {
 public:
  // `in_place` says that the set will be all the rows of a complete Gram, which need no copy.
  Subproblem(Index capacity, bool in_place)
      : in_place_(in_place),
        longest_(round_up(capacity, simd_.width) + simd_.width),
        kernel_(in_place ? 0 : capacity * longest_),
        gradient_(longest_),
        diagonal_(longest_),
        rise_bar_(longest_),
        fall_bar_(longest_),
        rows_(capacity) {}

  // Changes dual.beta on `rows`, but not dual.gradient. Returns the number of steps.
  template <class Gram>
  Index solve(Gram& gram, const Dual& dual, const Indices& rows, Extremes extremes,
              double tolerance, Index max_steps, Workers& workers) {
    load(gram, dual, rows, (extremes.highest_rising + extremes.lowest_falling) / 2);
    const T* row_i = rows_[0];
    const T* row_j = row_i;
    double step = 0;
    Index steps = 0;
    for (; steps < max_steps; ++steps) {
      if (steps % 1024 == 1023) workers.check_interrupt();
      const auto [i, highest] = simd_.step_and_choose(
          gradient_.data(), row_i, row_j, static_cast<T>(step), rise_bar_.data(), padded_);
      if (i < 0) break;
      row_i = rows_[i];
      const auto [j, lowest] = simd_.choose_partner(gradient_.data(), fall_bar_.data(), row_i,
                                                    diagonal_.data(), i, least_curvature_, padded_);
      if (j < 0 || highest - lowest <= tolerance) break;
      row_j = rows_[j];

      const T curvature = std::max(diagonal_[i] + diagonal_[j] - 2 * row_i[j], least_curvature_);
      const Index up = rows[i], down = rows[j];
      const double headroom = dual.upper(up) - dual.beta[up];
      const double legroom = dual.beta[down] - dual.lower(down);
      step = std::min({static_cast<double>(highest - gradient_[j]) / curvature, headroom, legroom});
      // A bound is assigned, not added up to, and rounding may not leave a sliver short of it.
      constexpr double kAlmost = 1 - 1e-12;
      dual.beta[up] = step >= kAlmost * headroom ? dual.upper(up) : dual.beta[up] + step;
      dual.beta[down] = step >= kAlmost * legroom ? dual.lower(down) : dual.beta[down] - step;
      set_bars(dual, up, i);
      set_bars(dual, down, j);
    }
    return steps;
  }

 private:
  static constexpr T kBarred = std::numeric_limits<T>::infinity();

  // Only differences of gradients matter. Measured from `level`, they keep their digits in float.
  template <class Gram>
  void load(Gram& gram, const Dual& dual, const Indices& rows, double level) {
    const Index size = length(rows);
    padded_ = round_up(size, simd_.width);
    const Index stride =
        padded_ + simd_.width;  // a power of two would map all rows to the same cache sets
    if (!in_place_) gram.block(rows, kernel_.data(), stride);
    T largest = std::numeric_limits<T>::min();
    for (Index k = 0; k < size; ++k) {
      if (!in_place_) std::fill_n(&kernel_[k * stride + size], padded_ - size, T(0));
      rows_[k] = in_place_ ? gram.row(k) : &kernel_[k * stride];
      gradient_[k] = static_cast<T>(dual.gradient[rows[k]] - level);
      diagonal_[k] = rows_[k][k];
      largest = std::max(largest, diagonal_[k]);
      set_bars(dual, rows[k], k);
    }
    least_curvature_ = 4 * std::numeric_limits<T>::epsilon() * largest;
    for (Index k = size; k < padded_; ++k) {
      gradient_[k] = diagonal_[k] = 0;
      rise_bar_[k] = fall_bar_[k] = kBarred;
    }
  }

  void set_bars(const Dual& dual, Index row, Index k) {
    rise_bar_[k] = dual.can_rise(row) ? 0 : kBarred;
    fall_bar_[k] = dual.can_fall(row) ? 0 : kBarred;
  }

  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  bool in_place_;
  Index longest_, padded_ = 0;
  T least_curvature_ = 0;
  Buffer<T> kernel_, gradient_, diagonal_, rise_bar_, fall_bar_;
  std::vector<const T*> rows_;
};

}  // namespace shiftmatch
