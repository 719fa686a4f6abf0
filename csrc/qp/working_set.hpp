// Chooses the rows of the next subproblem.
#pragma once

#include <utility>

#include "qp/dual.hpp"

namespace shiftmatch {

class WorkingSet {
 public:
  explicit WorkingSet(Index total_rows) : member_(total_rows, false) {}

  void clear() { rows_.clear(); }

  // The worst violators of each direction, and then the free rows of the last set, whose values
  // would otherwise zigzag against the newcomers'. Returns at most `capacity` rows, in order.
  const Indices& renew(const Dual& dual, const Indices& active, Extremes extremes, Index capacity) {
    if (length(active) <= capacity) return rows_ = active;
    Indices kept;
    for (const Index i : rows_) {
      if (dual.can_rise(i) && dual.can_fall(i) && length(kept) < capacity / 2) kept.push_back(i);
    }
    rising_.clear();
    falling_.clear();
    for (const Index i : active) {
      const double g = dual.gradient[i];
      if (dual.can_rise(i) && g > extremes.lowest_falling) rising_.emplace_back(-g, i);
      if (dual.can_fall(i) && g < extremes.highest_rising) falling_.emplace_back(g, i);
    }
    rows_.clear();
    const Index room = capacity - length(kept);
    add_worst(rising_, room / 2);
    add_worst(falling_, room / 2);
    for (const Index i : kept) add(i);
    for (const Index i : rows_) member_[i] = false;
    std::sort(rows_.begin(), rows_.end());
    return rows_;
  }

 private:
  using Ranked = std::vector<std::pair<double, Index>>;

  void add_worst(Ranked& ranked, Index count) {
    count = std::min(count, length(ranked));
    std::nth_element(ranked.begin(), ranked.begin() + count, ranked.end());
    for (Index k = 0; k < count; ++k) add(ranked[k].second);
  }

  void add(Index i) {
    if (!member_[i]) rows_.push_back(i);
    member_[i] = true;
  }

  Indices rows_;
  Ranked rising_, falling_;
  std::vector<bool> member_;
};

}  // namespace shiftmatch
