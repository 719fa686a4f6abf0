// The label step: soft labels for the target from the SVM's scores F, in a fixed number of steps.
//
//   L0 = balanced(exp(F / temperature))
//   L  = s G L + (1 - s) L0, repeatedly   G is the neighbour graph
//   labels = balanced(L^2)                as smoothing blurs
//
// Balancing pulls the class totals towards the target's shares, and normalises the rows.
#pragma once

#include "dmm/svm_step.hpp"

namespace shiftmatch::dmm {

// Each step rescales the classes by (share / total)^balancing: at 1 these are Sinkhorn's steps.
inline void balance(Matrix<double>& odds, const LabelStep& step, const std::int64_t* known) {
  constexpr int kSteps = 6;
  const Index classes = odds.columns;
  Vector factors(classes, 1.0);
  for (int pass = 0; pass < kSteps; ++pass) {
    Vector totals(classes, 1e-9);
    for (Index i = 0; i < odds.rows; ++i) {
      const double share = 1 / (dot(odds[i], factors.data(), classes) * odds.rows);
      for (Index c = 0; c < classes; ++c) totals[c] += share * odds[i][c];
    }
    for (Index c = 0; c < classes; ++c) {
      factors[c] = std::pow(step.shares[c] / totals[c], step.balancing);
    }
  }
  for (Index i = 0; i < odds.rows; ++i) {
    const double total = dot(odds[i], factors.data(), classes);
    for (Index c = 0; c < classes; ++c) {
      odds[i][c] = known[i] == kUnknown ? odds[i][c] * factors[c] / total : c == known[i];
    }
  }
}

inline Matrix<double> smoothed(const Matrix<double>& start, const LabelStep& step) {
  Matrix<double> labels = start, next = start;
  for (Index pass = 0; pass < step.smoothing_steps; ++pass) {
    for (Index i = 0; i < start.rows; ++i) {
      for (Index c = 0; c < start.columns; ++c) next[i][c] = (1 - step.smoothing) * start[i][c];
      for (Index edge = step.graph.begin(i); edge < step.graph.end(i); ++edge) {
        const double part = step.smoothing * step.graph.data[edge];
        const double* neighbour = labels[step.graph.columns[edge]];
        for (Index c = 0; c < start.columns; ++c) next[i][c] += part * neighbour[c];
      }
    }
    std::swap(labels, next);
  }
  return labels;
}

inline Matrix<double> soft_labels(Matrix<double> scores, const LabelStep& step,
                                  const std::int64_t* known) {
  for (Index i = 0; i < scores.rows; ++i) {
    double* row = scores[i];
    const double top = row[largest(row, scores.columns)];
    for (Index c = 0; c < scores.columns; ++c) row[c] = std::exp((row[c] - top) / step.temperature);
  }
  balance(scores, step, known);
  Matrix<double> labels = smoothed(scores, step);
  for (double& value : labels.values) value *= value;
  balance(labels, step, known);
  return labels;
}

// Each row's lead of its first class over its second, relative to the mean lead.
inline Vector confidence(const Matrix<double>& labels) {
  Vector leads;
  for (Index i = 0; i < labels.rows; ++i) {
    double top[2];
    std::partial_sort_copy(labels[i], labels[i] + labels.columns, top, top + 2, std::greater<>());
    leads.push_back(top[0] - top[1]);
  }
  const double mean = std::accumulate(leads.begin(), leads.end(), 0.0) / labels.rows;
  for (double& lead : leads) lead = mean > 0 ? lead / mean : 0;
  return leads;
}

}  // namespace shiftmatch::dmm
