// The pass of entropic transport. For each x_i, with w_ij = exp((v_j - |x_i - y_j|^2) / epsilon):
//
//   minimum_i = -epsilon ln sum_j w_ij        mean_i = sum_j w_ij values_j / sum_j w_ij
//
// Each point's sums are kept relative to its largest w so far, its *peak*, so that they neither
// overflow nor vanish however small epsilon is. A v of minus infinity leaves its point out.
#pragma once

#include <cmath>

#include "kernel/block_sum.hpp"

namespace shiftmatch {

// For each point: the base-2 logarithm of its peak, then the sum of w, then those of w values.
class PeakedSums {
 public:
  PeakedSums(Index points, Index columns) : stride_(columns + 2), all_(points * stride_, 0.0) {
    for (Index i = 0; i < points; ++i) all_[i * stride_] = std::numeric_limits<double>::lowest();
  }

  const double* operator[](Index i) const { return &all_[i * stride_]; }

  // `sums` are relative to `peak`, and lie `step` apart.
  template <class T>
  void add(Index i, double peak, const T* sums, Index step) {
    double* own = &all_[i * stride_];
    if (peak > own[0]) {
      const double fall = std::exp2(own[0] - peak);
      for (Index c = 1; c < stride_; ++c) own[c] *= fall;
      own[0] = peak;
    }
    const double factor = peak == own[0] ? 1 : std::exp2(peak - own[0]);
    for (Index c = 1; c < stride_; ++c) own[c] += factor * sums[(c - 1) * step];
  }

 private:
  Index stride_;
  Buffer<double> all_;
};

// Adds the sums of `block` over `others` to `out`, from its point `first` on.
template <class T>
void add_peaked_sums(Dense<T> block, Side<Dense<T>> others, const double* v, double rate,
                     PeakedSums& out, Index first, Workers& workers) {
  const auto& simd = simd::primitives<T>();
  const Index width = simd.width, columns = others.values.dim;
  Tiler<Dense<T>> tiler(block, {Kernel::kNegatedDistance});
  const Buffer<T> peaks(round_up(block.size, width), std::numeric_limits<T>::lowest());
  const Buffer<T> offsets(kStripRows), values(kStripRows * columns), sums((1 + columns) * width);
  for (Index start = 0; start < others.points.size; start += kStripRows) {
    workers.check_interrupt();
    const Side<Dense<T>> strip = others.slice(start, kStripRows);
    const Index rows = round_up(strip.points.size, kGroupRows);
    tiler.load(strip.points);
    if (columns > 0) pack_strip(strip.values, values.data());
    std::fill_n(offsets.data(), rows, -std::numeric_limits<T>::infinity());
    for (Index j = 0; j < strip.points.size; ++j) offsets[j] = static_cast<T>(rate * v[start + j]);
    for (Index lane = 0; lane < block.size; lane += width) {
      T* tile = tiler.tile(lane / width);
      simd.exp2_from_peaks(tile, rows, static_cast<T>(rate), offsets.data(), &peaks[lane],
                           sums.data());
      std::fill_n(sums.data() + width, columns * width, T(0));
      simd.sum_rows(tile, rows, values.data(), columns, sums.data() + width);
      for (Index l = 0; l < std::min(width, block.size - lane); ++l) {
        out.add(first + lane + l, peaks[lane + l], &sums[l], width);
      }
    }
  }
}

template <class T>
void soft_minima(Dense<T> x, Side<Dense<T>> y, const double* v, double epsilon, double* minima,
                 double* means, Workers& workers) {
  const double rate = Kernel{Kernel::kExponent, 1 / epsilon}.rate();
  const Grid grid(x, y.points);
  const Index columns = y.values.dim;
  PeakedSums sums(grid.chunks * x.size, columns);
  workers.parallel_for(grid.tasks(), [&](Index task) {
    const Index lane = grid.first_lane(task), row = grid.first_row(task);
    add_peaked_sums(x.slice(lane, grid.block), y.slice(row, grid.chunk), v + row, rate, sums,
                    task / grid.blocks * x.size + lane, workers);
  });
  for (Index i = 0; i < x.size; ++i) {
    for (Index chunk = 1; chunk < grid.chunks; ++chunk) {
      const double* later = sums[chunk * x.size + i];
      sums.add(i, later[0], later + 1, 1);
    }
    minima[i] = -(sums[i][0] + std::log2(sums[i][1])) / rate;
    for (Index c = 0; c < columns; ++c) means[i * columns + c] = sums[i][c + 2] / sums[i][1];
  }
}

}  // namespace shiftmatch
