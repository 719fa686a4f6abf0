// Tiles of dense points.
//
// -r|x - y|^2 = 2r x.y - r|x|^2 - r|y|^2 makes a tile one matrix product. Its rounding error grows
// with the norms, so points are measured from the block's own mean. A block that is wide against
// the bandwidth even then takes the slower way through the differences.
#pragma once

#include "kernel/tiler.hpp"

namespace shiftmatch {

template <class T>
class Tiler<Dense<T>> {
 public:
  // Enough lanes to pay for loading each strip, and few enough to stay in the second-level cache.
  static Index block_size(Index dim) { return dim <= 64 ? 768 : dim <= 512 ? 384 : 192; }

  Tiler(Dense<T> block, Kernel kernel)
      : kind_(kernel.kind),
        rate_(static_cast<T>(kernel.rate())),
        dim_(block.dim),
        origin_(dim_, T(0)),
        lane_offsets_(round_up(block.size, simd_.width), T(0)),
        strip_(kStripRows * dim_),
        row_offsets_(kStripRows, T(0)),
        tile_(kStripRows * simd_.width) {
    if (kind_ != Kernel::kLinear) centre_on(block, kernel.has_width());
    const T factor = expanded_ ? 2 * rate_ : 1;
    const T* origin = origin_.data();
    panels_ = pack_panels<T>(block.size, dim_, simd_.width, [&](Index i, Index k) {
      return factor * (block.row(i)[k] - origin[k]);
    });
  }

  void load(Dense<T> strip) {
    rows_ = round_up(strip.size, kGroupRows);
    for (Index j = 0; j < strip.size; ++j) {
      const T norm = simd_.centre(strip.row(j), origin_.data(), dim_, &strip_[j * dim_]);
      if (expanded_) row_offsets_[j] = -rate_ * norm;
    }
    std::fill(&strip_[strip.size * dim_], &strip_[rows_ * dim_], T(0));
    std::fill(&row_offsets_[strip.size], &row_offsets_[rows_], T(0));
  }

  T* tile(Index panel) {
    const T* lanes = &panels_[panel * simd_.width * dim_];
    if (expanded_ || kind_ == Kernel::kLinear) {
      simd_.dots(strip_.data(), row_offsets_.data(), rows_, lanes,
                 &lane_offsets_[panel * simd_.width], dim_, tile_.data());
    } else {
      simd_.distances(strip_.data(), rows_, lanes, dim_, rate_, tile_.data());
    }
    if (kind_ == Kernel::kGaussian) simd_.exp2(tile_.data(), rows_);
    return tile_.data();
  }

  void add_powers(Index panel, const T* values, T* sums) {
    if (!expanded_) return simd_.exp2_sum(tile(panel), rows_, values, sums);
    simd_.dots_exp2_sum(strip_.data(), row_offsets_.data(), rows_,
                        &panels_[panel * simd_.width * dim_], &lane_offsets_[panel * simd_.width],
                        dim_, values, sums);
  }

 private:
  // Up to this r|x|^2, a kernel value's relative error is about 1e-5 in float and 1e-12 in double.
  static constexpr T kWidestExpansion = sizeof(T) == 4 ? 64 : 4096;

  void centre_on(Dense<T> block, bool has_width) {
    const T share = T(1) / static_cast<T>(block.size);
    T* const origin = origin_.data();
    for (Index i = 0; i < block.size; ++i) {
      const T* point = block.row(i);
      for (Index k = 0; k < dim_; ++k) origin[k] += share * point[k];
    }
    expanded_ = true;
    for (Index i = 0; i < block.size; ++i) {
      lane_offsets_[i] = -rate_ * simd_.centre(block.row(i), origin, dim_, strip_.data());
      expanded_ &= !has_width || lane_offsets_[i] >= -kWidestExpansion;
    }
    if (!expanded_) std::fill_n(origin, dim_, T(0));
  }

  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  Kernel::Kind kind_;
  T rate_;
  Index dim_;
  Index rows_ = 0;
  bool expanded_ = false;
  Buffer<T> origin_, lane_offsets_, strip_, row_offsets_, tile_, panels_;
};

}  // namespace shiftmatch
