// Making tiles and summing them: small matrix products held in registers. Part of simd/body.hpp.

// kRows x kVectors accumulators.
template <class T, int kRows = kGroupRows, int kVectors = 2>
struct Block {
  Vector<T> at[kRows][kVectors] = {};

  // at[r] += sum over k < depth of left[r * left_row + k * left_step] * right[k * right_step ...]
  SHIFTMATCH_INLINE void add_product(const T* left, Index left_row, Index left_step, const T* right,
                                     Index right_step, Index depth) {
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k, left += left_step, right += right_step) {
      SHIFTMATCH_UNROLL
      for (int r = 0; r < kRows; ++r) {
        SHIFTMATCH_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          at[r][v] += left[r * left_row] * load(right + v * kLanes<T>);
        }
      }
    }
  }

  SHIFTMATCH_INLINE void read(const T* from, Index stride) {
    SHIFTMATCH_UNROLL
    for (int r = 0; r < kRows; ++r) {
      SHIFTMATCH_UNROLL
      for (int v = 0; v < kVectors; ++v) at[r][v] = load(from + r * stride + v * kLanes<T>);
    }
  }

  SHIFTMATCH_INLINE void write(T* to, Index stride) const {
    SHIFTMATCH_UNROLL
    for (int r = 0; r < kRows; ++r) {
      SHIFTMATCH_UNROLL
      for (int v = 0; v < kVectors; ++v) store<T>(to + r * stride + v * kLanes<T>, at[r][v]);
    }
  }
};

// Without __restrict the compiler makes two versions of the last loop, which round differently, and
// the arrays' addresses choose between them.
template <class T>
T centre(const T* point, const T* origin, Index dim, T* __restrict out) {
  Vector<T> squares = {};
  Index k = 0;
  for (; k + kLanes<T> <= dim; k += kLanes<T>) {
    const Vector<T> difference = load(point + k) - load(origin + k);
    store<T>(out + k, difference);
    squares += difference * difference;
  }
  T total = sum_of_lanes<T>(&squares);
  for (; k < dim; ++k) {
    out[k] = point[k] - origin[k];
    total += out[k] * out[k];
  }
  return total;
}

template <class T, int kRows>
SHIFTMATCH_INLINE Block<T, kRows> dots_block(const T* strip, const T* row_offsets, const T* panel,
                                             const T* lane_offsets, Index dim) {
  Block<T, kRows> block;
  SHIFTMATCH_UNROLL
  for (int r = 0; r < kRows; ++r) {
    block.at[r][0] = load(lane_offsets) + row_offsets[r];
    block.at[r][1] = load(lane_offsets + kLanes<T>) + row_offsets[r];
  }
  block.add_product(strip, dim, 1, panel, kWidth<T>, dim);
  return block;
}

template <class T>
void dots(const T* strip, const T* row_offsets, Index rows, const T* panel, const T* lane_offsets,
          Index dim, T* tile) {
  Index row = 0;
  if constexpr (kManyRegisters) {
    for (; row + 2 * kGroupRows <= rows; row += 2 * kGroupRows) {
      dots_block<T, 2 * kGroupRows>(strip + row * dim, row_offsets + row, panel, lane_offsets, dim)
          .write(tile + row * kWidth<T>, kWidth<T>);
    }
  }
  for (; row < rows; row += kGroupRows) {
    dots_block<T, kGroupRows>(strip + row * dim, row_offsets + row, panel, lane_offsets, dim)
        .write(tile + row * kWidth<T>, kWidth<T>);
  }
}

template <class T>
void row_dots(const T* row, T row_offset, const T* panels, const T* lane_offsets, Index dim,
              T* tile) {
  Block<T> block;
  block.read(lane_offsets, kWidth<T>);
  SHIFTMATCH_UNROLL
  for (int i = 0; i < 2 * kGroupRows; ++i) block.at[i / 2][i % 2] += row_offset;
  for (Index k = 0; k < dim; ++k) {
    SHIFTMATCH_UNROLL
    for (int i = 0; i < 2 * kGroupRows; ++i) {
      block.at[i / 2][i % 2] +=
          row[k] * load(panels + (i / 2 * dim + k) * kWidth<T> + i % 2 * kLanes<T>);
    }
  }
  block.write(tile, kWidth<T>);
}

template <class T>
void distances(const T* strip, Index rows, const T* panel, Index dim, T rate, T* tile) {
  constexpr int kRows = kGroupRows / 2;  // the differences need registers too
  for (Index row = 0; row < rows; row += kRows) {
    Block<T, kRows> block;
    for (Index k = 0; k < dim; ++k) {
      SHIFTMATCH_UNROLL
      for (int i = 0; i < 2 * kRows; ++i) {
        const Vector<T> difference =
            load(panel + k * kWidth<T> + i % 2 * kLanes<T>) - strip[(row + i / 2) * dim + k];
        block.at[i / 2][i % 2] += difference * difference;
      }
    }
    SHIFTMATCH_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) block.at[i / 2][i % 2] *= -rate;
    block.write(tile + row * kWidth<T>, kWidth<T>);
  }
}

template <class T>
void weigh(const T* strip, Index rows, const T* panel, Index dim, T* tile) {
  for (Index row = 0; row < rows; row += kGroupRows, tile += kGroupRows * kWidth<T>) {
    Block<T> block;
    block.add_product(strip + row * dim, dim, 1, panel, kWidth<T>, dim);
    SHIFTMATCH_UNROLL
    for (int i = 0; i < 2 * kGroupRows; ++i) block.at[i / 2][i % 2] *= load(tile + i * kLanes<T>);
    block.write(tile, kWidth<T>);
  }
}

