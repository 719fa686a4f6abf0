// Both halves of a Sinkhorn iteration from one evaluation of the plan. For centred points, and
// P_ij = exp((u_i + v_j - |x_i - y_j|^2) / epsilon) of at most about 1:
//
//   rows_i = sum_j P_ij        columns_j = sum_i P_ij a_i / rows_i
//
// A few whole rows of P are held until their sums are known, so this pays only while they fit the
// cache. Nothing is kept in logarithms: the caller must discard sums that are too small to trust.
#pragma once

#include <numeric>

#include "base/workers.hpp"
#include "kernel/tiler.hpp"

namespace shiftmatch {

template <class T>
class Scaling {
 public:
  static constexpr Index kHeldRows = 24;

  Scaling(Dense<T> y, const double* v, double epsilon)
      : rate_(Kernel{Kernel::kExponent, 1 / epsilon}.rate()),
        dim_(y.dim),
        lanes_(round_up(y.size, simd_.width)),
        panels_(pack_panels<T>(
            y.size, dim_, simd_.width,
            [&](Index j, Index k) { return static_cast<T>(2 * rate_) * y.row(j)[k]; })),
        lane_offsets_(lanes_, kNothing) {
    for (Index j = 0; j < y.size; ++j) lane_offsets_[j] = offset(y.row(j), v[j]);
  }

  Index lanes() const { return lanes_; }

  // Sets `rows`, and adds to `columns`. `held` has room for kHeldRows rows of P.
  void add(Dense<T> x, const double* u, const double* a, double* rows, double* columns, T* held,
           Workers& workers) const {
    const Index width = simd_.width, spread = width / 2;
    const Buffer<T> strip(kHeldRows * dim_, T(0)), offsets(kHeldRows), factors(kHeldRows);
    const Buffer<T> row_sums(kHeldRows * spread), column_sums(lanes_, T(0));
    for (Index start = 0; start < x.size; start += kHeldRows) {
      workers.check_interrupt();
      const Index count = std::min(kHeldRows, x.size - start);
      std::fill_n(offsets.data(), kHeldRows, kNothing);
      std::fill_n(factors.data(), kHeldRows, T(0));
      std::fill_n(row_sums.data(), kHeldRows * spread, T(0));
      for (Index i = 0; i < count; ++i) {
        std::copy_n(x.row(start + i), dim_, &strip[i * dim_]);
        offsets[i] = offset(x.row(start + i), u[start + i]);
      }
      for (Index lane = 0; lane < lanes_; lane += width) {
        simd_.dots_exp2_keep(strip.data(), offsets.data(), kHeldRows, &panels_[lane * dim_],
                             &lane_offsets_[lane], dim_, held + lane * kHeldRows, row_sums.data());
      }
      for (Index i = 0; i < count; ++i) {
        rows[start + i] = std::accumulate(&row_sums[i * spread], &row_sums[(i + 1) * spread], 0.0);
        factors[i] = static_cast<T>(rows[start + i] > 0 ? a[start + i] / rows[start + i] : 0);
      }
      // Backwards, since the latest tiles are the likeliest to be in the cache.
      for (Index lane = lanes_ - width; lane >= 0; lane -= width) {
        simd_.sum_rows(held + lane * kHeldRows, kHeldRows, factors.data(), 1, &column_sums[lane]);
      }
    }
    simd_.add_scaled(column_sums.data(), lanes_, 1.0, columns);
  }

 private:
  static constexpr T kNothing = -std::numeric_limits<T>::infinity();

  T offset(const T* point, double potential) const {
    for (Index k = 0; k < dim_; ++k) potential -= static_cast<double>(point[k]) * point[k];
    return static_cast<T>(rate_ * potential);
  }

  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  double rate_;
  Index dim_, lanes_;
  Buffer<T> panels_, lane_offsets_;
};

template <class T>
void scale_plan(Dense<T> x, Dense<T> y, const double* u, const double* v, const double* a,
                double epsilon, double* rows, double* columns, Workers& workers) {
  constexpr Index kMostTasks = 32, kHeldRows = Scaling<T>::kHeldRows;
  const Scaling<T> scaling(y, v, epsilon);
  const Index part = round_up(ceil_div(x.size, kMostTasks), 4 * kHeldRows);
  const Index tasks = ceil_div(x.size, part), lanes = scaling.lanes();
  const Buffer<double> partial(tasks * lanes, 0.0);
  workers.parallel_for(tasks, [&](Index task) {
    const Buffer<T> held(kHeldRows * lanes);
    const Index i = task * part;
    scaling.add(x.slice(i, part), u + i, a + i, rows + i, &partial[task * lanes], held.data(),
                workers);
  });
  std::fill_n(columns, y.size, 0.0);
  for (Index task = 0; task < tasks; ++task) {
    for (Index j = 0; j < y.size; ++j) columns[j] += partial[task * lanes + j];
  }
}

}  // namespace shiftmatch
