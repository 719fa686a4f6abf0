// The alternation of one machine. With n the source's total weight and p its shares of that,
//
//   J = sum over machines of [|theta|^2 / 2 + C n sum(p a xi)] / (C n)
//       + mu [MMD^2(A, a) + ridge sum(p (a - 1)^2)]
//
// over the SVM theta with hinge losses xi, the source's factors a and the projection A. A round
// improves each with the others held, and renews the target's labels if the plan has that step.
// There is no stopping rule, no decision and no random draw: the plan holds all three.
#pragma once

#include "dmm/label_step.hpp"
#include "dmm/projection_step.hpp"
#include "qp/weights.hpp"

namespace shiftmatch::dmm {

template <class T>
class Rounds {
 public:
  Rounds(const Plan<T>& plan, Workers& workers)
      : plan_(plan),
        workers_(workers),
        n_(plan.n_source),
        source_weight_(std::accumulate(plan.weights, plan.weights + n_, 0.0)),
        codes_(plan.codes, plan.codes + plan.points.size),
        weights_(plan.weights, plan.weights + plan.points.size),
        factors_(n_, 1.0) {
    svm_.beta = Matrix<double>(plan.n_machines(), plan.points.size);
    set_projection(Matrix<T>(plan.start));
  }

  Result<T> run(std::atomic<Index>& rounds_done) && {
    for (Index round = 0; round < plan_.phases.size; ++round, ++rounds_done) {
      svm_ = fit(plan_.is_blind ? without_held_out() : weights_, plan_.round_tolerance);
      if (plan_.records) record();
      if (plan_.labelling) relabel(*plan_.labelling, round);
      const Index rounds_left = plan_.phases.size - 1 - round;
      if (plan_.weighting && rounds_left % plan_.weighting->period == 0) reweight(*plan_.weighting);
      if (A_.rows == A_.columns) continue;  // a rotation changes no distance
      plan_.projecting.batch_size ? step_on_batches(round) : search_line();
    }
    svm_ = fit(without_held_out(), plan_.round_tolerance);
    const Matrix<double> held_out = svm_.scores;
    svm_ = fit(weights_, plan_.tolerance);
    if (plan_.records) record();
    return {A_, embedding_.z, gamma_, weights_, codes_, svm_, held_out, history_, converged_};
  }

 private:
  Dense<T> source() const { return embedding_.z.view().slice(0, n_); }
  Dense<T> target() const { return embedding_.z.view().slice(n_, plan_.n_target()); }
  double svm_term() const { return svm_.objective / (plan_.C * source_weight_); }
  Matrix<double> target_scores() const {
    return class_scores(svm_.scores.view().slice(n_, plan_.n_target()));
  }

  Svm fit(const Vector& weights, double tolerance) {
    return fit_svm(plan_, embedding_.z, gamma_, codes_, weights, svm_.beta, tolerance, cache_,
                   workers_);
  }

  void set_projection(Matrix<T> A) {
    A_ = std::move(A);
    embedding_ = Embedding<T>(plan_.points, A_, plan_.softening, workers_);
    const double renewed = plan_.gamma_factor / embedding_.variance();
    gamma_ = plan_.gamma.value_or(renewed < std::numeric_limits<T>::max() / 4 ? renewed : 1);
  }

  Vector without_held_out() const {
    Vector weights = weights_;
    for (Index i = 0; i < length(weights); ++i) weights[i] *= !plan_.held_out[i];
    return weights;
  }

  // The target's rows take turns to join the SVM, so that none confirms its own label for long.
  void relabel(const LabelStep& step, Index round) {
    labels_ = soft_labels(target_scores(), step, plan_.codes + n_);
    const Vector sureness = confidence(labels_);
    const bool is_last = round + 1 == plan_.phases.size;
    const double weight = step.pseudo_weight * (round + 1) / plan_.phases.size;
    const auto turn = static_cast<Index>(plan_.phases.row(round)[0] * step.turns);
    for (Index j = 0; j < labels_.rows; ++j) {
      if (plan_.codes[n_ + j] != kUnknown) continue;
      codes_[n_ + j] = largest(labels_[j], labels_.columns);
      weights_[n_ + j] = is_last || j % step.turns == turn ? weight * sureness[j] : 0;
    }
  }

