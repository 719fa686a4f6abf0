// What the bindings share. Every array's type and shape is checked in this folder, so that no
// caller can make the core read out of bounds; values are the Python layer's concern.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <variant>

#include "base/matrix.hpp"
#include "qp/smo.hpp"

namespace shiftmatch {

namespace py = pybind11;
using namespace pybind11::literals;

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

template <class T>
Dense<T> dense_view(py::handle object) {
  require(py::isinstance<py::array_t<T>>(object), "The arrays must share one precision.");
  const auto array = py::reinterpret_borrow<py::array>(object);
  constexpr Index kItem = sizeof(T);
  require(array.ndim() == 2, "Expected a matrix.");
  require(array.size() == 0 || ((array.shape(1) == 1 || array.strides(1) == kItem) &&
                                (array.shape(0) == 1 || array.strides(0) % kItem == 0)),
          "Each row must be contiguous.");
  return {static_cast<const T*>(array.data()), array.shape(0), array.shape(1),
          array.strides(0) / kItem};
}

template <class T>
std::pair<const T*, Index> vector_view(py::handle object) {
  require(py::isinstance<Contiguous<T>>(object), "A vector has the wrong type.");
  const auto array = py::reinterpret_borrow<py::array>(object);
  return {static_cast<const T*>(array.data()), array.size()};
}

// From (data, int32 indices, int64 indptr, columns).
template <class T>
Sparse<T> sparse_view(const py::tuple& parts) {
  const auto [data, n_data] = vector_view<T>(parts[0]);
  const auto [columns, n_columns] = vector_view<std::int32_t>(parts[1]);
  const auto [starts, n_starts] = vector_view<std::int64_t>(parts[2]);
  const auto dim = parts[3].cast<Index>();
  require(dim >= 0 && n_starts > 0 && starts[0] == 0 && std::is_sorted(starts, starts + n_starts) &&
              starts[n_starts - 1] <= std::min(n_data, n_columns) &&
              std::all_of(columns, columns + starts[n_starts - 1],
                          [dim](Index column) { return 0 <= column && column < dim; }),
          "A sparse matrix's indices do not fit its shape.");
  return {{n_starts - 1}, data, columns, starts, dim};
}

using AnyPoints = std::variant<Dense<float>, Dense<double>, Sparse<float>, Sparse<double>>;

inline AnyPoints points_view(py::handle object) {
  if (!py::isinstance<py::tuple>(object)) {
    if (py::isinstance<py::array_t<float>>(object)) return dense_view<float>(object);
    return dense_view<double>(object);
  }
  const auto parts = py::reinterpret_borrow<py::tuple>(object);
  if (py::isinstance<py::array_t<float>>(parts[0])) return sparse_view<float>(parts);
  return sparse_view<double>(parts);
}

template <class Points>
Points matching_view(Points first, py::handle object) {
  const AnyPoints second = points_view(object);
  const Points* same = std::get_if<Points>(&second);
  require(same && same->dim == first.dim, "The points must share precision, format and columns.");
  return *same;
}

// The fields of a Python object. Views of them stay valid while the frozen object lives.
struct Fields {
  py::handle object;

  template <class T>
  T value(const char* name) const {
    return object.attr(name).cast<T>();
  }
  template <class T>
  Dense<T> matrix(const char* name) const {
    return dense_view<T>(object.attr(name));
  }
  template <class T>
  const T* vector(const char* name, Index size) const {
    const auto [data, found] = vector_view<T>(object.attr(name));
    require(found == size, "A plan's vector has the wrong length.");
    return data;
  }
  template <class T>
  std::vector<T> copy(const char* name) const {
    const auto array = value<py::array_t<T, py::array::c_style | py::array::forcecast>>(name);
    return {array.data(), array.data() + array.size()};
  }
  bool has(const char* name) const { return !object.attr(name).is_none(); }
  Fields part(const char* name) const { return {object.attr(name)}; }
};

template <class T>
Contiguous<T> array_of(const Matrix<T>& matrix) {
  return Contiguous<T>({matrix.rows, matrix.columns}, matrix.values.data());
}

template <class T>
Contiguous<T> array_of(const std::vector<T>& values) {
  return Contiguous<T>(length(values), values.data());
}

// (status, steps, violation, intercept) for each dual.
inline py::list outcome_list(const std::vector<Outcome>& outcomes) {
  const char* const kNames[] = {"converged", "step limit", "stalled"};
  py::list out;
  for (const Outcome& outcome : outcomes) {
    out.append(py::make_tuple(kNames[static_cast<int>(outcome.status)], outcome.steps,
                              outcome.violation, outcome.intercept));
  }
  return out;
}

// Runs `work` without the GIL, and lets Ctrl-C stop it. `on_poll` is called now and then, with it.
template <class Work>
auto run(int threads, Work work, const std::function<void()>& on_poll = [] {}) {
  Workers workers(threads, [&] {
    py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    on_poll();
  });
  py::gil_scoped_release released;
  return work(workers);
}

void define_distribution_passes(py::module_& module);
void define_predictions(py::module_& module);
void define_rounds(py::module_& module);
void define_trees(py::module_& module);
void define_weights(py::module_& module);

}  // namespace shiftmatch
