// The Python bindings. Every array's type and shape is checked here, so that no caller can make the
// core read out of bounds; values are the Python layer's concern.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <variant>

#include "kernel/neighbours.hpp"
#include "qp/smo.hpp"

namespace py = pybind11;
using namespace pybind11::literals;

namespace shiftmatch {
namespace {

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;
using AnyPoints = std::variant<Dense<float>, Dense<double>, Sparse<float>, Sparse<double>>;

void require(bool condition, const char* message) {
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
  require(py::isinstance<Contiguous<T>>(object), "A sparse matrix's array has the wrong type.");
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

AnyPoints points_view(py::handle object) {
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

Kernel kernel_for(std::optional<double> gamma) {
  return gamma ? Kernel{Kernel::kGaussian, *gamma} : Kernel{Kernel::kLinear};
}

// Runs `work` without the GIL, and lets Ctrl-C stop it.
template <class Work>
auto run(int threads, Work work) {
  Workers workers(threads, [] {
    py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  py::gil_scoped_release released;
  return work(workers);
}

py::array bind_kernel_sum(py::handle x_object, py::handle y_object, py::handle values,
                          std::optional<double> gamma, py::handle x_factors, py::handle y_factors,
                          int threads) {
  const auto sum = [&](auto points) -> py::array {
    using Points = decltype(points);
    using T = typename Points::Scalar;
    const bool symmetric = y_object.is_none();
    Side<Points> x{points};
    Side<Points> y{symmetric ? points : matching_view(points, y_object), dense_view<T>(values)};
    require(y.values.size == y.points.size, "There must be one row of values for each point.");
    if (symmetric) x.values = y.values;
    if (!x_factors.is_none()) {
      x.factors = dense_view<T>(x_factors);
      y.factors = dense_view<T>(y_factors);
      require(x.factors.size == x.points.size && y.factors.size == y.points.size &&
                  x.factors.dim == y.factors.dim,
              "There must be one row of factors for each point, all of one length.");
    }
    Contiguous<double> out({points.size, y.values.dim});
    double* sums = out.mutable_data();
    std::fill_n(sums, out.size(), 0.0);
    run(threads, [&](Workers& workers) {
      (symmetric ? symmetric_kernel_sum<Points> : kernel_sum<Points>)(x, y, kernel_for(gamma), sums,
                                                                      workers);
    });
    return out;
  };
  return std::visit(sum, points_view(x_object));
}

py::array bind_kernel_matrix(py::handle x_object, py::handle y_object, std::optional<double> gamma,
                             int threads) {
  const auto fill = [&](auto x) -> py::array {
    const auto y = matching_view(x, y_object);
    Contiguous<typename decltype(x)::Scalar> out({x.size, y.size});
    auto* values = out.mutable_data();
    run(threads,
        [&](Workers& workers) { kernel_matrix(x, y, kernel_for(gamma), values, y.size, workers); });
    return out;
  };
  return std::visit(fill, points_view(x_object));
}

template <class T>
py::array bind_neighbours(const Contiguous<T>& array, Index count, Index trees, std::uint64_t seed,
                          int threads) {
  const Dense<T> points = dense_view<T>(array);
  require(0 < count && count < points.size, "There must be more points than neighbours.");
  Contiguous<std::int64_t> out({points.size, count});
  std::int64_t* ids = out.mutable_data();
  run(threads,
      [&](Workers& workers) { nearest_neighbours(points, count, trees, seed, ids, workers); });
  return out;
}

py::tuple bind_solve_duals(py::handle points_object, std::optional<double> gamma,
                           const Contiguous<std::int8_t>& signs, const Contiguous<double>& caps,
                           const Contiguous<double>& start, double tolerance, Index max_steps,
                           double cache_bytes, int threads) {
  const AnyPoints any_points = points_view(points_object);
  const Index rows = std::visit([](auto points) { return points.size; }, any_points);
  require(rows > 0 && signs.ndim() == 2 && signs.shape(1) == rows && caps.size() == rows &&
              start.size() == signs.size() && cache_bytes >= 0,
          "Signs, caps and start must have one entry for each point.");
  const Index machines = signs.shape(0);
  Contiguous<double> beta({machines, rows}, start.data()), gradient({machines, rows});
  std::vector<Dual> duals;
  for (Index m = 0; m < machines; ++m) {
    duals.push_back({signs.data(m), caps.data(), beta.mutable_data(m), gradient.mutable_data(m)});
  }
  const auto solve = [&](auto points) {
    return run(threads, [&](Workers& workers) {
      return solve_duals(points, kernel_for(gamma), duals, tolerance, max_steps, cache_bytes,
                         workers);
    });
  };
  py::list outcomes;
  for (const Outcome& outcome : std::visit(solve, any_points)) {
    const char* const kNames[] = {"converged", "step limit", "stalled"};
    outcomes.append(py::make_tuple(kNames[static_cast<int>(outcome.status)], outcome.steps,
                                   outcome.violation, outcome.intercept));
  }
  return py::make_tuple(beta, gradient, outcomes);
}

}  // namespace
}  // namespace shiftmatch

PYBIND11_MODULE(_core, module) {
  using namespace shiftmatch;
  module.doc() = "The C++ core. _core.pyi describes it; shiftmatch.kernels.engine is its door.";
  module.def("kernel_sum", bind_kernel_sum, "x"_a, "y"_a, "values"_a, "gamma"_a, "x_factors"_a,
             "y_factors"_a, "threads"_a);
  module.def("kernel_matrix", bind_kernel_matrix, "x"_a, "y"_a, "gamma"_a, "threads"_a);
  module.def("nearest_neighbours", bind_neighbours<float>, "points"_a.noconvert(), "count"_a,
             "trees"_a, "seed"_a, "threads"_a);
  module.def("nearest_neighbours", bind_neighbours<double>, "points"_a.noconvert(), "count"_a,
             "trees"_a, "seed"_a, "threads"_a);
  module.def("solve_duals", bind_solve_duals, "points"_a, "gamma"_a, "signs"_a, "caps"_a, "start"_a,
             "tolerance"_a, "max_steps"_a, "cache_bytes"_a, "threads"_a);
  module.def("max_threads", max_threads);
  module.def("instruction_sets", simd::supported);
  module.def("instruction_set", [] { return simd::active().name; });
  module.def("use_instruction_set", simd::activate, "name"_a);
}
