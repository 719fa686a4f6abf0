// The binding of the weight solver, for a kernel product that Python supplies.
#include "qp/weights.hpp"

#include "python/bindings.hpp"

namespace shiftmatch {
namespace {

std::vector<double> vector_of(py::handle object, Index size) {
  const auto [data, found] = vector_view<double>(object);
  require(found == size, "The weight problem's vectors must have one length.");
  return {data, data + size};
}

py::tuple bind_solve_weights(const py::function& product, const Contiguous<double>& shares,
                             py::handle pull, py::handle start, double max_weight, double ridge,
                             double tolerance, Index most_iterations) {
  const Index n = shares.size();
  require(n > 0 && max_weight >= 1, "The weight problem needs rows, and a cap of at least 1.");
  const FeasibleFactors feasible(vector_of(shares, n), max_weight);
  std::vector<double> factors = feasible.project(vector_of(start, n));
  const auto kernel_times = [&](const std::vector<double>& u) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    return vector_of(product(Contiguous<double>(n, u.data())), n);
  };
  const bool converged = solve_factors(factors, feasible, kernel_times, vector_of(pull, n), ridge,
                                       {tolerance, most_iterations, most_iterations + 1});
  return py::make_tuple(Contiguous<double>(n, factors.data()), converged);
}

}  // namespace

void define_weights(py::module_& module) {
  module.def("solve_weights", bind_solve_weights, "product"_a, "shares"_a, "pull"_a, "start"_a,
             "max_weight"_a, "ridge"_a, "tolerance"_a, "most_iterations"_a);
}

}  // namespace shiftmatch
