// How a pass over all pairs is cut into tasks. Only the sizes decide, never the thread count.
#pragma once

#include "kernel/dense_tiler.hpp"
#include "kernel/sparse_tiler.hpp"

namespace shiftmatch {

// Equal parts of at most `largest` rows, each a whole number of strips and of panels.
inline Index even_part(Index rows, Index largest) {
  return round_up(ceil_div(rows, ceil_div(rows, largest)), kStripRows);
}

// Blocks of lanes by chunks of streamed rows. With few blocks, the chunks provide the tasks.
struct Grid {
  Index block, blocks, chunk, chunks;

  template <class Points>
  Grid(Points lanes, Points streamed) {
    constexpr Index kEnoughTasks = 32;
    constexpr Index kShortestChunk = 16 * kStripRows;  // each task packs its block anew
    const Index small_block = std::max<Index>(192, lanes.size / 8);
    block = even_part(lanes.size, std::min(Tiler<Points>::block_size(lanes.dim), small_block));
    blocks = ceil_div(lanes.size, block);
    const Index wanted = ceil_div(streamed.size, ceil_div(kEnoughTasks, blocks));
    chunk = even_part(streamed.size, std::max(wanted, kShortestChunk));
    chunks = ceil_div(streamed.size, chunk);
  }

  Index tasks() const { return blocks * chunks; }
  Index first_lane(Index task) const { return task % blocks * block; }
  Index first_row(Index task) const { return task / blocks * chunk; }
};

}  // namespace shiftmatch
