// The module, and the bindings of the kernel passes and the SVM solver.
#include <optional>

#include "kernel/neighbours.hpp"
#include "python/bindings.hpp"

namespace shiftmatch {
namespace {

Kernel kernel_for(std::optional<double> gamma) {
  return gamma ? Kernel{Kernel::kGaussian, *gamma} : Kernel{Kernel::kLinear};
}

py::array bind_kernel_sum(py::handle x_object, py::handle y_object, py::handle values,
                          std::optional<double> gamma, int threads) {
  const auto sum = [&](auto points) -> py::array {
    using Points = decltype(points);
    using T = typename Points::Scalar;
    const bool symmetric = y_object.is_none();
    Side<Points> x{points};
    Side<Points> y{symmetric ? points : matching_view(points, y_object), dense_view<T>(values)};
    require(y.values.size == y.points.size, "There must be one row of values for each point.");
    if (symmetric) x.values = y.values;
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
                           double cache_bytes, const py::function& poll, int threads) {
  const AnyPoints any_points = points_view(points_object);
  const Index rows = std::visit([](auto points) { return points.size; }, any_points);
  require(rows > 0 && signs.ndim() == 2 && signs.shape(1) == rows &&
              (caps.size() == rows || caps.size() == signs.size()) &&
              start.size() == signs.size() && cache_bytes >= 0,
          "Signs, caps and start must have one entry for each point.");
  const Index machines = signs.shape(0);
  Contiguous<double> beta({machines, rows}, start.data()), gradient({machines, rows});
  std::vector<Dual> duals;
  for (Index m = 0; m < machines; ++m) {
    const double* own_caps = caps.data() + (caps.size() == rows ? 0 : m * rows);
    duals.push_back({signs.data(m), own_caps, beta.mutable_data(m), gradient.mutable_data(m)});
  }
  const auto solve = [&](auto points) {
    return run(
        threads,
        [&](Workers& workers) {
          return solve_duals(points, kernel_for(gamma), duals, tolerance, max_steps, cache_bytes,
                             workers);
        },
        [&] { poll(); });
  };
  return py::make_tuple(beta, gradient, outcome_list(std::visit(solve, any_points)));
}

}  // namespace
}  // namespace shiftmatch

PYBIND11_MODULE(_core, module) {
  using namespace shiftmatch;
  module.doc() = "The C++ core. _core.pyi describes it; shiftmatch.kernels.engine is its door.";
  module.def("kernel_sum", bind_kernel_sum, "x"_a, "y"_a, "values"_a, "gamma"_a, "threads"_a);
  module.def("kernel_matrix", bind_kernel_matrix, "x"_a, "y"_a, "gamma"_a, "threads"_a);
  module.def("nearest_neighbours", bind_neighbours<float>, "points"_a.noconvert(), "count"_a,
             "trees"_a, "seed"_a, "threads"_a);
  module.def("nearest_neighbours", bind_neighbours<double>, "points"_a.noconvert(), "count"_a,
             "trees"_a, "seed"_a, "threads"_a);
  module.def("solve_duals", bind_solve_duals, "points"_a, "gamma"_a, "signs"_a, "caps"_a, "start"_a,
             "tolerance"_a, "max_steps"_a, "cache_bytes"_a, "poll"_a, "threads"_a);
  define_distribution_passes(module);
  define_predictions(module);
  define_rounds(module);
  define_trees(module);
  define_weights(module);
  module.def("max_threads", max_threads);
  module.def("instruction_sets", simd::supported);
  module.def("instruction_set", [] { return simd::active().name; });
  module.def("use_instruction_set", simd::activate, "name"_a);
}
