// The vector primitives, as one table of function pointers for each instruction set.
//
// A *panel* is `width` points stored feature by feature, one point to a vector lane. A *strip* is
// up to kStripRows points stored row by row, and padded to a multiple of kGroupRows. A *tile* holds
// one value for each pair of them: tile[row * width + lane].
#pragma once

#include <string>
#include <vector>

#include "base/points.hpp"

namespace shiftmatch::simd {

// Six rows of two vectors are as many accumulators as fit in sixteen registers.
constexpr Index kGroupRows = 6;
constexpr Index kStripRows = 96;
constexpr Index kColumnGroup = 2 * kGroupRows;

template <class T>
struct Choice {
  Index index;
  T value;
};

template <class T>
struct Primitives {
  Index width;  // lanes in a panel: two vectors

  // out = point - centre. Returns |out|^2.
  T (*centre)(const T* point, const T* centre, Index dim, T* out);
  // tile = row_offsets + lane_offsets + strip . panel
  void (*dots)(const T* strip, const T* row_offsets, Index rows, const T* panel,
               const T* lane_offsets, Index dim, T* tile);
  // The same for one row against kGroupRows panels, each of which gives a row of the tile
  void (*row_dots)(const T* row, T row_offset, const T* panels, const T* lane_offsets, Index dim,
                   T* tile);
  // tile = -rate |strip - panel|^2, from the differences themselves
  void (*distances)(const T* strip, Index rows, const T* panel, Index dim, T rate, T* tile);
  // tile = 2^tile; exactly 0 where that is negligible or the exponent is NaN
  void (*exp2)(T* tile, Index rows);
  // out = 2^(factor tile)
  void (*exp2_scaled)(const T* tile, Index rows, T factor, T* out);
  // sums[lane] += sum over rows of 2^tile[row][lane] values[row]
  void (*exp2_sum)(const T* tile, Index rows, const T* values, T* sums);
  // With t = factor tile + offsets[row]: raises peaks[lane] to the lane's largest t, then sets
  // tile = 2^(t - peaks) and sums[lane] to its sum over rows
  void (*exp2_from_peaks)(T* tile, Index rows, T factor, const T* offsets, T* peaks, T* sums);
  // `dots` and then `exp2_sum`, without a tile
  void (*dots_exp2_sum)(const T* strip, const T* row_offsets, Index rows, const T* panel,
                        const T* lane_offsets, Index dim, const T* values, T* sums);
  // `dots` and then `exp2`. Each row's sum is added to `sums`, spread over one vector.
  void (*dots_exp2_keep)(const T* strip, const T* row_offsets, Index rows, const T* panel,
                         const T* lane_offsets, Index dim, T* tile, T* sums);
  // tile *= strip . panel
  void (*weigh)(const T* strip, Index rows, const T* panel, Index dim, T* tile);
  // maxima[lane] = the largest tile[row][lane]
  void (*lane_maxima)(const T* tile, Index rows, T* maxima);

  // sums[column][lane] += sum over rows of tile[row][lane] values[row][column]
  void (*sum_rows)(const T* tile, Index rows, const T* values, Index columns, T* sums);
  // sums[row][column] += sum over lanes of tile[row][lane] values[lane][column], for a whole
  // number of vectors of columns
  void (*sum_lanes)(const T* tile, Index rows, const T* values, Index columns, T* sums);
  // The same for one column. Each row's sum is left spread over one vector.
  void (*sum_lanes_once)(const T* tile, Index rows, const T* values, T* sums);
  // sums[column] += sum over rows and lanes of row_values[column][row] tile[row][lane]
  // lane_values[column][lane], for a multiple of kColumnGroup columns that lie `stride` apart. Each
  // sum is left spread over one vector.
  void (*sum_pairs)(const T* tile, Index rows, const T* row_values, const T* lane_values,
                    Index columns, Index stride, T* sums);
  // sums += factor * values
  void (*add_scaled)(const T* values, Index count, double factor, double* sums);
  // sums += factors[k] * rows[k] for each k, over `count` values from `first` on
  void (*add_rows)(const T* const* rows, const double* factors, Index n_rows, Index first,
                   Index count, double* sums);

  // The two scans of an SMO step, over a multiple of `width` rows. A bar is 0, or infinity for a
  // row that cannot move that way.
  // gradient -= step * (row_i - row_j), then the largest gradient - rise_bar.
  Choice<T> (*step_and_choose)(T* gradient, const T* row_i, const T* row_j, T step,
                               const T* rise_bar, Index count);
  // The partner of i that gains most (index -1 if none gains), and the least gradient + fall_bar.
  Choice<T> (*choose_partner)(const T* gradient, const T* fall_bar, const T* row_i,
                              const T* diagonal, Index i, T least_curvature, Index count);
};

struct Table {
  const char* name;
  Primitives<float> f32;
  Primitives<double> f64;
};

extern const Table kBaseline;
#if defined(__x86_64__)
extern const Table kAvx2, kAvx512, kAvx512OnAvx2;
#endif

// The instruction sets that this CPU runs, best first.
std::vector<std::string> supported();
const Table& active();
void activate(const std::string& name);

template <class T>
const Primitives<T>& primitives() {
  if constexpr (sizeof(T) == sizeof(float)) {
    return active().f32;
  } else {
    return active().f64;
  }
}

}  // namespace shiftmatch::simd
