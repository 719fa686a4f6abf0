// Checks the core against plain loops, without Python, so that it is cheap to run under an
// emulator. scripts/check-kernels builds and runs it. An argument names the instruction set that
// the core must choose by itself.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "kernel/neighbours.hpp"
#include "kernel/scaling.hpp"
#include "kernel/soft_minima.hpp"
#include "kernel/widths.hpp"
#include "qp/smo.hpp"

namespace shiftmatch {
namespace {

int checks = 0, failures = 0;

void expect_small(const char* what, double error, double limit) {
  ++checks;
  if (error <= limit) return;
  ++failures;
  std::printf("FAILED: %s is off by %g, more than %g\n", what, error, limit);
}

// Unlike std::max, keeps a NaN.
double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

template <class T>
constexpr double kTolerance = sizeof(T) == sizeof(float) ? 2e-5 : 1e-12;

// Random rows, a third of their entries zero, in both formats.
template <class T>
struct Matrix {
  Index rows, dim;
  std::vector<T> all, nonzero;
  std::vector<std::int32_t> columns;
  std::vector<std::int64_t> starts{0};

  Matrix(Index n_rows, Index n_columns, unsigned seed) : rows(n_rows), dim(n_columns) {
    std::mt19937 random(seed);
    for (Index i = 0; i < rows; ++i) {
      for (std::int32_t k = 0; k < dim; ++k) {
        all.push_back(random() % 3 == 0 ? T(0) : static_cast<T>(random() / 2147483648.0 - 1));
        if (all.back() == 0) continue;
        nonzero.push_back(all.back());
        columns.push_back(k);
      }
      starts.push_back(length(nonzero));
    }
  }

  double at(Index i, Index k) const { return all[i * dim + k]; }
  Dense<T> dense() const { return {all.data(), rows, dim, dim}; }
  Sparse<T> sparse() const { return {{rows}, nonzero.data(), columns.data(), starts.data(), dim}; }
};

template <class T>
double plain_kernel(Kernel kernel, const Matrix<T>& x, Index i, const Matrix<T>& y, Index j) {
  double dot = 0, distance = 0;
  for (Index k = 0; k < x.dim; ++k) {
    dot += x.at(i, k) * y.at(j, k);
    distance += (x.at(i, k) - y.at(j, k)) * (x.at(i, k) - y.at(j, k));
  }
  if (kernel.kind == Kernel::kGaussian) return std::exp(-kernel.gamma * distance);
  return kernel.kind == Kernel::kLinear ? dot : -distance;
}

// One by one, since errors of exp would cancel in a sum.
template <class T>
void check_values(const Matrix<T>& x, const Matrix<T>& y, Kernel kernel, Workers& workers) {
  std::vector<T> values(x.rows * y.rows);
  kernel_matrix(x.dense(), y.dense(), kernel, values.data(), y.rows, workers);
  double error = 0;
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j < y.rows; ++j) {
      error = worse(error, std::abs(values[i * y.rows + j] / plain_kernel(kernel, x, i, y, j) - 1));
    }
  }
  expect_small("a kernel value", error, kTolerance<T>);
}

// Heap addresses differ from run to run, so they must not reach the rounding.
template <class T>
void check_any_address(const Matrix<T>& x) {
  double error = 0;
  for (Index dim = 1; dim < x.dim; ++dim) {
    for (Index i = 1; i < x.rows; ++i) {
      std::vector<T> room(1000);
      std::copy_n(x.dense().row(i), dim, room.data());
      const auto norm_with_output_at = [&](Index place) {
        return simd::primitives<T>().centre(room.data(), x.all.data(), dim, &room[place]);
      };
      error = worse(error, std::abs(norm_with_output_at(dim) - norm_with_output_at(500)));
    }
  }
  expect_small("a norm at another address", error, 0);
}

