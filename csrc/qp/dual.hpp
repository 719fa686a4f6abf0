// The dual of one weighted SVM, in the signed variables beta_i = y_i theta_i:
//
//   maximise  y.beta - beta.K beta / 2   with  sum(beta) = 0  and  lower <= beta <= upper,
//
// where [lower_i, upper_i] is [0, C_i] if y_i = +1 and [-C_i, 0] if y_i = -1. Its gradient is
// g = y - K beta. Moving weight from a row that can fall to one that can rise gains while the
// second has the larger gradient, so beta is optimal when the *violation*,
//
//   max {g_i : beta_i < upper_i} - min {g_j : beta_j > lower_j},
//
// is at most 0. The intercept lies between those two.
#pragma once

#include <limits>

#include "base/points.hpp"

namespace shiftmatch {

struct Extremes {
  double highest_rising = -std::numeric_limits<double>::infinity();
  double lowest_falling = std::numeric_limits<double>::infinity();

  double violation() const { return highest_rising - lowest_falling; }
};

struct Dual {
  const std::int8_t* signs;
  const double* caps;
  double* beta;
  double* gradient;

  double lower(Index i) const { return signs[i] > 0 ? 0 : -caps[i]; }
  double upper(Index i) const { return signs[i] > 0 ? caps[i] : 0; }
  bool can_rise(Index i) const { return beta[i] < upper(i); }
  bool can_fall(Index i) const { return beta[i] > lower(i); }

  Extremes extremes(const Indices& rows) const {
    Extremes found;
    for (const Index i : rows) {
      if (can_rise(i)) found.highest_rising = std::max(found.highest_rising, gradient[i]);
      if (can_fall(i)) found.lowest_falling = std::min(found.lowest_falling, gradient[i]);
    }
    return found;
  }

  // Whether row i is in some pair that violates optimality.
  bool violates(Index i, Extremes extremes) const {
    return (can_rise(i) && gradient[i] > extremes.lowest_falling) ||
           (can_fall(i) && gradient[i] < extremes.highest_rising);
  }
};

}  // namespace shiftmatch
