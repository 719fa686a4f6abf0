// From a tile of exponents to kernel values, and their sums. Part of simd/body.hpp.

template <class T>
void exp2_tile(T* tile, Index rows) {
  for (T* const end = tile + rows * kWidth<T>; tile < end; tile += kChains * kLanes<T>) {
    Vector<T> t[kChains];
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) t[c] = load(tile + c * kLanes<T>);
    exp2_in_place<T>(t);
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) store<T>(tile + c * kLanes<T>, t[c]);
  }
}

template <class T>
void exp2_scaled(const T* tile, Index rows, T factor, T* out) {
  for (Index at = 0; at < rows * kWidth<T>; at += kChains * kLanes<T>) {
    Vector<T> t[kChains];
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) t[c] = factor * load(tile + at + c * kLanes<T>);
    exp2_in_place<T>(t);
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) store<T>(out + at + c * kLanes<T>, t[c]);
  }
}

template <class T>
void exp2_sum(const T* tile, Index rows, const T* values, T* sums) {
  Vector<T> totals[2] = {};
  for (Index row = 0; row < rows; row += kChains / 2, tile += kChains * kLanes<T>) {
    Vector<T> t[kChains];
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) t[c] = load(tile + c * kLanes<T>);
    exp2_in_place<T>(t);
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) totals[c % 2] += values[row + c / 2] * t[c];
  }
  add_to<T>(sums, totals[0]);
  add_to<T>(sums + kLanes<T>, totals[1]);
}

template <class T>
void exp2_from_peaks(T* tile, Index rows, T factor, const T* offsets, T* peaks, T* sums) {
  Vector<T> highest[kChains];
  SHIFTMATCH_UNROLL
  for (int c = 0; c < kChains; ++c) highest[c] = load(peaks + c % 2 * kLanes<T>);
  for (Index row = 0; row < rows; row += kChains / 2) {
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) {
      T* const at = tile + row * kWidth<T> + c * kLanes<T>;
      const Vector<T> t = factor * load(at) + offsets[row + c / 2];
      store<T>(at, t);
      highest[c] = larger(t, highest[c]);
    }
  }
  SHIFTMATCH_UNROLL
  for (int c = 2; c < kChains; ++c) highest[c % 2] = larger(highest[c], highest[c % 2]);

  Vector<T> totals[2] = {};
  for (T* const end = tile + rows * kWidth<T>; tile < end; tile += kChains * kLanes<T>) {
    Vector<T> t[kChains];
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) t[c] = load(tile + c * kLanes<T>) - highest[c % 2];
    exp2_in_place<T>(t);
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) {
      store<T>(tile + c * kLanes<T>, t[c]);
      totals[c % 2] += t[c];
    }
  }
  SHIFTMATCH_UNROLL
  for (int v = 0; v < 2; ++v) {
    store<T>(peaks + v * kLanes<T>, highest[v]);
    store<T>(sums + v * kLanes<T>, totals[v]);
  }
}