// With a rank, the sum has the factors that gradients use. If `x` is `y` it is the symmetric one.
template <class T>
void check_sum(const Matrix<T>& x, const Matrix<T>& y, Kernel kernel, Index columns, Index rank,
               Workers& workers) {
  const Matrix<T> values(y.rows, columns, 3), p(x.rows, rank, 4), q(y.rows, rank, 4);
  std::vector<double> expected(x.rows * columns, 0.0);
  double scale = 1;
  for (Index i = 0; i < x.rows; ++i) {
    double magnitude = 0;
    for (Index j = 0; j < y.rows; ++j) {
      double term = plain_kernel(kernel, x, i, y, j);
      if (rank > 0) term *= plain_kernel({Kernel::kLinear}, p, i, q, j);
      magnitude += std::abs(term);
      for (Index c = 0; c < columns; ++c) expected[i * columns + c] += term * values.at(j, c);
    }
    scale = std::max(scale, magnitude);
  }
  const auto compare = [&](const char* what, auto x_points, auto y_points) {
    using Points = decltype(x_points);
    const bool symmetric = &x == &y;
    std::vector<double> sums(expected.size(), 0.0);
    (symmetric ? symmetric_kernel_sum<Points>
               : kernel_sum<Points>)({x_points, symmetric ? values.dense() : Dense<T>{}, p.dense()},
                                     {y_points, values.dense(), q.dense()}, kernel, sums.data(),
                                     workers);
    double error = 0;
    for (Index i = 0; i < length(sums); ++i) error = worse(error, std::abs(sums[i] - expected[i]));
    expect_small(what, error / scale, kTolerance<T>);
  };
  compare("a dense sum", x.dense(), y.dense());
  compare("a sparse sum", x.sparse(), y.sparse());
}

template <class T>
void check_quadratic_forms(const Matrix<T>& x, Workers& workers) {
  const Gammas gammas{0.05, 0.5};
  const Matrix<T> vectors(13, x.rows, 5);
  std::vector<double> forms(2 * vectors.rows);
  quadratic_forms(x.dense(), vectors.dense(), gammas, forms.data(), workers);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      for (Index g = 0; g < 2; ++g) {
        const double k = plain_kernel({Kernel::kGaussian, gammas[g]}, x, i, x, j);
        for (Index s = 0; s < vectors.rows; ++s) {
          forms[g * vectors.rows + s] -= 2 * k * vectors.at(s, i) * vectors.at(s, j);
        }
      }
    }
  }
  double error = 0;
  for (const double left : forms) error = worse(error, std::abs(left));
  expect_small("a quadratic form", error / static_cast<double>(x.rows), kTolerance<T>);
}

// With potentials of 0, the plan is the Gaussian kernel.
template <class T>
void check_transport(const Matrix<T>& x, const Matrix<T>& y, Workers& workers) {
  const Kernel kernel{Kernel::kGaussian, 0.5};
  const std::vector<double> zeros(x.rows + y.rows, 0.0), masses(x.rows, 1.0);
  std::vector<double> rows(x.rows), minima(x.rows), columns(y.rows), expected(y.rows, 0.0);
  scale_plan(x.dense(), y.dense(), zeros.data(), zeros.data(), masses.data(), 2, rows.data(),
             columns.data(), workers);
  soft_minima<T>(x.dense(), {y.dense()}, zeros.data(), 2, minima.data(), nullptr, workers);
  double error = 0;
  for (Index i = 0; i < x.rows; ++i) {
    double sum = 0;
    for (Index j = 0; j < y.rows; ++j) sum += plain_kernel(kernel, x, i, y, j);
    for (Index j = 0; j < y.rows; ++j) expected[j] += plain_kernel(kernel, x, i, y, j) / sum;
    error = worse(error, std::abs(rows[i] / sum - 1) + std::abs(minima[i] + 2 * std::log(sum)));
  }
  for (Index j = 0; j < y.rows; ++j) error = worse(error, std::abs(columns[j] / expected[j] - 1));
  expect_small("a sum of the plan", error, kTolerance<T>);
}

template <class T>
void check_neighbours(const Matrix<T>& x, Index count, Workers& workers) {
  std::vector<std::int64_t> found(x.rows * count);
  nearest_neighbours(x.dense(), count, 0, 0, found.data(), workers);
  double error = 0;
  for (Index i = 0; i < x.rows; ++i) {
    const auto nearness = [&](Index j) {
      return plain_kernel({Kernel::kNegatedDistance}, x, i, x, j);
    };
    std::vector<double> others;
    for (Index j = 0; j < x.rows; ++j) {
      if (j != i) others.push_back(nearness(j));
    }
    std::sort(others.rbegin(), others.rend());
    for (Index k = 0; k < count; ++k) {
      error = worse(error, std::abs(nearness(found[i * count + k]) - others[k]));
    }
  }
  expect_small("a neighbour's distance", error, kTolerance<T>);
}

