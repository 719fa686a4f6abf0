// Rows as the kernel sees them: u = A x, and then z = u / sqrt(|u|^2 + c) if there is a softening
// c. A's rows are orthonormal. At c = 0 every z has length 1; above it, z still tells u's length.
#pragma once

#include <cmath>
#include <optional>

#include "base/matrix.hpp"
#include "kernel/matrix.hpp"
#include "kernel/sums.hpp"

namespace shiftmatch::dmm {

// a b^T
template <class T>
Matrix<T> dot_products(Dense<T> a, Dense<T> b, Workers& workers) {
  Matrix<T> out(a.size, b.size);
  kernel_matrix(a, b, {Kernel::kLinear}, out.values.data(), b.size, workers);
  return out;
}

// K(x, y) values
template <class T>
Matrix<double> gaussian_sums(Dense<T> x, Dense<T> y, const Matrix<T>& values, double gamma,
                             Workers& workers) {
  Matrix<double> out(x.size, values.columns);
  kernel_sum<Dense<T>>({x}, {y, values.view()}, {Kernel::kGaussian, gamma}, out.values.data(),
                       workers);
  return out;
}

// (K(x, x) * P Q^T) values, entry by entry, where P Q^T is symmetric. Without them, K(x, x) values.
template <class T>
Matrix<double> gaussian_self_sums(Dense<T> x, const Matrix<T>& values, double gamma,
                                  Workers& workers, Dense<T> P = {}, Dense<T> Q = {}) {
  Matrix<double> out(x.size, values.columns);
  symmetric_kernel_sum<Dense<T>>({x, values.view(), P}, {x, values.view(), Q},
                                 {Kernel::kGaussian, gamma}, out.values.data(), workers);
  return out;
}

template <class T>
struct Embedding {
  Matrix<T> z;
  std::vector<double> divisors;  // empty without a softening

  Embedding() = default;
  Embedding(Dense<T> points, const Matrix<T>& A, std::optional<double> softening, Workers& workers)
      : z(dot_products(points, A.view(), workers)) {
    for (Index i = 0; softening && i < z.rows; ++i) {
      const double squared = dot(z[i], z[i], z.columns) + *softening;
      divisors.push_back(squared > 0 ? std::sqrt(squared) : 1);
      for (Index k = 0; k < z.columns; ++k) z[i][k] = static_cast<T>(z[i][k] / divisors[i]);
    }
  }

  std::vector<double> mean() const {
    std::vector<double> sums(z.columns, 0.0);
    for (Index i = 0; i < z.rows; ++i) {
      for (Index k = 0; k < z.columns; ++k) sums[k] += z[i][k];
    }
    for (double& sum : sums) sum /= static_cast<double>(z.rows);
    return sums;
  }

  // Summed over the columns.
  double variance() const {
    const std::vector<double> centre = mean();
    double sum = 0;
    for (Index i = 0; i < z.rows; ++i) {
      for (Index k = 0; k < z.columns; ++k) sum += (z[i][k] - centre[k]) * (z[i][k] - centre[k]);
    }
    return sum / static_cast<double>(z.rows);
  }

  // Turns a gradient with respect to z into one with respect to u.
  void pull_back(Matrix<double>& slope) const {
    for (Index i = 0; i < length(divisors); ++i) {
      double along = 0;
      for (Index k = 0; k < z.columns; ++k) along += slope[i][k] * z[i][k];
      for (Index k = 0; k < z.columns; ++k) {
        slope[i][k] = (slope[i][k] - along * z[i][k]) / divisors[i];
      }
    }
  }
};

}  // namespace shiftmatch::dmm
