// A small matrix that owns its values, row by row.
#pragma once

#include "base/points.hpp"

namespace shiftmatch {

template <class T>
struct Matrix {
  Index rows = 0, columns = 0;
  std::vector<T> values;

  Matrix() = default;
  Matrix(Index n_rows, Index n_columns)
      : rows(n_rows), columns(n_columns), values(n_rows * n_columns) {}

  template <class U>
  explicit Matrix(Dense<U> from) : Matrix(from.size, from.dim) {
    for (Index i = 0; i < rows; ++i) {
      std::transform(from.row(i), from.row(i) + columns, (*this)[i],
                     [](U value) { return static_cast<T>(value); });
    }
  }

  T* operator[](Index row) { return values.data() + row * columns; }
  const T* operator[](Index row) const { return values.data() + row * columns; }
  Dense<T> view() const { return {values.data(), rows, columns, columns}; }

  Matrix transposed() const {
    Matrix out(columns, rows);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) out[j][i] = (*this)[i][j];
    }
    return out;
  }
};

// Four sums at once, as the compiler may not reorder one.
template <class T>
double dot(const T* a, const T* b, Index count) {
  double sums[4] = {};
  Index k = 0;
  for (; k + 4 <= count; k += 4) {
    for (Index lane = 0; lane < 4; ++lane) sums[lane] += double{a[k + lane]} * b[k + lane];
  }
  for (; k < count; ++k) sums[0] += double{a[k]} * b[k];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace shiftmatch
