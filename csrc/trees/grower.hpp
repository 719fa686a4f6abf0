// Grows one tree, always splitting the leaf that gains most (trees/split.hpp). It stops at the
// number of leaves, or when no split gains.
#pragma once

#include <numeric>
#include <random>

#include "trees/forest.hpp"
#include "trees/split.hpp"

namespace shiftmatch::trees {

struct TreeShape {
  Index leaves, leaf_rows;
  Index seen_inputs;  // so many are drawn for each leaf's split
};

class Grower {
 public:
  Grower(const std::vector<BinnedInput>& inputs, TreeShape shape, std::uint64_t seed,
         Workers& workers)
      : inputs_(inputs),
        shape_(shape),
        workers_(workers),
        random_(seed),
        drawn_(inputs.size()),
        rows_(inputs[0].codes.size()),
        spare_rows_(rows_.size()) {
    std::iota(drawn_.begin(), drawn_.end(), 0);
    for (const BinnedInput& input : inputs) offsets_.push_back(offsets_.back() + input.bins + 1);
  }

  // `step` turns G / (H + lambda) into a leaf's value, which is added to its rows' `scores`.
  Tree grow(const Sums* of_rows, SplitRules rules, double step, double* scores) {
    of_rows_ = of_rows, rules_ = rules;
    std::iota(rows_.begin(), rows_.end(), 0);
    Tree tree;
    std::vector<Leaf> leaves(1);
    leaves[0] = {tree.add_leaf(), 0, {}, 0, {}, {}};
    for (Index i = 0; i < length(rows_); ++i) leaves[0].total += of_rows[i];
    examine(leaves[0], nullptr);
    while (length(leaves) < shape_.leaves) {
      const auto by_gain = [](const Leaf& a, const Leaf& b) { return a.gain < b.gain; };
      Leaf& best = *std::max_element(leaves.begin(), leaves.end(), by_gain);
      if (best.gain <= 0) break;
      leaves.push_back(divide(best, tree, length(leaves) + 1 == shape_.leaves));
    }
    for (Leaf& leaf : leaves) {
      const double curvature = std::max(leaf.total.hessian() + rules.penalty, rules.least_hessian);
      const double value = tree.values[leaf.node] = step * leaf.total.gradient / curvature;
      for (Index k = 0; k < leaf.total.count(); ++k) scores[rows_[leaf.first + k]] += value;
      release(leaf);
    }
    return tree;
  }

 private:
  using Histograms = std::vector<Sums>;
  static constexpr Index kGroup = 4;  // inputs that share one pass over a leaf's rows
  static constexpr Index kThreadedWork = 1 << 15;

  struct Leaf {
    Index node, first;  // in the tree, and in rows_
    Sums total;
    double gain;
    Split split;
    Histograms histograms;  // kept while they may serve its larger child
  };

  bool sees_everything() const { return shape_.seen_inputs == length(inputs_); }
  bool can_split(const Leaf& leaf) const { return leaf.total.count() >= 2 * shape_.leaf_rows; }

  void release(Leaf& leaf) {
    if (!leaf.histograms.empty()) pool_.push_back(std::move(leaf.histograms));
    leaf.histograms.clear();
  }

  // Makes the leaf its smaller child, and returns the larger one.
  Leaf divide(Leaf& leaf, Tree& tree, bool is_last) {
    const Split split = leaf.split;
    const BinnedInput& input = inputs_[split.input];
    std::uint8_t goes_left[kMostBins + 1];
    for (Index code = 0; code <= kMostBins; ++code) {
      goes_left[code] = code >= input.bins  ? split.gaps_go_left
                        : input.is_category ? split.left_set[code]
                                            : code <= split.last_left;
    }
    partition(leaf, input.codes.data(), goes_left);
    const Index left = tree.add_leaf(), right = tree.add_leaf();
    tree.set_split(leaf.node, split.input, left, right, split.gaps_go_left);
    input.is_category ? tree.set_codes(leaf.node, goes_left)
                      : void(tree.values[leaf.node] = input.edges[split.last_left]);

    Leaf small{left, leaf.first, split.left, 0, {}, {}};
    Leaf large{right, leaf.first + split.left.count(), leaf.total - split.left, 0, {}, {}};
    if (small.total.count() > large.total.count()) std::swap(small, large);
    large.histograms = std::move(leaf.histograms);
    if (!is_last && can_split(large)) {
      examine(small, sees_everything() ? &large : nullptr);
      if (!sees_everything()) examine(large, nullptr);
    }
    leaf = std::move(small);
    return large;
  }