  void reweight(const WeightStep& step) {
    Matrix<T> shares(plan_.n_target(), 1);
    shares.values.assign(shares.rows, T(1) / static_cast<T>(shares.rows));
    Vector h = gaussian_sums(source(), target(), shares, gamma_, workers_).values, p(n_);
    const Vector loss = losses(step.centres_loss);
    for (Index i = 0; i < n_; ++i) {
      h[i] -= step.loss_factor * loss[i] / (2 * plan_.mmd_weight);
      p[i] = plan_.weights[i] / source_weight_;
    }
    const FeasibleFactors feasible(std::move(p), step.max_weight, plan_.codes, plan_.n_classes,
                                   step.least_class_weight);
    const auto kernel_times = [&](const Vector& u) {
      Matrix<T> values(n_, 1);
      std::copy(u.begin(), u.end(), values.values.begin());
      return gaussian_self_sums(source(), values, gamma_, workers_).values;
    };
    converged_ &= solve_factors(factors_, feasible, kernel_times, h, step.ridge, {step.tolerance});
    for (Index i = 0; i < n_; ++i) weights_[i] = plan_.weights[i] * factors_[i];
  }

  // Centred within its class, a loss marks an outlier, and a hard class keeps its weight.
  Vector losses(bool centred) const {
    Vector loss(n_, 0.0), sums(plan_.n_classes, 0.0), totals = sums;
    for (Index i = 0; i < n_; ++i) {
      for (Index m = 0; m < plan_.n_machines(); ++m) {
        loss[i] += std::max(1 - plan_.sign(m, codes_[i]) * svm_.scores[i][m], 0.0);
      }
      sums[codes_[i]] += plan_.weights[i] * loss[i];
      totals[codes_[i]] += plan_.weights[i];
    }
    for (Index i = 0; centred && i < n_; ++i) loss[i] -= sums[codes_[i]] / totals[codes_[i]];
    return loss;
  }

  // Evenly spaced rows of each domain. The rows are in order of class, so each class has its share.
  struct Batch {
    Indices rows;
    Index split;  // where the target's begin
  };

  Batch batch_of(Index most, double phase) const {
    Batch batch{{}, std::min(most, n_)};
    for (const auto& [first, count] : {std::pair{Index{0}, n_}, {n_, plan_.n_target()}}) {
      const Index size = std::min(most, count), offset = static_cast<Index>(phase * count);
      for (Index j = 0; j < size; ++j) batch.rows.push_back(first + (j * count + offset) / size);
    }
    return batch;
  }

  // Overall and class by class. A class counts by its share of the target, so one that the target
  // lacks pulls nothing.
  Forms matching_forms(const Batch& batch) const {
    const auto masses = [&](auto of_source, auto of_target) {
      Vector out;
      for (const Index i : batch.rows) out.push_back(i < n_ ? of_source(i) : of_target(i - n_));
      return out;
    };
    Forms forms;
    forms.add_discrepancy(masses([&](Index i) { return weights_[i]; }, [](Index) { return 1.0; }),
                          batch.split, plan_.mmd_weight);
    for (Index c = 0; c < labels_.columns; ++c) {
      double total = 0;
      for (Index j = 0; j < labels_.rows; ++j) total += labels_[j][c];
      forms.add_discrepancy(
          masses(
              [&](Index i) {
                return codes_[i] == c && !(plan_.is_blind && plan_.held_out[i]) ? weights_[i] : 0.0;
              },
              [&](Index j) { return labels_[j][c]; }),
          batch.split, plan_.mmd_weight * total / labels_.rows);
    }
    return forms;
  }

  Matrix<double> gradient(const Matrix<T>& A, const Batch& batch) const {
    Forms forms = matching_forms(batch);
    const double source_rate = static_cast<double>(batch.split) / n_;
    const double target_rate = (length(batch.rows) - batch.split) / double(plan_.n_target());
    for (Index m = 0; !plan_.two_step && m < plan_.n_machines(); ++m) {
      Vector s;  // over n, so that its size does not depend on the weights' unit
      for (const Index i : batch.rows) {
        s.push_back(svm_.beta[m][i] / (i < n_ ? source_rate : target_rate) / source_weight_);
      }
      forms.add(std::move(s), -source_weight_ / (2 * plan_.C));
    }
    return gradient_of(forms, plan_.points.take(batch.rows), A, plan_.softening, gamma_, workers_);
  }

  void step_on_batches(Index round) {
    Matrix<T> A = A_;
    for (Index step = 1; step < plan_.phases.dim; ++step) {
      const Batch batch = batch_of(*plan_.projecting.batch_size, plan_.phases.row(round)[step]);
      A = descended(A, gradient(A, batch), plan_.projecting.length);
    }
    set_projection(std::move(A));
  }