// Recomputes the certificate of optimality in qp/dual.hpp from the solution alone.
template <class T>
void check_svm(const Matrix<T>& x, Index machines, double cache_bytes, Workers& workers) {
  constexpr double kGoal = 1e-3;
  const Kernel kernel{Kernel::kGaussian, 0.5};
  const Index n = x.rows;
  std::vector<std::int8_t> signs(machines * n);
  std::vector<double> caps(n), beta(machines * n, 0.0), gradient(machines * n);
  std::vector<Dual> duals;
  for (Index i = 0; i < n; ++i) caps[i] = 0.5 * static_cast<double>(i % 5);
  for (Index m = 0; m < machines; ++m) {
    for (Index i = 0; i < n; ++i) signs[m * n + i] = (x.at(i, m) > 0) != (i % 17 == 0) ? 1 : -1;
    duals.push_back({&signs[m * n], caps.data(), &beta[m * n], &gradient[m * n]});
  }
  solve_duals(x.dense(), kernel, duals, kGoal, 1000000, cache_bytes, workers);
  for (const Dual& dual : duals) {
    double outside = 0, total = 0, highest = -HUGE_VAL, lowest = HUGE_VAL;
    for (Index i = 0; i < n; ++i) {
      const double theta = dual.signs[i] * dual.beta[i];
      outside = worse(outside, std::max(-theta, theta - caps[i]));
      total += dual.beta[i];
      double slope = dual.signs[i];
      for (Index j = 0; j < n; ++j) {
        if (dual.beta[j] != 0) slope -= dual.beta[j] * plain_kernel(kernel, x, i, x, j);
      }
      if (dual.can_rise(i)) highest = std::max(highest, slope);
      if (dual.can_fall(i)) lowest = std::min(lowest, slope);
    }
    expect_small("an SVM's box", outside, 0);
    expect_small("an SVM's equality", std::abs(total), 1e-9);
    expect_small("an SVM's optimality", highest - lowest, kGoal + 20 * kTolerance<T>);
  }
}

// No size is a multiple of a tile's. The largest reaches the mirrored sum and SMO's recursion.
template <class T>
void check_all(Workers& workers) {
  const Matrix<T> x(101, 19, 0), y(203, 19, 1), many(1031, 5, 2);
  const Kernel wide{Kernel::kGaussian, 0.2}, narrow{Kernel::kGaussian, 2000};
  check_values(x, y, wide, workers);
  check_any_address(x);
  for (const Index columns : {1, 8, 11}) check_sum(x, y, wide, columns, 0, workers);
  check_sum(x, y, wide, 5, 3, workers);
  check_sum(x, y, {Kernel::kLinear}, 2, 0, workers);
  check_sum(x, x, narrow, 2, 0, workers);
  check_sum(many, many, wide, 13, 2, workers);
  check_sum(x, x, narrow, 1, 0, workers);
  check_quadratic_forms(y, workers);
  check_transport(x, y, workers);
  check_neighbours(y, 5, workers);
  check_svm(many, 1, 0, workers);
  check_svm(y, 3, 1e8, workers);
}

}  // namespace
}  // namespace shiftmatch

int main(int argc, char** argv) {
  using namespace shiftmatch;
  if (argc > 1 && std::string(argv[1]) != simd::active().name) {
    std::printf("FAILED: the core chose %s, not %s\n", simd::active().name, argv[1]);
    return EXIT_FAILURE;
  }
  Workers workers(2, [] {});
  for (const std::string& name : simd::supported()) {
    simd::activate(name);
    const int checks_before = checks, failures_before = failures;
    check_all<float>(workers);
    check_all<double>(workers);
    std::printf("%s: %d checks, %d failed\n", name.c_str(), checks - checks_before,
                failures - failures_before);
  }
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
