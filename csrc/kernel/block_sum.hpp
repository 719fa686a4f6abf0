// One task of a kernel sum: a block of points against a run of others.
#pragma once

#include <numeric>

#include "base/workers.hpp"
#include "kernel/grid.hpp"

namespace shiftmatch {

// One side of the sum: out_x = sum over y of k(x, y) (factors_x . factors_y) values_y.
// Without factors (dim 0) that middle term is 1.
template <class Points>
struct Side {
  using T = typename Points::Scalar;
  Points points;
  Dense<T> values = {};
  Dense<T> factors = {};

  Side slice(Index start, Index count) const {
    return {points.slice(start, count), values.slice(start, count), factors.slice(start, count)};
  }
};

// The transposed sum, which a symmetric pass gets from the same tiles.
template <class T>
class Mirror {
 public:
  explicit Mirror(Dense<T> values) : columns_(values.dim) {
    // Columns fill vectors of their own, but for up to two left over, which are summed one by one.
    const Index lanes = simd_.width / 2, left_over = columns_ % lanes;
    singles_ = left_over <= 2 ? left_over : 0;
    wide_ = round_up(columns_ - singles_, lanes);
    wide_values_ = Buffer<T>(round_up(values.size, simd_.width) * wide_, T(0));
    for (Index i = 0; i < values.size; ++i) {
      std::copy_n(values.row(i), columns_ - singles_, &wide_values_[i * wide_]);
    }
    single_values_ = pack_panels<T>(values.size, singles_, simd_.width,
                                    [&](Index i, Index c) { return values.row(i)[wide_ + c]; });
    wide_sums_ = Buffer<T>(kStripRows * wide_, T(0));
    single_sums_ = Buffer<T>(kStripRows * singles_ * lanes, T(0));
  }

  void add(const T* tile, Index rows, Index panel) {
    const Index width = simd_.width;
    if (wide_ > 0) {
      simd_.sum_lanes(tile, rows, &wide_values_[panel * width * wide_], wide_, wide_sums_.data());
    }
    for (Index c = 0; c < singles_; ++c) {
      simd_.sum_lanes_once(tile, rows, &single_values_[(panel * singles_ + c) * width],
                           &single_sums_[c * kStripRows * width / 2]);
    }
  }

  // Adds the strip's sums to its rows of `out`, and starts afresh.
  void flush(Index rows, double* out) {
    const Index lanes = simd_.width / 2;
    for (Index j = 0; j < rows; ++j, out += columns_) {
      for (Index c = 0; c < columns_ - singles_; ++c) out[c] += wide_sums_[j * wide_ + c];
      for (Index c = 0; c < singles_; ++c) {
        const T* spread = &single_sums_[(c * kStripRows + j) * lanes];
        out[wide_ + c] += std::accumulate(spread, spread + lanes, T(0));
      }
    }
    std::fill_n(wide_sums_.data(), kStripRows * wide_, T(0));
    std::fill_n(single_sums_.data(), kStripRows * singles_ * lanes, T(0));
  }

 private:
  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  Index columns_, singles_, wide_;
  Buffer<T> wide_values_, single_values_, wide_sums_, single_sums_;
};

// Copies a strip's rows next to each other, with zeros that cancel the tile's padding.
template <class T>
void pack_strip(Dense<T> strip, T* out) {
  for (Index j = 0; j < strip.size; ++j) {
    for (Index c = 0; c < strip.dim; ++c) *out++ = strip.row(j)[c];
  }
  std::fill_n(out, (round_up(strip.size, kGroupRows) - strip.size) * strip.dim, T(0));
}

// Adds the sums of `block` over `others` to `out`. With `mirrored_out`, also adds those of `others`
// over `block` to that. Both are row-major.
template <class Points>
void block_sum(Side<Points> block, Side<Points> others, Kernel kernel, double* out,
               double* mirrored_out, Workers& workers) {
  using T = typename Points::Scalar;
  const auto& simd = simd::primitives<T>();
  const Index width = simd.width, panels = ceil_div(block.points.size, width);
  const Index columns = others.values.dim, rank = others.factors.dim;

  // Kernel values that are used once need not be stored.
  const bool fused = kernel.kind == Kernel::kGaussian && columns == 1 && rank == 0 && !mirrored_out;
  Tiler<Points> tiler(block.points, fused ? Kernel{Kernel::kExponent, kernel.gamma} : kernel);
  Mirror<T> mirror(mirrored_out ? block.values : Dense<T>{});
  const Buffer<T> lane_factors = pack_panels<T>(
      block.points.size, rank, width, [&](Index i, Index c) { return block.factors.row(i)[c]; });
  const Buffer<T> values(kStripRows * columns), factors(kStripRows * rank);
  // Sums stay in T for a few strips only, so that their rounding does not grow with the rows.
  constexpr Index kRowsInT = 8 * kStripRows;
  const Index n_sums = panels * columns * width;
  const Buffer<T> recent(n_sums, T(0));
  const Buffer<double> sums(n_sums, 0.0);

  for (Index start = 0; start < others.points.size; start += kStripRows) {
    workers.check_interrupt();
    const Side<Points> strip = others.slice(start, kStripRows);
    const Index rows = round_up(strip.points.size, kGroupRows);
    tiler.load(strip.points);
    pack_strip(strip.values, values.data());
    if (rank > 0) pack_strip(strip.factors, factors.data());
    for (Index panel = 0; panel < panels; ++panel) {
      if (fused) {
        tiler.add_powers(panel, values.data(), &recent[panel * width]);
        continue;
      }
      T* tile = tiler.tile(panel);
      if (rank > 0)
        simd.weigh(factors.data(), rows, &lane_factors[panel * width * rank], rank, tile);
      simd.sum_rows(tile, rows, values.data(), columns, &recent[panel * columns * width]);
      if (mirrored_out) mirror.add(tile, rows, panel);
    }
    if (mirrored_out) mirror.flush(strip.points.size, mirrored_out + start * columns);
    if ((start + kStripRows) % kRowsInT == 0 || start + kStripRows >= others.points.size) {
      simd.add_scaled(recent.data(), n_sums, 1.0, sums.data());
      std::fill_n(recent.data(), n_sums, T(0));
    }
  }
  for (Index i = 0; i < block.points.size; ++i) {
    const double* lane = &sums[i / width * columns * width + i % width];
    for (Index c = 0; c < columns; ++c) out[i * columns + c] += lane[c * width];
  }
}

}  // namespace shiftmatch
