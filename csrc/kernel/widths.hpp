// The two passes of a permutation test. Each tile's distances are computed once, and serve Gaussian
// kernels of several widths.
#pragma once

#include <numeric>

#include "base/workers.hpp"
#include "kernel/grid.hpp"

namespace shiftmatch {

using Gammas = std::vector<double>;

// The narrowest kernel decides how carefully the tiler must work.
inline Kernel narrowest(const Gammas& gammas) {
  return {Kernel::kExponent, *std::max_element(gammas.begin(), gammas.end())};
}

// A copy whose rows and columns run on, as zeros, to whole groups and strips.
template <class T>
struct PaddedVectors {
  Index count, stride;
  Buffer<T> values;

  explicit PaddedVectors(Dense<T> vectors)
      : count(round_up(vectors.size, simd::kColumnGroup)),
        // An odd number of cache lines, or all vectors would compete for the same cache sets.
        stride(round_up(vectors.dim, kStripRows) + 64 / sizeof(T)),
        values(count * stride, T(0)) {
    for (Index c = 0; c < vectors.size; ++c) {
      std::copy_n(vectors.row(c), vectors.dim, &values[c * stride]);
    }
  }
};

// Adds the part of quadratic_forms that pairs `lanes` points from `first` on with each other and
// with all later ones.
template <class Points, class T>
void add_block_forms(Points points, Index first, Index lanes, const PaddedVectors<T>& s,
                     const Gammas& gammas, double* out, Workers& workers) {
  const auto& simd = simd::primitives<T>();
  const Index width = simd.width, spread = width / 2, n_forms = length(gammas) * s.count;
  const Points block = points.slice(first, lanes);
  const Kernel kernel = narrowest(gammas);
  Tiler<Points> tiler(block, kernel);
  const Buffer<T> values(kStripRows * width), sums(n_forms * spread);
  for (Index start = first; start < points.size; start += kStripRows) {
    workers.check_interrupt();
    const Points strip = points.slice(start, kStripRows);
    const Index rows = round_up(strip.size, kGroupRows);
    tiler.load(strip);
    std::fill_n(sums.data(), n_forms * spread, T(0));
    for (Index lane = first; lane < first + block.size; lane += width) {
      T* exponents = tiler.tile((lane - first) / width);
      for (Index i = std::max(lane, start); i < std::min(lane + width, start + rows); ++i) {
        exponents[(i - start) * width + i - lane] = std::numeric_limits<T>::lowest();
      }
      for (Index w = 0; w < length(gammas); ++w) {
        simd.exp2_scaled(exponents, rows, static_cast<T>(gammas[w] / kernel.gamma), values.data());
        simd.sum_pairs(values.data(), rows, &s.values[start], &s.values[lane], s.count, s.stride,
                       &sums[w * s.count * spread]);
      }
    }
    const double orders = start < first + lanes ? 1 : 2;  // later pairs are met one way only
    for (Index form = 0; form < n_forms; ++form) {
      out[form] += orders * std::accumulate(&sums[form * spread], &sums[(form + 1) * spread], 0.0);
    }
  }
}

// out[w][c] = sum over i != j of vectors[c][i] k_w(x_i, x_j) vectors[c][j]
template <class Points, class T = typename Points::Scalar>
void quadratic_forms(Points points, Dense<T> vectors, const Gammas& gammas, double* out,
                     Workers& workers) {
  constexpr Index kEnoughBlocks = 24;
  const PaddedVectors<T> padded(vectors);
  const Index block = even_part(points.size, std::clamp(points.size / kEnoughBlocks, kStripRows,
                                                        Tiler<Points>::block_size(points.dim)));
  const Index blocks = ceil_div(points.size, block), n_forms = length(gammas) * padded.count;
  const Buffer<double> parts(blocks * n_forms, 0.0);
  workers.parallel_for(blocks, [&](Index b) {
    add_block_forms(points, b * block, block, padded, gammas, &parts[b * n_forms], workers);
  });
  for (Index w = 0; w < length(gammas); ++w) {
    for (Index c = 0; c < vectors.size; ++c) {
      double& total = out[w * vectors.size + c] = 0;
      for (Index b = 0; b < blocks; ++b) total += parts[b * n_forms + w * padded.count + c];
    }
  }
}

// out[w][g][i] += sum of k_w(x_i, y_j) over the rows j of group g, which runs from starts[g] up to
// starts[g + 1].
template <class Points, class T = typename Points::Scalar>
void group_sums(Points x, Points y, const Indices& starts, const Gammas& gammas, double* out,
                Workers& workers) {
  constexpr Index kRowsOfTask = 32 * kStripRows;  // each task packs its block anew
  const Index groups = length(starts) - 1;
  Indices runs{0};
  for (Index g = 1; g <= groups; ++g) {
    if (g == groups || starts[g] - starts[runs.back()] >= kRowsOfTask) runs.push_back(g);
  }
  const auto& simd = simd::primitives<T>();
  const Index width = simd.width, lanes = even_part(x.size, Tiler<Points>::block_size(x.dim));
  const Index blocks = ceil_div(x.size, lanes);
  const Kernel kernel = narrowest(gammas);
  workers.parallel_for(blocks * (length(runs) - 1), [&](Index task) {
    const Index first = task % blocks * lanes, run = task / blocks;
    const Points block = x.slice(first, lanes);
    Tiler<Points> tiler(block, kernel);
    const Buffer<T> values(kStripRows * width), counted(kStripRows), sums(width);
    for (Index g = runs[run]; g < runs[run + 1]; ++g) {
      for (Index start = starts[g]; start < starts[g + 1]; start += kStripRows) {
        workers.check_interrupt();
        const Points strip = y.slice(start, std::min(kStripRows, starts[g + 1] - start));
        const Index rows = round_up(strip.size, kGroupRows);
        tiler.load(strip);
        for (Index j = 0; j < rows; ++j) counted[j] = j < strip.size;
        for (Index lane = 0; lane < block.size; lane += width) {
          const T* exponents = tiler.tile(lane / width);
          for (Index w = 0; w < length(gammas); ++w) {
            const auto factor = static_cast<T>(gammas[w] / kernel.gamma);
            simd.exp2_scaled(exponents, rows, factor, values.data());
            std::fill_n(sums.data(), width, T(0));
            simd.sum_rows(values.data(), rows, counted.data(), 1, sums.data());
            simd.add_scaled(sums.data(), std::min(width, block.size - lane), 1.0,
                            out + (w * groups + g) * x.size + first + lane);
          }
        }
      }
    }
  });
}

}  // namespace shiftmatch