template <class T>
void lane_maxima(const T* tile, Index rows, T* maxima) {
  Vector<T> left = broadcast(-kInfinity<T>), right = left;
  for (Index row = 0; row < rows; ++row, tile += kWidth<T>) {
    left = larger(load(tile), left);
    right = larger(load(tile + kLanes<T>), right);
  }
  store<T>(maxima, left);
  store<T>(maxima + kLanes<T>, right);
}

template <class T, int kColumns>
SHIFTMATCH_INLINE void sum_rows_block(const T* tile, Index rows, const T* values, Index columns,
                                      T* sums) {
  Block<T, kColumns> block;
  block.add_product(values, 1, columns, tile, kWidth<T>, rows);
  SHIFTMATCH_UNROLL
  for (int i = 0; i < 2 * kColumns; ++i) {
    add_to<T>(sums + i * kLanes<T>, block.at[i / 2][i % 2]);
  }
}

// A lone column has too few accumulators to keep the CPU busy, so rows take turns among six.
template <class T>
SHIFTMATCH_INLINE void sum_rows_once(const T* tile, Index rows, const T* values, Index columns,
                                     T* sums) {
  Block<T> block;
  for (Index row = 0; row < rows; row += kGroupRows, tile += kGroupRows * kWidth<T>) {
    SHIFTMATCH_UNROLL
    for (int i = 0; i < 2 * kGroupRows; ++i) {
      block.at[i / 2][i % 2] += values[(row + i / 2) * columns] * load(tile + i * kLanes<T>);
    }
  }
  SHIFTMATCH_UNROLL
  for (int v = 0; v < 2; ++v) {
    const auto& at = block.at;
    add_to<T>(sums + v * kLanes<T>,
              (at[0][v] + at[1][v]) + (at[2][v] + at[3][v]) + (at[4][v] + at[5][v]));
  }
}

template <class T>
void sum_rows(const T* tile, Index rows, const T* values, Index columns, T* sums) {
  Index c = 0;
  if constexpr (kManyRegisters) {
    for (; c + 11 <= columns; c += 11) {
      sum_rows_block<T, 11>(tile, rows, values + c, columns, sums + c * kWidth<T>);
    }
  }
  for (; c + 6 <= columns && columns - c != 8; c += 6) {
    sum_rows_block<T, 6>(tile, rows, values + c, columns, sums + c * kWidth<T>);
  }
  for (; c + 4 <= columns; c += 4) {
    sum_rows_block<T, 4>(tile, rows, values + c, columns, sums + c * kWidth<T>);
  }
  for (; c < columns; ++c) sum_rows_once(tile, rows, values + c, columns, sums + c * kWidth<T>);
}

template <class T, int kVectors>
SHIFTMATCH_INLINE void sum_lanes_block(const T* tile, const T* values, Index columns, T* sums) {
  Block<T, kGroupRows, kVectors> block;
  block.read(sums, columns);
  block.add_product(tile, kWidth<T>, 1, values, columns, kWidth<T>);
  block.write(sums, columns);
}

template <class T>
void sum_lanes(const T* tile, Index rows, const T* values, Index columns, T* sums) {
  for (Index row = 0; row < rows; row += kGroupRows) {
    const T* group = tile + row * kWidth<T>;
    Index c = 0;
    for (; c + kWidth<T> <= columns; c += kWidth<T>) {
      sum_lanes_block<T, 2>(group, values + c, columns, sums + row * columns + c);
    }
    if (c < columns) sum_lanes_block<T, 1>(group, values + c, columns, sums + row * columns + c);
  }
}

template <class T>
void sum_lanes_once(const T* tile, Index rows, const T* values, T* sums) {
  const Vector<T> left = load(values), right = load(values + kLanes<T>);
  for (Index row = 0; row < rows; ++row, tile += kWidth<T>, sums += kLanes<T>) {
    store<T>(sums, load(sums) + load(tile) * left + load(tile + kLanes<T>) * right);
  }
}

template <class T>
void sum_pairs(const T* tile, Index rows, const T* row_values, const T* lane_values, Index columns,
               Index stride, T* sums) {
  constexpr int kColumns = kManyRegisters ? kColumnGroup : kGroupRows;
  for (Index first = 0; first < columns; first += kColumns) {
    Block<T, kColumns> block;
    block.add_product(row_values + first * stride, stride, 1, tile, kWidth<T>, rows);
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kColumns; ++c) {
      const T* lanes = lane_values + (first + c) * stride;
      add_to<T>(sums + (first + c) * kLanes<T>,
                block.at[c][0] * load(lanes) + block.at[c][1] * load(lanes + kLanes<T>));
    }
  }
}

template <class T>
void add_scaled(const T* values, Index count, double factor, double* sums) {
  for (Index i = 0; i < count; ++i) sums[i] += factor * values[i];
}

// Several rows share each load and store of the sums.
template <class T>
void add_rows(const T* const* rows, const double* factors, Index n_rows, Index first, Index count,
              double* __restrict sums) {
  Index k = 0;
  for (; k + 4 <= n_rows; k += 4) {
    const T *a = rows[k] + first, *b = rows[k + 1] + first;
    const T *c = rows[k + 2] + first, *d = rows[k + 3] + first;
    const double* f = factors + k;
    for (Index i = 0; i < count; ++i) {
      sums[i] = sums[i] + f[0] * a[i] + f[1] * b[i] + f[2] * c[i] + f[3] * d[i];
    }
  }
  for (; k < n_rows; ++k) add_scaled(rows[k] + first, count, factors[k], sums);
}
