// Blocks of the kernel matrix itself, for the few callers that use each value many times.
#pragma once

#include <cstring>

#include "base/workers.hpp"
#include "kernel/grid.hpp"

namespace shiftmatch {

// out[i * stride + j] = k(x_i, y_j)
template <class Points, class T = typename Points::Scalar>
void kernel_matrix(Points x, Points y, Kernel kernel, T* out, Index stride, Workers& workers) {
  if (x.size == 0 || y.size == 0) return;
  // Lanes are copied out fastest along a row, but packing many points for a few rows costs more.
  const bool transposed = x.size < std::min(y.size, kStripRows + x.dim / 4);
  const Points lanes = transposed ? x : y, streamed = transposed ? y : x;
  const Index width = simd::primitives<T>().width;
  const Grid grid(lanes, streamed);
  workers.parallel_for(grid.tasks(), [&](Index task) {
    const Index first_lane = grid.first_lane(task), first_row = grid.first_row(task);
    const Points block = lanes.slice(first_lane, grid.block);
    const Points chunk = streamed.slice(first_row, grid.chunk);
    Tiler<Points> tiler(block, kernel);
    for (Index start = 0; start < chunk.size; start += kStripRows) {
      workers.check_interrupt();
      const Points strip = chunk.slice(start, kStripRows);
      tiler.load(strip);
      for (Index lane = 0; lane < block.size; lane += width) {
        const T* tile = tiler.tile(lane / width);
        const Index used = std::min(width, block.size - lane);
        const Index i = first_lane + lane, j = first_row + start;
        if (transposed) {
          for (Index l = 0; l < used; ++l) {
            for (Index r = 0; r < strip.size; ++r)
              out[(i + l) * stride + j + r] = tile[r * width + l];
          }
        } else if (used == width) {
          // In pieces of a fixed size, which every width is a multiple of, no copy is a call.
          for (Index r = 0; r < strip.size; ++r) {
            T* to = out + (j + r) * stride + i;
            for (Index l = 0; l < width; l += 32 / sizeof(T))
              std::memcpy(to + l, tile + r * width + l, 32);
          }
        } else {
          for (Index r = 0; r < strip.size; ++r) {
            for (Index l = 0; l < used; ++l) out[(j + r) * stride + i + l] = tile[r * width + l];
          }
        }
      }
    }
  });
}

// The same for points against themselves. Copying half of the values pays where they are dear.
template <class Points, class T = typename Points::Scalar>
void symmetric_kernel_matrix(Points x, Kernel kernel, T* out, Workers& workers) {
  constexpr Index kBlock = 2 * kStripRows;
  const Index n = x.size;
  workers.parallel_for(ceil_div(n, kBlock), [&](Index task) {
    const Index first = task * kBlock, end = std::min(first + kBlock, n);
    kernel_matrix(x.slice(first, n), x.slice(first, kBlock), kernel, out + first * (n + 1), n,
                  workers);
    for (Index start = end; start < n; start += kStripRows) {
      for (Index j = first; j < end; ++j) {
        for (Index i = start; i < std::min(start + kStripRows, n); ++i)
          out[j * n + i] = out[i * n + j];
      }
    }
  });
}

}  // namespace shiftmatch
