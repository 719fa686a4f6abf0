// The SVM step: qp/dual.hpp for each machine, on the rows of positive weight, with C_i = C
// weight_i. It starts from the last round's duals, and stops as qp/smo.hpp does.
#pragma once

#include "dmm/embedding.hpp"
#include "dmm/plan.hpp"

namespace shiftmatch::dmm {

// Clips to the box, and then shrinks the heavier side until sum(beta) = 0. Rows at their bound are
// spared if the others suffice, since they are likely to stay there.
inline void make_feasible(const Dual& dual, Index rows) {
  for (Index i = 0; i < rows; ++i) {
    dual.beta[i] = std::clamp(dual.beta[i], dual.lower(i), dual.upper(i));
  }
  for (const bool spares : {true, false}) {
    const double imbalance = std::accumulate(dual.beta, dual.beta + rows, 0.0);
    const auto gives = [&](Index i) {
      return dual.beta[i] * imbalance > 0 && !(spares && std::abs(dual.beta[i]) >= dual.caps[i]);
    };
    double available = 0;
    for (Index i = 0; i < rows; ++i) available += gives(i) ? dual.beta[i] : 0;
    for (Index i = 0; i < rows; ++i) {
      if (gives(i)) dual.beta[i] *= std::max(1 - imbalance / available, 0.0);
    }
  }
}

// Fills in the scores of rows that took no part in the fit.
template <class T>
void score_others(Svm& svm, const Matrix<T>& z, const Indices& others, double gamma,
                  Workers& workers) {
  const Matrix<double> by_row = svm.beta.transposed();
  Indices support;
  for (Index i = 0; i < z.rows; ++i) {
    if (dot(by_row[i], by_row[i], by_row.columns) > 0) support.push_back(i);
  }
  const Matrix<double> sums = gaussian_sums(z.view().take(others), z.view().take(support),
                                            Matrix<T>(by_row.view().take(support)), gamma, workers);
  for (Index k = 0; k < length(others); ++k) {
    for (Index m = 0; m < sums.columns; ++m) {
      svm.scores[others[k]][m] = sums[k][m] + svm.outcomes[m].intercept;
    }
  }
}

template <class T>
Svm fit_svm(const Plan<T>& plan, const Matrix<T>& z, double gamma,
            const std::vector<std::int64_t>& codes, const Vector& weights,
            const Matrix<double>& start, double tolerance, Buffer<T>& cache, Workers& workers) {
  constexpr Index kMostStepsPerRow = 10000;
  Indices used, others;
  Vector caps;
  for (Index i = 0; i < z.rows; ++i) (weights[i] > 0 ? used : others).push_back(i);
  for (const Index i : used) caps.push_back(plan.C * weights[i]);
  const Index rows = length(used), machines = plan.n_machines();

  Matrix<std::int8_t> signs(machines, rows);
  Matrix<double> beta(machines, rows), gradient(machines, rows);
  std::vector<Dual> duals;
  for (Index m = 0; m < machines; ++m) {
    for (Index k = 0; k < rows; ++k) {
      signs[m][k] = plan.sign(m, codes[used[k]]);
      beta[m][k] = start[m][used[k]];
    }
    duals.push_back({signs[m], caps.data(), beta[m], gradient[m]});
    make_feasible(duals[m], rows);
  }
  const Matrix<T> points(z.view().take(used));
  Svm svm{{machines, z.rows},
          {z.rows, machines},
          solve_duals(points.view(), {Kernel::kGaussian, gamma}, duals, tolerance,
                      kMostStepsPerRow * rows, plan.cache_bytes, workers, &cache)};
  for (Index m = 0; m < machines; ++m) {
    for (Index k = 0; k < rows; ++k) {
      svm.beta[m][used[k]] = beta[m][k];
      svm.scores[used[k]][m] = signs[m][k] - gradient[m][k] + svm.outcomes[m].intercept;
      svm.objective += beta[m][k] * (signs[m][k] + gradient[m][k]) / 2;
    }
  }
  score_others(svm, z, others, gamma, workers);
  return svm;
}

// One column for each class, centred in each row, from one column for each machine.
inline Matrix<double> class_scores(Dense<double> scores) {
  Matrix<double> out(scores.size, std::max<Index>(scores.dim, 2));
  for (Index i = 0; i < out.rows; ++i) {
    const double* row = scores.row(i);
    const double mean = std::accumulate(row, row + scores.dim, 0.0) / scores.dim;
    for (Index c = 0; c < out.columns; ++c) {
      out[i][c] = scores.dim == 1 ? (2 * c - 1) * row[0] : row[c] - mean;
    }
  }
  return out;
}

inline Index largest(const double* values, Index count) {
  return std::max_element(values, values + count) - values;
}

}  // namespace shiftmatch::dmm
