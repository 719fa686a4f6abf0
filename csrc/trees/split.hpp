// The best split of a leaf on one input, from a histogram of its rows' gradients g and Hessians h.
//
// With G and H their sums, and a penalty lambda, rows that share a value lower the loss by half of
// their *score*, G^2 / (H + lambda). A split gains its two sides' scores, less the leaf's own.
#pragma once

#include <bitset>

#include "trees/bins.hpp"

namespace shiftmatch::trees {

// In whole numbers, so that sums are exact: neither the rows' order nor the threads change them.
struct alignas(16) Sums {
  static constexpr int kCountBits = 28;

  std::int64_t gradient = 0;
  std::int64_t hessian_and_count = 0;

  std::int64_t count() const { return hessian_and_count & ((1 << kCountBits) - 1); }
  double hessian() const { return static_cast<double>(hessian_and_count >> kCountBits); }

  void operator+=(const Sums& other) {
    gradient += other.gradient;
    hessian_and_count += other.hessian_and_count;
  }
  Sums operator-(const Sums& other) const {
    return {gradient - other.gradient, hessian_and_count - other.hessian_and_count};
  }
};

// All but the rows are in the units of Sums::hessian.
struct SplitRules {
  Index leaf_rows;
  double penalty, least_hessian, unit;
};

struct Split {
  double score = 0;  // of both sides
  Index input = -1;  // while none gains
  Sums left;
  Index last_left = 0;                  // the last bin of a number that goes left
  std::bitset<kMostBins + 1> left_set;  // a category's codes that do
  bool gaps_go_left = false;
};

class SplitSearch {
 public:
  SplitSearch(Sums total, SplitRules rules) : total_(total), rules_(rules) {
    constexpr double kRounding = 1 + 1e-9;
    const auto gradient = static_cast<double>(total.gradient);
    best.score = kRounding * gradient * gradient / (total.hessian() + rules.penalty + 1);
  }

  // Of equal splits, the first that is offered stays.
  void offer(Index place, const BinnedInput& input, const Sums* histogram) {
    const double before = best.score;
    input.is_category ? by_category(input, histogram) : by_number(input, histogram);
    if (best.score == before) return;
    best.input = place;
    if (!input.has_gaps) best.gaps_go_left = 2 * best.left.count() > total_.count();
  }

  Split best;

 private:
  static constexpr double kCategoryRows = 10;  // fewer cannot place a category among the others

  bool improves(Sums left) {
    const Sums right = total_ - left;
    const double a = left.hessian() + rules_.penalty, b = right.hessian() + rules_.penalty;
    const auto g = static_cast<double>(left.gradient), r = static_cast<double>(right.gradient);
    const double scaled = g * g * b + r * r * a;
    if (scaled <= best.score * a * b || std::min(left.count(), right.count()) < rules_.leaf_rows ||
        std::min(left.hessian(), right.hessian()) < rules_.least_hessian ||
        scaled / (a * b) <= best.score) {
      return false;
    }
    best.score = scaled / (a * b);
    best.left = left;
    return true;
  }

  void by_number(const BinnedInput& input, const Sums* histogram) {
    const Sums gaps = histogram[input.bins];
    const Index most_left = total_.count() - rules_.leaf_rows;
    for (const bool gaps_go_left : {false, true}) {
      if (gaps_go_left && gaps.count() == 0) break;
      Sums left = gaps_go_left ? gaps : Sums{};
      Index bin = 0;
      for (; bin < input.bins && left.count() + histogram[bin].count() < rules_.leaf_rows; ++bin) {
        left += histogram[bin];
      }
      for (; bin < input.bins && left.count() < most_left; ++bin) {
        left += histogram[bin];
        if (improves(left)) best.last_left = bin, best.gaps_go_left = gaps_go_left;
      }
    }
  }

  // Categories go in the order of their mean gradients (Fisher, 1958), from either end. A gap is
  // one more. Rare ones stay on the right.
  void by_category(const BinnedInput& input, const Sums* histogram) {
    std::vector<std::pair<double, Index>> order;
    for (Index code = 0; code <= input.bins; ++code) {
      const Sums& own = histogram[code];
      if (own.count() == 0 || own.hessian() * total_.count() < kCategoryRows * total_.hessian()) {
        continue;
      }
      order.emplace_back(own.gradient / (own.hessian() + kCategoryRows * rules_.unit), code);
    }
    if (length(order) < 2) return;
    std::sort(order.begin(), order.end());
    for (const Index count : {(length(order) + 1) / 2, (length(order) + 1) / 2 - 1}) {
      Sums left;
      std::bitset<kMostBins + 1> set;
      for (Index k = 0; k < count; ++k) {
        left += histogram[order[k].second];
        set.set(order[k].second);
        if (improves(left)) best.left_set = set, best.gaps_go_left = set[input.bins];
      }
      std::reverse(order.begin(), order.end());
    }
  }

  Sums total_;
  SplitRules rules_;
};

}  // namespace shiftmatch::trees
