// Tiles of sparse points. The block is indexed by column, so that a dot product touches only the
// columns that both points have. Sparse points cannot be centred, so the sums are kept in double.
#pragma once

#include <numeric>

#include "kernel/tiler.hpp"

namespace shiftmatch {

template <class T>
class Tiler<Sparse<T>> {
 public:
  static Index block_size(Index /*dim*/) { return 1536; }

  Tiler(Sparse<T> block, Kernel kernel)
      : kernel_(kernel),
        lanes_(round_up(block.size, simd_.width)),
        column_starts_(block.dim + 2, 0),
        norms_(lanes_, 0.0),
        dots_(lanes_),
        tiles_(kStripRows * lanes_) {
    // A counting sort. Counts sit two places on, so that filling moves each start into its place.
    for (Index i = 0; i < block.size; ++i) {
      for (Index e = block.begin(i); e < block.end(i); ++e) ++column_starts_[block.columns[e] + 2];
    }
    std::partial_sum(column_starts_.begin(), column_starts_.end(), column_starts_.begin());
    entries_.resize(column_starts_.back());
    for (Index i = 0; i < block.size; ++i) {
      for (Index e = block.begin(i); e < block.end(i); ++e) {
        const T value = block.data[e];
        entries_[column_starts_[block.columns[e] + 1]++] = {static_cast<std::int32_t>(i), value};
        norms_[i] += static_cast<double>(value) * value;
      }
    }
  }

  void load(Sparse<T> strip) {
    rows_ = round_up(strip.size, kGroupRows);
    for (Index j = 0; j < rows_; ++j) {
      std::fill(dots_.begin(), dots_.end(), 0.0);
      const double norm = j < strip.size ? add_dots(strip, j) : 0.0;
      if (kernel_.kind != Kernel::kLinear) {
        const double rate = kernel_.rate();
        for (Index i = 0; i < lanes_; ++i) {
          dots_[i] = -rate * std::max(norms_[i] + norm - 2 * dots_[i], 0.0);
        }
      }
      for (Index i = 0, width = simd_.width; i < lanes_; i += width) {
        T* row = &tiles_[i * kStripRows + j * width];
        for (Index lane = 0; lane < width; ++lane) row[lane] = static_cast<T>(dots_[i + lane]);
      }
    }
  }

  T* tile(Index panel) {
    T* tile = &tiles_[panel * kStripRows * simd_.width];
    if (kernel_.kind == Kernel::kGaussian) simd_.exp2(tile, rows_);
    return tile;
  }

  void add_powers(Index panel, const T* values, T* sums) {
    simd_.exp2_sum(tile(panel), rows_, values, sums);
  }

 private:
  struct Entry {
    std::int32_t lane;
    T value;
  };

  // Returns the row's squared norm.
  double add_dots(Sparse<T> strip, Index j) {
    double norm = 0;
    for (Index e = strip.begin(j); e < strip.end(j); ++e) {
      const double value = strip.data[e];
      const Index column = strip.columns[e];
      norm += value * value;
      for (Index k = column_starts_[column]; k < column_starts_[column + 1]; ++k) {
        dots_[entries_[k].lane] += value * entries_[k].value;
      }
    }
    return norm;
  }

  const simd::Primitives<T>& simd_ = simd::primitives<T>();
  Kernel kernel_;
  Index lanes_;
  Index rows_ = 0;
  Indices column_starts_;
  std::vector<Entry> entries_;
  std::vector<double> norms_, dots_;
  Buffer<T> tiles_;
};

}  // namespace shiftmatch
