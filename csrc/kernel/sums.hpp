// Kernel sums K V without K.
#pragma once

#include "kernel/block_sum.hpp"

namespace shiftmatch {

// out += K(x, y) y.values. `out` is row-major.
template <class Points>
void kernel_sum(Side<Points> x, Side<Points> y, Kernel kernel, double* out, Workers& workers) {
  if (x.points.size == 0 || y.points.size == 0) return;
  const Grid grid(x.points, y.points);
  const Index columns = y.values.dim, size = x.points.size * columns;
  // Later chunks get sums of their own, added in order afterwards.
  const Buffer<double> partial((grid.chunks - 1) * size, 0.0);
  workers.parallel_for(grid.tasks(), [&](Index task) {
    const Index chunk = task / grid.blocks, lane = grid.first_lane(task);
    double* sums = chunk == 0 ? out : &partial[(chunk - 1) * size];
    block_sum(x.slice(lane, grid.block), y.slice(grid.first_row(task), grid.chunk), kernel,
              sums + lane * columns, nullptr, workers);
  });
  for (Index chunk = 1; chunk < grid.chunks; ++chunk) {
    for (Index i = 0; i < size; ++i) out[i] += partial[(chunk - 1) * size + i];
  }
}

// The same for points against themselves, where x.factors y.factors^T is symmetric. Each pair of
// blocks is tiled once and serves both. Round r takes the pairs whose numbers add up to r, modulo
// their count, so that no two tasks of a round write to the same rows.
template <class Points>
void symmetric_kernel_sum(Side<Points> x, Side<Points> y, Kernel kernel, double* out,
                          Workers& workers) {
  constexpr Index kEnoughBlocks = 24, kSmallestBlock = 192;
  const Index size = x.points.size, columns = y.values.dim;
  if (size < 4 * kSmallestBlock) return kernel_sum(x, y, kernel, out, workers);
  const Index block = even_part(size, std::clamp(size / kEnoughBlocks, kSmallestBlock,
                                                 Tiler<Points>::block_size(x.points.dim)));
  const Index blocks = ceil_div(size, block);
  for (Index round = 0; round < blocks; ++round) {
    Indices firsts;
    for (Index i = 0; i < blocks; ++i) {
      if (i <= (round + blocks - i) % blocks) firsts.push_back(i);
    }
    workers.parallel_for(length(firsts), [&](Index task) {
      const Index i = firsts[task] * block, j = (round + blocks - firsts[task]) % blocks * block;
      block_sum(x.slice(i, block), y.slice(j, block), kernel, out + i * columns,
                i == j ? nullptr : out + j * columns, workers);
    });
  }
}

}  // namespace shiftmatch
