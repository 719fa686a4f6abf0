// The bindings of the passes behind permutation tests and transport.
#include "kernel/scaling.hpp"
#include "kernel/soft_minima.hpp"
#include "kernel/widths.hpp"
#include "python/bindings.hpp"

namespace shiftmatch {
namespace {

py::array bind_quadratic_forms(py::handle x_object, py::handle vectors_object, const Gammas& gammas,
                               int threads) {
  const auto forms = [&](auto x) -> py::array {
    const auto vectors = dense_view<typename decltype(x)::Scalar>(vectors_object);
    require(x.size > 0 && vectors.dim == x.size && !gammas.empty(),
            "Each vector must have one entry for each point, and there must be a width.");
    Contiguous<double> out({length(gammas), vectors.size});
    double* values = out.mutable_data();
    run(threads, [&](Workers& workers) { quadratic_forms(x, vectors, gammas, values, workers); });
    return out;
  };
  return std::visit(forms, points_view(x_object));
}

py::array bind_group_sums(py::handle x_object, py::handle y_object,
                          const Contiguous<Index>& row_array, const Indices& starts,
                          const Gammas& gammas, int threads) {
  const Indices rows(row_array.data(), row_array.data() + row_array.size());
  require(!starts.empty() && starts.front() == 0 && starts.back() == length(rows) &&
              std::is_sorted(starts.begin(), starts.end()),
          "The groups must cover the rows.");
  const auto sum = [&](auto x) -> py::array {
    const auto y = matching_view(x, y_object);
    require(
        x.size > 0 && !gammas.empty() &&
            std::all_of(rows.begin(), rows.end(), [&](Index j) { return 0 <= j && j < y.size; }),
        "There must be points and a width, and the rows must exist.");
    Contiguous<double> out({length(gammas), length(starts) - 1, x.size});
    double* sums = out.mutable_data();
    std::fill_n(sums, out.size(), 0.0);
    run(threads,
        [&](Workers& workers) { group_sums(x, y.take(rows), starts, gammas, sums, workers); });
    return out;
  };
  return std::visit(sum, points_view(x_object));
}

template <class T>
py::tuple bind_soft_minima(const py::array_t<T>& x_array, py::handle y_object,
                           const Contiguous<double>& v, double epsilon, py::handle values,
                           int threads) {
  const Dense<T> x = dense_view<T>(x_array);
  const Side<Dense<T>> y{dense_view<T>(y_object), dense_view<T>(values)};
  require(x.size > 0 && y.points.size > 0 && x.dim == y.points.dim && v.size() == y.points.size &&
              y.values.size == y.points.size,
          "There must be points on both sides, and a potential and values for each of y's.");
  Contiguous<double> minima(x.size), means({x.size, y.values.dim});
  double *minima_out = minima.mutable_data(), *means_out = means.mutable_data();
  run(threads, [&](Workers& workers) {
    soft_minima(x, y, v.data(), epsilon, minima_out, means_out, workers);
  });
  return py::make_tuple(minima, means);
}

template <class T>
py::tuple bind_scale_plan(const py::array_t<T>& x_array, py::handle y_object,
                          const Contiguous<double>& u, const Contiguous<double>& v,
                          const Contiguous<double>& a, double epsilon, int threads) {
  const Dense<T> x = dense_view<T>(x_array), y = dense_view<T>(y_object);
  require(x.size > 0 && y.size > 0 && x.dim == y.dim && u.size() == x.size && a.size() == x.size &&
              v.size() == y.size,
          "There must be points on both sides, a potential for each, and a mass for each of x's.");
  Contiguous<double> rows(x.size), columns(y.size);
  double *rows_out = rows.mutable_data(), *columns_out = columns.mutable_data();
  run(threads, [&](Workers& workers) {
    scale_plan(x, y, u.data(), v.data(), a.data(), epsilon, rows_out, columns_out, workers);
  });
  return py::make_tuple(rows, columns);
}

template <class T>
void define_transport(py::module_& module) {
  module.def("soft_minima", bind_soft_minima<T>, "x"_a.noconvert(), "y"_a, "v"_a, "epsilon"_a,
             "values"_a, "threads"_a);
  module.def("scale_plan", bind_scale_plan<T>, "x"_a.noconvert(), "y"_a, "u"_a, "v"_a, "a"_a,
             "epsilon"_a, "threads"_a);
}

}  // namespace

void define_distribution_passes(py::module_& module) {
  module.def("quadratic_forms", bind_quadratic_forms, "x"_a, "vectors"_a, "gammas"_a, "threads"_a);
  module.def("group_sums", bind_group_sums, "x"_a, "y"_a, "rows"_a, "starts"_a, "gammas"_a,
             "threads"_a);
  define_transport<float>(module);
  define_transport<double>(module);
}

}  // namespace shiftmatch
