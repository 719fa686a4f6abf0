// Weights that match one sample to another. Row i has a share p_i (sum 1) and gets a factor a_i.
// With u = p a,
//
//   minimise  u.K u / 2 - u.h + ridge sum(p (a - 1)^2) / 2
//   with  sum(u) = 1,  0 <= a <= max_weight,  and in each class  sum(u) >= least_class_weight
//   sum(p)
//
// where h_i is the row's mean kernel value to the target; DMM subtracts the row's loss from it. The
// last constraint is optional, and leaves DMM's next SVM every class. The method is spectral
// projected gradient (Birgin, Martinez and Raydan, 2000), at one product with K an iteration. It
// stops when a projected step of about the distance to the optimum moves no factor by more than the
// tolerance, or when `patience` iterations gain less than its square on average.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>

#include "base/matrix.hpp"

namespace shiftmatch {

class FeasibleFactors {
  using Vector = std::vector<double>;

 public:
  FeasibleFactors(Vector shares, double max_weight, const std::int64_t* codes = nullptr,
                  Index classes = 0, double least_class_weight = 0)
      : p(std::move(shares)),
        max_weight(max_weight),
        codes_(codes),
        members_(classes),
        all_(p.size()),
        least_class_weight_(least_class_weight) {
    std::iota(all_.begin(), all_.end(), 0);
    if (codes == nullptr) return;
    for (const Index i : all_) members_[codes[i]].push_back(i);
  }

  // The nearest feasible point, in the norm that p weighs. It is the point less one shift, clipped,
  // except that no class shifts further than leaves it its least weight.
  Vector project(Vector point) const {
    Vector limits(members_.size(), std::numeric_limits<double>::infinity());
    for (Index c = 0; c < length(members_); ++c) {
      if (!members_[c].empty()) {
        limits[c] = shift_for(point, members_[c], least_class_weight_, limits);
      }
    }
    const double shift = shift_for(point, all_, 1, limits);
    for (const Index i : all_) point[i] = clip(point[i] - std::min(shift, limit_of(i, limits)));
    return point;
  }

  const Vector p;
  const double max_weight;

 private:
  double clip(double value) const { return std::clamp(value, 0.0, max_weight); }
  double limit_of(Index row, const Vector& limits) const {
    return codes_ ? limits[codes_[row]] : std::numeric_limits<double>::infinity();
  }

  // The shift at which the rows' mean factor is `mean`, by Newton steps inside a bracket.
  double shift_for(const Vector& point, const Indices& rows, double mean,
                   const Vector& limits) const {
    double low = point[rows[0]], high = low, goal = 0;
    for (const Index i : rows) {
      low = std::min(low, point[i]), high = std::max(high, point[i]), goal += mean * p[i];
    }
    double shift = low -= mean;
    for (int pass = 0; pass < 200; ++pass) {
      double excess = -goal, slope = 0;
      for (const Index i : rows) {
        const double limit = limit_of(i, limits), value = point[i] - std::min(shift, limit);
        excess += p[i] * clip(value);
        slope += shift < limit && value == clip(value) ? p[i] : 0;
      }
      if (std::abs(excess) <= 1e-12 * goal) break;
      (excess > 0 ? low : high) = shift;
      const double newton = slope > 0 ? shift + excess / slope : high;
      shift = low < newton && newton < high ? newton : (low + high) / 2;
    }
    // Where rounding has defeated the search, err on the side of more weight.
    return shift == high ? low : shift;
  }

  const std::int64_t* codes_;
  std::vector<Indices> members_;
  Indices all_;
  double least_class_weight_;
};

struct WeightStopping {
  double tolerance;
  Index most_iterations = 3000, patience = 100;
};

// Improves `factors`, which must be feasible, and never worsens them. Returns whether it converged.
template <class KernelTimes>
bool solve_factors(std::vector<double>& factors, const FeasibleFactors& feasible,
                   const KernelTimes& kernel_times, const std::vector<double>& h, double ridge,
                   WeightStopping stop) {
  using Vector = std::vector<double>;
  constexpr Index kMemory = 10;
  const Vector& p = feasible.p;
  const Index n = length(p);
  const auto hessian_times = [&](const Vector& v) {
    Vector u(n);
    for (Index i = 0; i < n; ++i) u[i] = p[i] * v[i];
    Vector out = kernel_times(u);
    for (Index i = 0; i < n; ++i) out[i] += ridge * v[i];
    return out;
  };
  const auto inner = [&](const Vector& a, const Vector& b) {
    double sum = 0;
    for (Index i = 0; i < n; ++i) sum += p[i] * a[i] * b[i];
    return sum;
  };
  Vector point = factors, gradient = hessian_times(point);
  for (Index i = 0; i < n; ++i) gradient[i] -= h[i] + ridge;
  const auto projected_step = [&](double size) {
    const double level = dot(p.data(), gradient.data(), n);  // the constraint absorbs a constant
    Vector moved(n);
    for (Index i = 0; i < n; ++i) moved[i] = point[i] - size * (gradient[i] - level);
    moved = feasible.project(std::move(moved));
    for (Index i = 0; i < n; ++i) moved[i] -= point[i];
    return moved;
  };

  // Without much of a ridge the factors are barely determined, and the test bounds the gradient.
  const double probe = 1 / std::max(ridge, 0.01);
  double size = 1 / (ridge + 0.1), objective = 0, best = 0, earlier_best = 0;
  std::deque<double> recent{0.0};
  for (Index iteration = 0; iteration < stop.most_iterations; ++iteration) {
    const Vector left = projected_step(probe);
    const auto is_small = [&](double move) { return std::abs(move) <= stop.tolerance; };
    if (std::all_of(left.begin(), left.end(), is_small)) return true;
    const Vector direction = projected_step(size), change = hessian_times(direction);
    const double slope = inner(direction, gradient), curvature = inner(direction, change);
    if (!(slope < 0)) return true;
    // The objective may rise for a while: forcing it down each time makes the method crawl.
    const double ceiling = *std::max_element(recent.begin(), recent.end());
    const bool acceptable = objective + slope + curvature / 2 <= ceiling + 1e-4 * slope;
    const double part = acceptable ? 1 : std::min(-slope / curvature, 1.0);
    for (Index i = 0; i < n; ++i) {
      point[i] = std::clamp(point[i] + part * direction[i], 0.0, feasible.max_weight);
      gradient[i] += part * change[i];
    }
    objective += part * slope + part * part * curvature / 2;
    if (objective < best) best = objective, factors = point;
    if (iteration % stop.patience == stop.patience - 1) {
      if (earlier_best - best <= stop.patience * stop.tolerance * stop.tolerance) return true;
      earlier_best = best;
    }
    if (length(recent) == kMemory) recent.pop_front();
    recent.push_back(objective);
    size = std::min(inner(direction, direction) / std::max(curvature, 1e-300), 1e8);
  }
  return false;
}

}  // namespace shiftmatch
