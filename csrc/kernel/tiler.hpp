// Kernel values, one tile at a time.
//
// A Tiler packs a block of points into panels once. Strips of other points then stream past it, and
// each (strip, panel) pair gives a tile that stays in the first-level cache while it is used. No
// pass copies its input or stores the kernel matrix, and each task makes a Tiler of its own.
#pragma once

#include "base/buffer.hpp"
#include "simd/table.hpp"

namespace shiftmatch {

using simd::kGroupRows;
using simd::kStripRows;

struct Kernel {
  // An exponent is the Gaussian's logarithm, for passes that take the power themselves.
  enum Kind { kGaussian, kExponent, kLinear, kNegatedDistance };
  Kind kind;
  double gamma = 0;

  bool has_width() const { return kind == kGaussian || kind == kExponent; }
  // The factor on -|x - y|^2. The Gaussian is taken to base 2.
  double rate() const { return has_width() ? gamma * 1.4426950408889634 : 1.0; }
};

// Tiler(block, kernel) offers
//   load(strip)   makes `strip` current
//   tile(panel)   the current strip against that panel, with padding that is finite but meaningless
//   add_powers(panel, values, sums)   `exp2_sum` of that tile, which it need not store
template <class Points>
class Tiler;

// Lays value_at(point, column) out as panels, padded with zeros.
template <class T, class Value>
Buffer<T> pack_panels(Index points, Index columns, Index width, Value value_at) {
  Buffer<T> panels(round_up(points, width) * columns, T(0));
  for (Index i = 0; i < points; ++i) {
    T* lane = &panels[i / width * width * columns + i % width];
    for (Index c = 0; c < columns; ++c) lane[c * width] = value_at(i, c);
  }
  return panels;
}

}  // namespace shiftmatch
