// A model's points, packed once, and the strips of new rows that are multiplied with them.
#pragma once

#include <numeric>

#include "base/workers.hpp"
#include "kernel/dense_tiler.hpp"

namespace shiftmatch::predict {

// Up to kStripRows rows, and an offset for each. The padding is zeros.
template <class T>
struct Strip {
  Index size, padded, dim;
  Buffer<T> values, offsets;

  Strip(Index rows, Index columns)
      : size(rows),
        padded(round_up(rows, kGroupRows)),
        dim(columns),
        values(padded * dim),
        offsets(padded, T(0)) {
    std::fill(row(size), row(padded), T(0));
  }

  explicit Strip(Dense<T> rows) : Strip(rows.size, rows.dim) {
    for (Index i = 0; i < size; ++i) std::copy_n(rows.row(i), dim, row(i));
  }

  T* row(Index i) const { return values.data() + i * dim; }
  Dense<T> view() const { return {values.data(), size, dim, dim}; }
};

// x -> x coef, where coef has a row for each of x's columns.
template <class T>
class LinearMap {
 public:
  explicit LinearMap(Dense<double> coef)
      : inputs_(coef.size),
        outputs_(coef.dim),
        panels_(pack_panels<T>(outputs_, inputs_, simd_.width,
                               [&](Index c, Index k) { return static_cast<T>(coef.row(k)[c]); })),
        zeros_(simd_.width, T(0)) {}

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }

  Strip<T> apply(const Strip<T>& rows) const {
    const Index width = simd_.width;
    const Buffer<T> tile(rows.padded * width);
    Strip<T> out(rows.size, outputs_);
    for (Index first = 0; first < outputs_; first += width) {
      simd_.dots(rows.values.data(), rows.offsets.data(), rows.padded, &panels_[first * inputs_],
                 zeros_.data(), inputs_, tile.data());
      for (Index i = 0; i < rows.size; ++i) {
        std::copy_n(&tile[i * width], std::min(width, outputs_ - first), out.row(i) + first);
      }
    }
    return out;
  }

 private:
  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  Index inputs_, outputs_;
  Buffer<T> panels_, zeros_;
};

// x -> K(x, points) coef for the Gaussian kernel, by the rules of kernel/dense_tiler.hpp. Rows are
// measured from the points' mean, so a row's sums are the same bits in any batch.
template <class T>
class GaussianMap {
 public:
  GaussianMap(Dense<T> points, Dense<double> coef, double gamma)
      : rate_(static_cast<T>(Kernel{Kernel::kGaussian, gamma}.rate())),
        count_(round_up(points.size, simd_.width)),
        outputs_(coef.dim),
        columns_(outputs_ == 1 ? 1 : round_up(outputs_, simd_.width / 2)),
        centring_(points, rate_, true),
        panels_(centring_.pack(points, rate_)),
        coef_(count_ * columns_, T(0)) {
    for (Index j = 0; j < coef.size; ++j) std::copy_n(coef.row(j), outputs_, &coef_[j * columns_]);
  }

  void add_sums(Dense<T> rows, double* out, Workers& workers) const {
    const Index width = simd_.width, dim = rows.dim;
    const Strip<T> strip(rows.size, dim);
    for (Index i = 0; i < rows.size; ++i) {
      strip.offsets[i] =
          -rate_ * simd_.centre(rows.row(i), centring_.origin.data(), dim, strip.row(i));
    }
    // Sums stay in T for a run of points only, so that their rounding does not grow with the count.
    constexpr Index kRun = 1152;
    const Index spread = outputs_ == 1 ? width / 2 : columns_;
    const Buffer<T> tile((strip.padded + kGroupRows) * width, T(0)), sums(strip.padded * spread);
    for (Index start = 0; start < count_; start += kRun) {
      if (start > 0) workers.check_interrupt();
      std::fill_n(sums.data(), strip.padded * spread, T(0));
      for (Index j = start, end = std::min(start + kRun, count_); j < end;) {
        const Index panels = fill_tile(strip, j, end, tile.data());
        for (Index p = 0; p < panels; ++p, j += width)
          add_tile(strip, &tile[p * width], j, sums.data());
      }
      for (Index i = 0; i < rows.size; ++i) {
        const T* own = &sums[i * spread];
        for (Index c = 0; c < outputs_; ++c) {
          out[i * outputs_ + c] += outputs_ == 1 ? std::accumulate(own, own + spread, 0.0) : own[c];
        }
      }
    }
  }

 private:
  // Returns how many panels it has done. A lone row takes several, in place of its padding.
  Index fill_tile(const Strip<T>& strip, Index first, Index end, T* tile) const {
    const T *rows = strip.values.data(), *panel = &panels_[first * strip.dim];
    const T* offsets = &centring_.offsets[first];
    const bool is_lone =
        strip.size == 1 && centring_.is_expanded && first + kGroupRows * simd_.width <= end;
    if (is_lone) {
      simd_.row_dots(rows, strip.offsets[0], panel, offsets, strip.dim, tile);
    } else if (centring_.is_expanded) {
      simd_.dots(rows, strip.offsets.data(), strip.padded, panel, offsets, strip.dim, tile);
    } else {
      simd_.distances(rows, strip.padded, panel, strip.dim, rate_, tile);
    }
    simd_.exp2(tile, strip.padded);
    return is_lone ? kGroupRows : 1;
  }

  void add_tile(const Strip<T>& strip, const T* tile, Index first, T* sums) const {
    if (outputs_ == 1) return simd_.sum_lanes_once(tile, strip.size, &coef_[first], sums);
    simd_.sum_lanes(tile, strip.padded, &coef_[first * columns_], columns_, sums);
  }

  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  T rate_;
  Index count_, outputs_, columns_;
  Centring<T> centring_;
  Buffer<T> panels_, coef_;
};

}  // namespace shiftmatch::predict
