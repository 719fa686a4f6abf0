// Solves the dual of qp/dual.hpp by two-level SMO: choose a working set, solve its dense
// subproblem, and update the gradient once for all of its changes.
//
// When many rows no longer violate optimality, the solver recurses on the others and brings the
// gradient of the rest up to date afterwards, in one kernel sum. It stops when the violation over
// all rows is at most the tolerance, at the step limit, or when rounding lets no step gain.
#pragma once

#include "qp/gram.hpp"
#include "qp/subproblem.hpp"
#include "qp/working_set.hpp"

namespace shiftmatch {

enum class Status { kConverged, kStepLimit, kStalled };

struct Outcome {
  Status status;
  Index steps;
  double violation;
  double intercept;
};

template <class Points>
class Smo {
 public:
  Smo(Gram<Points>& gram, Dual dual, Index max_steps, Workers& workers)
      : gram_(gram),
        dual_(dual),
        max_steps_(max_steps),
        workers_(workers),
        working_set_(gram.size()),
        in_place_(gram.is_complete() && gram.size() <= kLargestInPlace),
        subproblem_(in_place_ ? gram.size() : std::min(gram.size(), kLargestSet), in_place_) {}

  // Starts from dual.beta, which must be feasible, and fills dual.gradient.
  Outcome solve(double tolerance) {
    Indices all(gram_.size());
    std::iota(all.begin(), all.end(), 0);
    std::copy_n(dual_.signs, gram_.size(), dual_.gradient);
    update_gradient(all, all, std::vector<double>(all.size(), 0.0));
    const Status status = descend(all, tolerance);
    const Extremes extremes = dual_.extremes(all);
    return {status, steps_, std::max(extremes.violation(), 0.0), intercept(all, extremes)};
  }

 private:
  // Larger sets have kernel blocks that outgrow the second-level cache.
  static constexpr Index kSmallestSet = 256, kLargestSet = 512;
  // Up to this size, scanning all rows at each step costs less than choosing and copying sets.
  static constexpr Index kLargestInPlace = 2560;
  // A recursion runs until the violation has fallen by this factor; so does a subproblem.
  static constexpr double kProgress = 10;

  Index set_size(Index active) const {
    if (in_place_) return active;
    if (gram_.holds_everything()) return std::min(active, kSmallestSet);
    if (active <= kLargestSet) return active;
    return std::clamp(active / 16, kSmallestSet, kLargestSet);
  }

  Status descend(const Indices& active, double tolerance) {
    for (;;) {
      workers_.check_interrupt();
      const Extremes extremes = dual_.extremes(active);
      const double violation = extremes.violation();
      if (violation <= tolerance) return Status::kConverged;
      if (!std::isfinite(violation)) return Status::kStalled;
      if (steps_ >= max_steps_) return Status::kStepLimit;

      const Index capacity = set_size(length(active));
      if (!gram_.holds_everything() && length(active) > capacity) {
        Indices violating, resting;
        for (const Index i : active)
          (dual_.violates(i, extremes) ? violating : resting).push_back(i);
        if (5 * length(resting) > length(active)) {
          const std::vector<double> before = betas(violating);
          working_set_.clear();
          const Status status = descend(violating, std::max(tolerance, violation / kProgress));
          update_gradient(resting, violating, before);
          if (status != Status::kConverged) return status;
          continue;
        }
      }

      const Indices& rows = working_set_.renew(dual_, active, extremes, capacity);
      const std::vector<double> before = betas(rows);
      // A part of the rows is not worth solving exactly, since the others will move it again.
      const bool whole = rows.size() == active.size();
      const double goal = std::max(0.9 * tolerance, whole ? 0 : violation / kProgress);
      const Index allowed = std::min(max_steps_ - steps_, (whole ? 10000 : 20) * length(rows));
      steps_ += subproblem_.solve(gram_, dual_, rows, extremes, goal, allowed, workers_);
      if (!update_gradient(active, rows, before)) return Status::kStalled;
    }
  }

  std::vector<double> betas(const Indices& rows) const {
    std::vector<double> values;
    for (const Index i : rows) values.push_back(dual_.beta[i]);
    return values;
  }

  // Passes the changes of `rows` since `before` on to `targets`. Returns whether there were any.
  bool update_gradient(const Indices& targets, const Indices& rows,
                       const std::vector<double>& before) {
    Indices changed;
    std::vector<double> changes;
    for (Index k = 0; k < length(rows); ++k) {
      if (dual_.beta[rows[k]] == before[k]) continue;
      changed.push_back(rows[k]);
      changes.push_back(dual_.beta[rows[k]] - before[k]);
    }
    gram_.subtract_product(targets, changed, changes, dual_.gradient);
    return !changed.empty();
  }

  // Free rows lie on the margin and so agree on the intercept. Without any, it has an interval.
  double intercept(const Indices& rows, Extremes extremes) const {
    double sum = 0;
    Index free_rows = 0;
    for (const Index i : rows) {
      if (!dual_.can_rise(i) || !dual_.can_fall(i)) continue;
      sum += dual_.gradient[i];
      ++free_rows;
    }
    if (free_rows > 0) return sum / static_cast<double>(free_rows);
    // One end is open where all rows of weight have the same sign.
    if (std::isinf(extremes.highest_rising)) return extremes.lowest_falling;
    if (std::isinf(extremes.lowest_falling)) return extremes.highest_rising;
    return (extremes.highest_rising + extremes.lowest_falling) / 2;
  }

  Gram<Points>& gram_;
  Dual dual_;
  Index max_steps_, steps_ = 0;
  Workers& workers_;
  WorkingSet working_set_;
  bool in_place_;
  Subproblem<typename Points::Scalar> subproblem_;
};

// Solves several duals on the same points, such as one for each class against the rest. A
// caller that comes back often may lend the cache's memory.
template <class Points>
std::vector<Outcome> solve_duals(Points points, Kernel kernel, const std::vector<Dual>& duals,
                                 double tolerance, Index max_steps, double cache_bytes,
                                 Workers& workers,
                                 Buffer<typename Points::Scalar>* reused = nullptr) {
  Buffer<typename Points::Scalar> own;
  const Index machines = length(duals);
  Gram<Points> gram(points, kernel, machines, cache_bytes, reused ? *reused : own, workers);
  std::vector<Outcome> outcomes(machines);
  const auto solve = [&](Index m) {
    outcomes[m] = Smo<Points>(gram, duals[m], max_steps, workers).solve(tolerance);
  };
  // Either way gives the same bits: threads go to the classes, or to each class's kernel sums.
  if (gram.is_settled() && (gram.holds_everything() || machines >= 4 * workers.threads())) {
    workers.parallel_for(machines, solve);
  } else {
    for (Index m = 0; m < machines; ++m) solve(m);
  }
  return outcomes;
}

}  // namespace shiftmatch
