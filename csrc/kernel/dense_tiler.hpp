// Tiles of dense points.
//
// -r|x - y|^2 = 2r x.y - r|x|^2 - r|y|^2 makes a tile one matrix product. Its rounding error grows
// with the norms, so points are measured from the block's own mean. A block that is wide against
// the bandwidth even then takes the slower way through the differences.
#pragma once

#include "kernel/tiler.hpp"

namespace shiftmatch {

// Where a block of points is measured from, and each one's -r|x|^2 from there.
template <class T>
struct Centring {
  // Up to this r|x|^2, a kernel value's relative error is about 1e-5 in float and 1e-12 in double.
  static constexpr T kWidestExpansion = sizeof(T) == 4 ? 64 : 4096;

  const simd::Primitives<T>& simd = simd::primitives<T>();
  Buffer<T> origin, offsets;
  bool is_expanded = false;

  // Measures from zero.
  explicit Centring(Dense<T> block)
      : origin(block.dim, T(0)), offsets(round_up(block.size, simd.width), T(0)) {}

  Centring(Dense<T> block, T rate, bool has_width) : Centring(block) {
    const T share = T(1) / static_cast<T>(std::max<Index>(block.size, 1));
    T* const __restrict mean = origin.data();
    for (Index i = 0; i < block.size; ++i) {
      const T* point = block.row(i);
      for (Index k = 0; k < block.dim; ++k) mean[k] += share * point[k];
    }
    is_expanded = true;
    const Buffer<T> centred(block.dim);
    for (Index i = 0; i < block.size; ++i) {
      offsets[i] = -rate * simd.centre(block.row(i), mean, block.dim, centred.data());
      is_expanded &= !has_width || offsets[i] >= -kWidestExpansion;
    }
    if (!is_expanded) std::fill_n(mean, block.dim, T(0));
  }

  Buffer<T> pack(Dense<T> block, T rate) const {
    const T factor = is_expanded ? 2 * rate : 1;
    const Index width = simd.width, dim = block.dim;
    const T* const mean = origin.data();
    Buffer<T> panels(round_up(block.size, width) * dim);
    // Every width is a multiple of four lanes, which are written as one vector.
    for (Index i = 0; i < round_up(block.size, width); i += 4) {
      // A padding lane is at the origin.
      const auto point = [&](Index l) { return i + l < block.size ? block.row(i + l) : mean; };
      const T *a = point(0), *b = point(1), *c = point(2), *d = point(3);
      T* __restrict lanes = &panels[i / width * width * dim + i % width];
      for (Index k = 0; k < dim; ++k, lanes += width) {
        lanes[0] = factor * (a[k] - mean[k]);
        lanes[1] = factor * (b[k] - mean[k]);
        lanes[2] = factor * (c[k] - mean[k]);
        lanes[3] = factor * (d[k] - mean[k]);
      }
    }
    return panels;
  }
};

template <class T>
class Tiler<Dense<T>> {
 public:
  // Enough lanes to pay for loading each strip, and few enough to stay in the second-level cache.
  static Index block_size(Index dim) { return dim <= 64 ? 768 : dim <= 512 ? 384 : 192; }

  Tiler(Dense<T> block, Kernel kernel)
      : kind_(kernel.kind),
        rate_(static_cast<T>(kernel.rate())),
        dim_(block.dim),
        centring_(kind_ == Kernel::kLinear ? Centring<T>(block)
                                           : Centring<T>(block, rate_, kernel.has_width())),
        strip_(kStripRows * dim_),
        row_offsets_(kStripRows, T(0)),
        tile_(kStripRows * simd_.width),
        panels_(centring_.pack(block, rate_)) {}

  void load(Dense<T> strip) {
    rows_ = round_up(strip.size, kGroupRows);
    for (Index j = 0; j < strip.size; ++j) {
      const T norm = simd_.centre(strip.row(j), centring_.origin.data(), dim_, &strip_[j * dim_]);
      if (centring_.is_expanded) row_offsets_[j] = -rate_ * norm;
    }
    std::fill(&strip_[strip.size * dim_], &strip_[rows_ * dim_], T(0));
    std::fill(&row_offsets_[strip.size], &row_offsets_[rows_], T(0));
  }

  T* tile(Index panel) {
    const T* lanes = &panels_[panel * simd_.width * dim_];
    if (centring_.is_expanded || kind_ == Kernel::kLinear) {
      simd_.dots(strip_.data(), row_offsets_.data(), rows_, lanes,
                 &centring_.offsets[panel * simd_.width], dim_, tile_.data());
    } else {
      simd_.distances(strip_.data(), rows_, lanes, dim_, rate_, tile_.data());
    }
    if (kind_ == Kernel::kGaussian) simd_.exp2(tile_.data(), rows_);
    return tile_.data();
  }

  void add_powers(Index panel, const T* values, T* sums) {
    if (!centring_.is_expanded) return simd_.exp2_sum(tile(panel), rows_, values, sums);
    simd_.dots_exp2_sum(strip_.data(), row_offsets_.data(), rows_,
                        &panels_[panel * simd_.width * dim_],
                        &centring_.offsets[panel * simd_.width], dim_, values, sums);
  }

 private:
  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  Kernel::Kind kind_;
  T rate_;
  Index dim_;
  Index rows_ = 0;
  Centring<T> centring_;
  Buffer<T> strip_, row_offsets_, tile_, panels_;
};

}  // namespace shiftmatch
