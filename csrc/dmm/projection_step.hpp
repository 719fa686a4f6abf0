// The projection step's objective, its gradient, and moves that keep A's rows orthonormal.
//
// Every term is a quadratic form s.K s in the kernel of the embedded rows:
//
//   the SVM's optimal value   s = a machine's signed duals, with the factor -1/(2Cn) (Danskin)
//   MMD^2                     s = the source's shares, then minus the target's
//   MMD^2 of one class        the same within that class, by the target's soft labels
//
// With W = K * sum(coefficient s s^T), entry by entry, the gradient for row i is
// -4 gamma sum_j W_ij (z_i - z_j). One pass over the tiles gives both W 1 and W Z.
#pragma once

#include "dmm/embedding.hpp"
#include "dmm/plan.hpp"

namespace shiftmatch::dmm {

class Forms {
 public:
  void add(Vector s, double coefficient) {
    vectors_.push_back(std::move(s));
    coefficients_.push_back(coefficient);
  }

  // The MMD^2 between the masses before `split` and those after it, unless a side has none.
  void add_discrepancy(Vector masses, Index split, double coefficient) {
    const double source = std::accumulate(masses.begin(), masses.begin() + split, 0.0);
    const double target = std::accumulate(masses.begin() + split, masses.end(), 0.0);
    if (source <= 0 || target <= 1e-20) return;
    for (Index i = 0; i < length(masses); ++i) masses[i] /= i < split ? source : -target;
    add(std::move(masses), coefficient);
  }

  // W values
  template <class T>
  Matrix<double> times(const Matrix<T>& values, const Matrix<T>& z, double gamma,
                       Workers& workers) const {
    if (vectors_.empty()) return {z.rows, values.columns};
    Matrix<T> P(z.rows, length(vectors_)), Q = P;
    for (Index c = 0; c < P.columns; ++c) {
      for (Index i = 0; i < z.rows; ++i) {
        P[i][c] = static_cast<T>(coefficients_[c] * vectors_[c][i]);
        Q[i][c] = static_cast<T>(vectors_[c][i]);
      }
    }
    return gaussian_self_sums(z.view(), values, gamma, workers, P.view(), Q.view());
  }

  template <class T>
  double value(const Matrix<T>& z, double gamma, Workers& workers) const {
    Matrix<T> ones(z.rows, 1);
    ones.values.assign(z.rows, 1);
    const Vector sums = times(ones, z, gamma, workers).values;
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

 private:
  std::vector<Vector> vectors_;
  Vector coefficients_;
};

// The gradient with respect to A, up to a positive factor.
template <class T>
Matrix<double> gradient_of(const Forms& forms, Dense<T> points, const Matrix<T>& A,
                           std::optional<double> softening, double gamma, Workers& workers) {
  const Embedding<T> embedding(points, A, softening, workers);
  const Index r = A.rows;
  const Vector centre = embedding.mean();
  Matrix<T> values(points.size, r + 1);
  for (Index i = 0; i < points.size; ++i) {
    for (Index k = 0; k < r; ++k) values[i][k] = static_cast<T>(embedding.z[i][k] - centre[k]);
    values[i][r] = 1;
  }
  const Matrix<double> sums = forms.times(values, embedding.z, gamma, workers);
  Matrix<double> slope(points.size, r);
  for (Index i = 0; i < points.size; ++i) {
    for (Index k = 0; k < r; ++k) slope[i][k] = sums[i][k] - sums[i][r] * values[i][k];
  }
  embedding.pull_back(slope);
  const Matrix<T> by_direction = Matrix<T>(slope.view()).transposed();
  const Matrix<T> by_column = Matrix<T>(points).transposed();
  return Matrix<double>(dot_products(by_direction.view(), by_column.view(), workers).view());
}

inline void remove_part_along(double* vector, const double* unit, Index count) {
  const double part = dot(vector, unit, count);
  for (Index k = 0; k < count; ++k) vector[k] -= part * unit[k];
}

inline void normalise(double* vector, Index count) {
  const double norm = std::sqrt(dot(vector, vector, count));
  for (Index k = 0; k < count; ++k) vector[k] = norm > 0 ? vector[k] / norm : 0;
}

// Moves A by `distance` against the gradient, less its part that would only rotate A within its own
// span. That leaves the rows independent, so that Gram-Schmidt is stable.
template <class T>
Matrix<T> descended(const Matrix<T>& A, Matrix<double> gradient, double distance) {
  Matrix<double> moved(A.view());
  for (Index i = 0; i < A.rows; ++i) {
    for (Index j = 0; j < A.rows; ++j) remove_part_along(gradient[i], moved[j], A.columns);
  }
  normalise(gradient.values.data(), length(gradient.values));
  for (Index i = 0; i < A.rows; ++i) {
    for (Index k = 0; k < A.columns; ++k) moved[i][k] -= distance * gradient[i][k];
    for (Index j = 0; j < i; ++j) remove_part_along(moved[i], moved[j], A.columns);
    normalise(moved[i], A.columns);
  }
  return Matrix<T>(moved.view());
}

}  // namespace shiftmatch::dmm
