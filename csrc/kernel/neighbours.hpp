// Each point's nearest other points: exactly, or within the leaves of a few random trees.
#pragma once

#include <limits>
#include <numeric>
#include <random>
#include <tuple>

#include "base/workers.hpp"
#include "kernel/grid.hpp"

namespace shiftmatch {

// The best candidates so far for each stored row, nearest first; -1 marks an empty place.
template <class T>
class NeighbourLists {
 public:
  NeighbourLists(Index points, Index count, std::int64_t* out)
      : count_(count), ids_(out), nearness_(points * count, -std::numeric_limits<T>::infinity()) {
    std::fill_n(ids_, points * count, -1);
  }

  // Offers all of `candidates` to each point of `block`.
  void search(Dense<T> block, Dense<T> candidates, Workers& workers) {
    const auto& simd = simd::primitives<T>();
    Tiler<Dense<T>> tiler(block, {Kernel::kNegatedDistance});
    const Buffer<T> maxima(simd.width);
    for (Index start = 0; start < candidates.size; start += kStripRows) {
      workers.check_interrupt();
      const Dense<T> strip = candidates.slice(start, kStripRows);
      tiler.load(strip);
      for (Index first = 0; first < block.size; first += simd.width) {
        const T* tile = tiler.tile(first / simd.width);
        simd.lane_maxima(tile, strip.size, maxima.data());
        for (Index lane = 0; lane < std::min(simd.width, block.size - first); ++lane) {
          const Index point = block.stored(first + lane);
          const T& farthest = nearness_[(point + 1) * count_ - 1];
          if (maxima[lane] <= farthest) continue;
          for (Index j = 0; j < strip.size; ++j) {
            const T nearness = tile[j * simd.width + lane];
            if (nearness > farthest) insert(point, strip.stored(j), nearness);
          }
        }
      }
    }
  }

 private:
  void insert(Index point, Index candidate, T nearness) {
    std::int64_t* ids = ids_ + point * count_;
    T* known = &nearness_[point * count_];
    if (candidate == point || std::find(ids, ids + count_, candidate) != ids + count_) return;
    Index place = count_ - 1;
    for (; place > 0 && known[place - 1] < nearness; --place) {
      known[place] = known[place - 1];
      ids[place] = ids[place - 1];
    }
    known[place] = nearness;
    ids[place] = candidate;
  }

  Index count_;
  std::int64_t* ids_;
  std::vector<T> nearness_;
};

// Halves `rows` at the median of the direction between two of them.
template <class T>
std::pair<Indices, Indices> halve(Dense<T> points, const Indices& rows, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const T* a = points.row(rows[random() % rows.size()]);
  const T* b = points.row(rows[random() % rows.size()]);
  std::vector<std::pair<T, Index>> along;
  for (const Index row : rows) {
    const T* point = points.row(row);
    T position = 0;
    for (Index k = 0; k < points.dim; ++k) position += point[k] * (a[k] - b[k]);
    along.emplace_back(position == position ? position : 0, row);  // NaN would break the ordering
  }
  const Index half = length(rows) / 2;
  std::nth_element(along.begin(), along.begin() + half, along.end());
  std::pair<Indices, Indices> halves;
  for (Index i = 0; i < length(rows); ++i) {
    (i < half ? halves.first : halves.second).push_back(along[i].second);
  }
  return halves;
}

// With no trees the search is exact. `out` has `count` places for each point.
template <class T>
void nearest_neighbours(Dense<T> points, Index count, Index trees, std::uint64_t seed,
                        std::int64_t* out, Workers& workers) {
  constexpr Index kLeafSize = 2048;
  NeighbourLists<T> lists(points.size, count, out);
  if (trees == 0) {
    const Grid grid(points, points);
    workers.parallel_for(grid.blocks, [&](Index task) {
      lists.search(points.slice(task * grid.block, grid.block), points, workers);
    });
  }
  std::mt19937_64 random(seed);
  for (Index tree = 0; tree < trees; ++tree) {
    std::vector<Indices> leaves(1, Indices(points.size));
    std::iota(leaves[0].begin(), leaves[0].end(), 0);
    while (length(leaves.back()) > kLeafSize) {
      std::vector<Indices> children(2 * leaves.size());
      const std::uint64_t level_seed = random();
      workers.parallel_for(length(leaves), [&](Index i) {
        std::tie(children[2 * i], children[2 * i + 1]) = halve(points, leaves[i], level_seed + i);
      });
      leaves = std::move(children);
    }
    workers.parallel_for(length(leaves), [&](Index i) {
      lists.search(points.take(leaves[i]), points.take(leaves[i]), workers);
    });
  }
}

}  // namespace shiftmatch
