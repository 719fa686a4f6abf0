// What the rounds are given, and what they return. shiftmatch/dmm/plan.py describes each field.
#pragma once

#include <optional>

#include "base/matrix.hpp"
#include "qp/smo.hpp"

namespace shiftmatch::dmm {

using Vector = std::vector<double>;
constexpr std::int64_t kUnknown = -1;

struct WeightStep {
  double max_weight, least_class_weight, ridge, loss_factor, tolerance;
  bool centres_loss;
  Index period;
};

struct LabelStep {
  Sparse<double> graph;
  const double* shares;
  double temperature, smoothing, balancing, pseudo_weight;
  Index smoothing_steps, turns;
};

struct ProjectionStep {
  double length;
  std::optional<Index> batch_size;
};

template <class T>
struct Plan {
  Dense<T> points;  // the source's, then the target's
  Index n_source, n_classes;
  const std::int64_t* codes;
  const double* weights;
  const bool* held_out;
  Dense<T> start;
  Dense<double> phases;  // a row for each round: one to choose the joining rows, one for each step
  std::optional<double> softening, gamma;
  double gamma_factor, C, mmd_weight, round_tolerance, tolerance, cache_bytes;
  bool is_blind, two_step, records;
  std::optional<WeightStep> weighting;
  std::optional<LabelStep> labelling;
  ProjectionStep projecting;

  Index n_target() const { return points.size - n_source; }
  Index n_machines() const { return n_classes == 2 ? 1 : n_classes; }
  // Two classes share one machine, which is positive for the second.
  std::int8_t sign(Index machine, std::int64_t code) const {
    return code == machine + (n_classes == 2) ? 1 : -1;
  }
};

// One SVM for each class against the rest.
struct Svm {
  Matrix<double> beta;    // machines x rows
  Matrix<double> scores;  // rows x machines
  std::vector<Outcome> outcomes;
  double objective = 0;  // summed over the machines
};

struct Record {
  double svm, mmd2, ridge, effective_sample_size, label_change;
};

template <class T>
struct Result {
  Matrix<T> directions, embedded;
  double gamma;
  Vector weights;
  std::vector<std::int64_t> codes;
  Svm svm;
  Matrix<double> held_out_scores;
  std::vector<Record> history;
  bool weights_converged;
};

}  // namespace shiftmatch::dmm