  // Keeps the rows of each side in order, so that their codes are read front to back.
  void partition(const Leaf& leaf, const std::uint8_t* codes, const std::uint8_t* goes_left) {
    std::int32_t *const rows = &rows_[leaf.first], *const spare = spare_rows_.data();
    Index n_left = 0, n_right = 0;
    for (Index k = 0, count = leaf.total.count(); k < count; ++k) {
      const std::int32_t row = rows[k], is_left = goes_left[codes[row]];
      rows[n_left] = spare[n_right] = row;
      n_left += is_left, n_right += 1 - is_left;
    }
    std::copy_n(spare, n_right, rows + n_left);
  }

  // Finds the leaf's split. A sibling comes with its parent's histograms, and so gets its own, and
  // its split, by subtraction.
  void examine(Leaf& leaf, Leaf* sibling) {
    if (!can_split(leaf) && !sibling) return;
    for (Index k = 0; !sees_everything() && k < shape_.seen_inputs; ++k) {
      std::swap(drawn_[k], drawn_[k + random_() % (drawn_.size() - k)]);
    }
    if (pool_.empty()) pool_.emplace_back(offsets_.back());
    leaf.histograms = std::move(pool_.back());
    pool_.pop_back();

    const Index groups = ceil_div(shape_.seen_inputs, kGroup);
    const bool is_threaded = leaf.total.count() * shape_.seen_inputs >= kThreadedWork;
    const Index tasks = is_threaded ? groups : 1, each = is_threaded ? kGroup : shape_.seen_inputs;
    std::vector<SplitSearch> own(tasks, {leaf.total, rules_});
    std::vector<SplitSearch> others(sibling ? tasks : 0,
                                    {(sibling ? *sibling : leaf).total, rules_});
    workers_.parallel_for(tasks, [&](Index task) {
      const Index end = std::min((task + 1) * each, shape_.seen_inputs);
      for (Index k = task * each; k < end; ++k) {
        if (k % kGroup == 0) fill(leaf, &drawn_[k], std::min(kGroup, end - k));
        const Index place = drawn_[k];
        const Sums* histogram = &leaf.histograms[offsets_[place]];
        if (can_split(leaf)) own[task].offer(place, inputs_[place], histogram);
        if (!sibling) continue;
        Sums* rest = &sibling->histograms[offsets_[place]];
        for (Index bin = 0; bin <= inputs_[place].bins; ++bin)
          rest[bin] = rest[bin] - histogram[bin];
        others[task].offer(place, inputs_[place], rest);
      }
    });
    adopt(leaf, own);
    if (sibling) adopt(*sibling, others);
  }

  void adopt(Leaf& leaf, const std::vector<SplitSearch>& searches) {
    leaf.split = searches[0].best;
    for (const SplitSearch& search : searches) {
      if (search.best.score > leaf.split.score) leaf.split = search.best;
    }
    leaf.gain =
        leaf.split.input < 0 ? 0 : leaf.split.score - SplitSearch(leaf.total, rules_).best.score;
    if (leaf.gain <= 0 || !sees_everything()) release(leaf);
  }

  void fill(Leaf& leaf, const Index* places, Index count) const {
    constexpr void (Grower::* kFills[])(Leaf&, const Index*)
        const = {&Grower::fill<1>, &Grower::fill<2>, &Grower::fill<3>, &Grower::fill<kGroup>};
    (this->*kFills[count - 1])(leaf, places);
  }

  template <Index kCount>
  void fill(Leaf& leaf, const Index* places) const {
    const std::uint8_t* codes[kCount];
    Sums* histograms[kCount];
    for (Index j = 0; j < kCount; ++j) {
      codes[j] = inputs_[places[j]].codes.data();
      histograms[j] = &leaf.histograms[offsets_[places[j]]];
      std::fill_n(histograms[j], inputs_[places[j]].bins + 1, Sums{});
    }
    const Sums* const of_rows = of_rows_;
    for (const std::int32_t *row = &rows_[leaf.first], *end = row + leaf.total.count(); row < end;
         ++row) {
      const Sums sums = of_rows[*row];
      for (Index j = 0; j < kCount; ++j) histograms[j][codes[j][*row]] += sums;
    }
  }

  const std::vector<BinnedInput>& inputs_;
  const TreeShape shape_;
  Workers& workers_;
  std::mt19937_64 random_;
  Indices drawn_, offsets_{0};
  std::vector<std::int32_t> rows_, spare_rows_;  // each leaf's are a run of rows_
  std::vector<Histograms> pool_;
  const Sums* of_rows_ = nullptr;
  SplitRules rules_{};
};

}  // namespace shiftmatch::trees
