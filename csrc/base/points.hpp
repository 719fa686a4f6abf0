// Views of the caller's rows. They own nothing, and are cheap to slice and to index.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace shiftmatch {

using Index = std::ptrdiff_t;
using Indices = std::vector<Index>;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

template <class Container>
Index length(const Container& items) {
  return static_cast<Index>(items.size());
}

// Which stored rows a view shows: a run, or a run of an index list.
template <class View>
struct Selection {
  Index size = 0;
  Index first = 0;
  const Index* list = nullptr;

  Index stored(Index i) const { return list ? list[first + i] : first + i; }

  // Up to `count` rows from `start` on.
  View slice(Index start, Index count) const {
    View view = static_cast<const View&>(*this);
    view.first += start;
    view.size = std::min(count, size - start);
    return view;
  }

  // The given stored rows. The list must outlive the view.
  View take(const Indices& rows) const {
    View view = static_cast<const View&>(*this);
    view.size = length(rows);
    view.first = 0;
    view.list = rows.data();
    return view;
  }
};

template <class T>
struct Dense : Selection<Dense<T>> {
  using Scalar = T;
  const T* data = nullptr;
  Index dim = 0;
  Index stride = 0;

  Dense() = default;
  Dense(const T* values, Index rows, Index columns, Index row_stride)
      : data(values), dim(columns), stride(row_stride) {
    this->size = rows;
  }
  const T* row(Index i) const { return data + this->stored(i) * stride; }
};

// Compressed sparse rows without repeated columns.
template <class T>
struct Sparse : Selection<Sparse<T>> {
  using Scalar = T;
  const T* data = nullptr;
  const std::int32_t* columns = nullptr;
  const std::int64_t* starts = nullptr;
  Index dim = 0;

  Index begin(Index i) const { return starts[this->stored(i)]; }
  Index end(Index i) const { return starts[this->stored(i) + 1]; }
};

}  // namespace shiftmatch
