// Products, powers and sums in one, while the values are in registers. Part of simd/body.hpp.

template <class T>
SHIFTMATCH_INLINE void take_powers(const Block<T>& block, int first_row, Vector<T> (&t)[kChains]) {
  SHIFTMATCH_UNROLL
  for (int c = 0; c < kChains; ++c) t[c] = block.at[first_row + c / 2][c % 2];
  exp2_in_place<T>(t);
}

template <class T>
void dots_exp2_sum(const T* strip, const T* row_offsets, Index rows, const T* panel,
                   const T* lane_offsets, Index dim, const T* values, T* sums) {
  Vector<T> totals[2] = {};
  for (Index row = 0; row < rows; row += kGroupRows) {
    const auto block =
        dots_block<T, kGroupRows>(strip + row * dim, row_offsets + row, panel, lane_offsets, dim);
    SHIFTMATCH_UNROLL
    for (int first = 0; first < kGroupRows; first += kChains / 2) {
      Vector<T> t[kChains];
      take_powers(block, first, t);
      SHIFTMATCH_UNROLL
      for (int c = 0; c < kChains; ++c) totals[c % 2] += values[row + first + c / 2] * t[c];
    }
  }
  add_to<T>(sums, totals[0]);
  add_to<T>(sums + kLanes<T>, totals[1]);
}

template <class T>
void dots_exp2_keep(const T* strip, const T* row_offsets, Index rows, const T* panel,
                    const T* lane_offsets, Index dim, T* tile, T* sums) {
  for (Index row = 0; row < rows; row += kGroupRows) {
    const auto block =
        dots_block<T, kGroupRows>(strip + row * dim, row_offsets + row, panel, lane_offsets, dim);
    SHIFTMATCH_UNROLL
    for (int first = 0; first < kGroupRows; first += kChains / 2) {
      Vector<T> t[kChains];
      take_powers(block, first, t);
      SHIFTMATCH_UNROLL
      for (int c = 0; c < kChains; ++c)
        store<T>(tile + (row + first) * kWidth<T> + c * kLanes<T>, t[c]);
      SHIFTMATCH_UNROLL
      for (int c = 0; c < kChains; c += 2)
        add_to<T>(sums + (row + first + c / 2) * kLanes<T>, t[c] + t[c + 1]);
    }
  }
}
