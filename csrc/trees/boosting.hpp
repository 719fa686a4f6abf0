// Gradient boosting on histograms (Friedman, 2001; Ke et al., 2017). With row weights w, it lowers
//
//   sum of w_i loss(y_i, F(x_i)),   where F is a baseline plus trees,
//
// and the loss is the squared error, or the log loss of softmax(F). Two classes share one F, their
// log odds. A round grows one tree for each F on the loss's gradients g and Hessians h, and a leaf
// adds -rate G / (H + lambda). The number of rounds is fixed.
#pragma once

#include <stdexcept>

#include "base/matrix.hpp"
#include "trees/grower.hpp"

namespace shiftmatch::trees {

struct Boosting {
  const double *y, *weights;  // a quantity near 1 in size, or class numbers
  const double* baseline;
  Index outputs, rounds;
  bool of_classes;
  double rate, penalty;
  TreeShape shape;
  std::uint64_t seed;
};

// Sets the quantity that is predicted, or the probabilities, of the rows from `first` to `end`.
inline void set_means(const Boosting& problem, const Matrix<double>& scores, Matrix<double>& means,
                      Index first, Index end) {
  for (Index i = first; i < end; ++i) {
    if (problem.outputs == 1) {
      means[0][i] = problem.of_classes ? 1 / (1 + std::exp(-scores[0][i])) : scores[0][i];
      continue;
    }
    double top = scores[0][i], total = 0;
    for (Index c = 0; c < scores.rows; ++c) top = std::max(top, scores[c][i]);
    for (Index c = 0; c < scores.rows; ++c) total += means[c][i] = std::exp(scores[c][i] - top);
    for (Index c = 0; c < scores.rows; ++c) means[c][i] /= total;
  }
}

inline Tree grow_tree(const Boosting& problem, Index output, const double* means, double* scores,
                      Index rows, Grower& grower) {
  constexpr double kLeastHessian = 1e-3;
  const double positive = problem.outputs == 1 ? 1 : static_cast<double>(output);
  const auto gradient = [&](Index i) {
    const double goal = problem.of_classes ? problem.y[i] == positive : problem.y[i];
    return problem.weights[i] * (means[i] - goal);
  };
  const auto hessian = [&](Index i) {
    return problem.weights[i] * (problem.of_classes ? means[i] * (1 - means[i]) : 1);
  };
  double gradients = 1e-30, hessians = 1e-30;
  for (Index i = 0; i < rows; ++i) gradients += std::abs(gradient(i)), hessians += hessian(i);
  if (!std::isfinite(gradients + hessians)) throw std::invalid_argument("The trees overflowed.");
  // The largest powers of two under which the sums fit.
  const double g_unit = std::ldexp(1.0, 52 - std::ilogb(gradients));
  const double h_unit = std::ldexp(1.0, 61 - Sums::kCountBits - std::ilogb(hessians));
  std::vector<Sums> of_rows(rows);
  for (Index i = 0; i < rows; ++i) {
    of_rows[i] = {static_cast<std::int64_t>(gradient(i) * g_unit),
                  static_cast<std::int64_t>(hessian(i) * h_unit) << Sums::kCountBits | 1};
  }
  const SplitRules rules{problem.shape.leaf_rows, problem.penalty * h_unit,
                         std::max(kLeastHessian * h_unit, 1.0), h_unit};
  return grower.grow(of_rows.data(), rules, -problem.rate * h_unit / g_unit, scores);
}

// Returns the trees of each round in turn.
inline std::vector<Tree> boost(const Boosting& problem, const std::vector<BinnedInput>& inputs,
                               Workers& workers) {
  constexpr Index kBlock = 4096, kMostGrowers = 8, kManyValues = 1 << 20;
  const Index rows = length(inputs[0].codes), outputs = problem.outputs;
  Matrix<double> scores(outputs, rows), means(outputs, rows);
  for (Index c = 0; c < outputs; ++c) std::fill_n(scores[c], rows, problem.baseline[c]);
  // Either way gives the same bits: threads go to the classes, or to each large histogram.
  const bool by_class = rows * problem.shape.seen_inputs < kManyValues;
  std::vector<Grower> growers;
  for (Index k = 0; k < std::min(outputs, kMostGrowers); ++k) {
    growers.emplace_back(inputs, problem.shape, problem.seed + k, workers);
  }
  std::vector<Tree> trees(problem.rounds * outputs);
  for (Index round = 0; round < problem.rounds; ++round) {
    workers.parallel_for(ceil_div(rows, kBlock), [&](Index block) {
      set_means(problem, scores, means, block * kBlock, std::min(rows, (block + 1) * kBlock));
    });
    const auto grow = [&](Index k) {
      for (Index c = k; c < outputs; c += length(growers)) {
        trees[round * outputs + c] = grow_tree(problem, c, means[c], scores[c], rows, growers[k]);
      }
    };
    if (by_class) workers.parallel_for(length(growers), grow);
    for (Index k = 0; !by_class && k < length(growers); ++k) grow(k);
  }
  return trees;
}

}  // namespace shiftmatch::trees