  // Halves the step until J falls. The SVM is solved anew, as its old duals only bound J.
  void search_line() {
    constexpr int kHalvings = 8;
    const Batch all = batch_of(plan_.points.size, 0);
    const auto criterion = [&] {
      svm_ = fit(weights_, plan_.round_tolerance);
      const double matching = matching_forms(all).value(embedding_.z, gamma_, workers_);
      return matching + (plan_.two_step ? 0 : svm_term());
    };
    const Matrix<T> A = A_;
    const double before = criterion(), longest = plan_.projecting.length * (plan_.phases.dim - 1);
    const Matrix<double> slope = gradient(A, all);
    for (int halvings = 0; halvings < kHalvings; ++halvings) {
      set_projection(descended(A, slope, std::ldexp(longest, -halvings)));
      if (criterion() < before) return;
    }
    set_projection(A);
  }

  // With mini-batches it is estimated from a sample, as all pairs would cost more than the round.
  // A row's pair with itself then counts only as often as it does among all rows.
  double mmd2() const {
    constexpr Index kRecordedRows = 1000;
    const Batch batch =
        batch_of(plan_.projecting.batch_size ? kRecordedRows : plan_.points.size, 0);
    const Index size = length(batch.rows), n_targets = size - batch.split;
    double total = 0;
    for (Index k = 0; k < batch.split; ++k) total += weights_[batch.rows[k]];
    if (total <= 0) return 0;
    Matrix<T> s(size, 1);
    for (Index k = 0; k < size; ++k) {
      s.values[k] =
          static_cast<T>(k < batch.split ? weights_[batch.rows[k]] / total : -1.0 / n_targets);
    }
    const Vector sums =
        gaussian_self_sums(embedding_.z.view().take(batch.rows), s, gamma_, workers_).values;
    const double unseen[] = {1 - static_cast<double>(batch.split) / n_,
                             1 - static_cast<double>(n_targets) / plan_.n_target()};
    double sum = 0;
    for (Index k = 0; k < size; ++k) {
      sum += s.values[k] * (sums[k] - unseen[k >= batch.split] * s.values[k]);
    }
    return std::max(sum, 0.0);
  }

  void record() {
    double total = 0, squares = 0, ridge = 0, changed = 0;
    for (Index i = 0; i < n_; ++i) {
      const double share = weights_[i] / source_weight_, excess = factors_[i] - 1;
      total += share, squares += share * share;
      ridge += plan_.weights[i] / source_weight_ * excess * excess;
    }
    const Matrix<double> scores = target_scores();
    Indices predicted;
    for (Index j = 0; j < scores.rows; ++j) predicted.push_back(largest(scores[j], scores.columns));
    for (Index j = 0; j < length(predicted_); ++j) changed += predicted[j] != predicted_[j];
    predicted_ = std::move(predicted);
    history_.push_back({svm_term(), mmd2(), plan_.weighting ? plan_.weighting->ridge * ridge : 0,
                        total * total / squares, changed / scores.rows});
  }

  const Plan<T>& plan_;
  Workers& workers_;
  const Index n_;
  const double source_weight_;

  // The iterates. Arrays over all rows have the source first.
  std::vector<std::int64_t> codes_;
  Vector weights_, factors_;
  Matrix<T> A_;
  Embedding<T> embedding_;
  double gamma_ = 1;
  Svm svm_;
  Matrix<double> labels_;

  Buffer<T> cache_;
  std::vector<Record> history_;
  Indices predicted_;
  bool converged_ = true;
};

// Runs the plans side by side. A lone one has the threads to itself; the bits are the same.
template <class T>
std::vector<Result<T>> run_rounds(const std::vector<Plan<T>>& plans,
                                  std::atomic<Index>& rounds_done, Workers& workers) {
  std::vector<Result<T>> results(plans.size());
  // The dearest first, so that the threads finish together. A round costs as much again as 64
  // directions do.
  const auto cost = [&](Index k) {
    return (plans[k].phases.size + 3) * (plans[k].start.size + 64);
  };
  Indices order(plans.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return cost(a) > cost(b); });
  workers.parallel_for(length(plans), [&](Index k) {
    results[order[k]] = Rounds<T>(plans[order[k]], workers).run(rounds_done);
  });
  return results;
}

}  // namespace shiftmatch::dmm
