// Boosted trees as the flat arrays that model files hold, and their predictions.
//
// A row's score for output k is the sum of the leaves that it reaches in the trees k, k + outputs,
// and so on. A node's children come after it and within its tree, so every walk ends.
#pragma once

#include <stdexcept>

#include "trees/bins.hpp"

namespace shiftmatch::trees {

constexpr Index kSetBytes = (kMostBins + 1) / 8;

// A row of the nodes' array.
struct Node {
  std::int32_t input;     // negative in a leaf
  std::int32_t child[3];  // for the left, for the right, and for a gap
  std::int32_t set;       // of the codes that go left; negative if the input is a number
};

// The arrays of one tree, or of several one after another.
struct Tree {
  std::vector<Node> nodes;
  std::vector<double> values;      // a leaf's value, or the greatest number that goes left
  std::vector<std::uint8_t> sets;  // a bit for each code, the lowest first

  Index add_leaf() {
    nodes.push_back({-1, {0, 0, 0}, -1});
    values.push_back(0);
    return length(nodes) - 1;
  }

  void set_split(Index node, Index input, Index left, Index right, bool gaps_go_left) {
    const auto narrow = [](Index value) { return static_cast<std::int32_t>(value); };
    nodes[node] = {
        narrow(input), {narrow(left), narrow(right), narrow(gaps_go_left ? left : right)}, -1};
  }

  void set_codes(Index node, const std::uint8_t* goes_left) {
    nodes[node].set = static_cast<std::int32_t>(length(sets) / kSetBytes);
    for (Index code = 0; code <= kMostBins; ++code) {
      if (code % 8 == 0) sets.push_back(0);
      sets.back() |= goes_left[code] << code % 8;
    }
  }

  void append(const Tree& other) {
    const Index first = length(nodes), first_set = length(sets) / kSetBytes;
    for (Node node : other.nodes) {
      for (std::int32_t& child : node.child) child += node.input < 0 ? 0 : first;
      node.set += node.set < 0 ? 0 : first_set;
      nodes.push_back(node);
    }
    values.insert(values.end(), other.values.begin(), other.values.end());
    sets.insert(sets.end(), other.sets.begin(), other.sets.end());
  }
};

// Input places[k] is the sum of factors[k] times feature columns[k].
struct Inputs {
  Indices columns, places;
  std::vector<double> factors;

  Index count() const { return places.back() + 1; }

  bool is_sound(Index features) const {
    const auto is_feature = [&](Index column) { return 0 <= column && column < features; };
    return !places.empty() && places.size() == columns.size() && places.size() == factors.size() &&
           places[0] == 0 && places.back() < length(places) &&
           std::is_sorted(places.begin(), places.end()) &&
           std::all_of(columns.begin(), columns.end(), is_feature);
  }
};

// Trees in the form that is quickest to walk: every node takes the same steps, without a branch.
class Forest {
 public:
  // `starts` has each tree's root, and then the number of nodes. Throws unless they are sound.
  Forest(const Tree& stored, Indices starts, Inputs inputs, Index features, Index outputs)
      : starts_(std::move(starts)), inputs_(std::move(inputs)), outputs_(outputs) {
    require(inputs_.is_sound(features) && outputs > 0 && !starts_.empty() && starts_[0] == 0 &&
            starts_.back() == length(stored.nodes) && starts_.back() == length(stored.values));
    for (Index tree = 0; tree + 1 < length(starts_); ++tree) {
      require(starts_[tree] < starts_[tree + 1] && starts_[tree + 1] <= starts_.back());
      for (Index at = starts_[tree]; at < starts_[tree + 1]; ++at) {
        steps_.push_back(step_of(stored, at, starts_[tree + 1]));
      }
    }
  }

  // Adds the scores of a few rows to `sums`. They go through one tree at a time, so that it stays
  // in the first-level cache.
  template <class T>
  void add_scores(Dense<T> rows, double* sums, Workers& workers) const {
    const Index width = inputs_.count(), grouped = rows.size / kTogether * kTogether;
    // A group of rows has its cells input by input. Each row that is left over is a group of one.
    std::vector<Cell> cells(rows.size * width);
    for (Index i = 0; i < rows.size; ++i) {
      const Index together = i < grouped ? kTogether : 1;
      gather(rows.row(i), &cells[i / together * together * width + i % together], together);
    }
    for (Index tree = 0; tree + 1 < length(starts_); ++tree) {
      if (tree % 1024 == 1023) workers.check_interrupt();
      double* column = sums + tree % outputs_;
      for (Index i = 0; i < grouped; i += kTogether) {
        walk<kTogether>(starts_[tree], &cells[i * width], column + i * outputs_);
      }
      for (Index i = grouped; i < rows.size; ++i) {
        walk<1>(starts_[tree], &cells[i * width], column + i * outputs_);
      }
    }
  }

 private:
  static constexpr Index kTogether = 8;  // rows, whose loads overlap
  static constexpr std::uint32_t kOther = kMostBins, kGap = kOther + 1;

  struct Cell {
    double number;
    std::uint32_t code;  // kOther or kGap, unless the number could be a category's code
  };

  // A row goes right if its number is over `threshold`, or its code is in `right_set`. A leaf leads
  // to itself.
  struct alignas(64) Step {
    double threshold;  // or a leaf's value
    std::uint32_t input, child[2];
    std::uint32_t right_set[kGap / 32 + 1];
  };

  static void require(bool condition) {
    if (!condition) {
      throw std::invalid_argument("A tree has a node that points outside it, or backwards.");
    }
  }

  Step step_of(const Tree& stored, Index at, Index end) const {
    const Node& node = stored.nodes[at];
    const auto place = [](Index value) { return static_cast<std::uint32_t>(value); };
    if (node.input < 0) return {stored.values[at], 0, {place(at), place(at)}, {}};
    const auto follows = [&](Index child) { return at < child && child < end; };
    require(node.input < inputs_.count() && node.set < length(stored.sets) / kSetBytes &&
            std::all_of(node.child, node.child + 3, follows));
    Step step{node.set < 0 ? stored.values[at] : std::numeric_limits<double>::infinity(),
              place(node.input),
              {place(node.child[0]), place(node.child[1])},
              {}};
    const std::uint32_t gaps_go_right = node.child[2] == node.child[1];
    step.right_set[kGap / 32] = gaps_go_right << kGap % 32;
    for (std::uint32_t code = 0; node.set >= 0 && code <= kOther; ++code) {
      const bool goes_left = stored.sets[node.set * kSetBytes + code / 8] >> code % 8 & 1;
      step.right_set[code / 32] |= (code == kOther ? gaps_go_right : !goes_left) << code % 32;
    }
    return step;
  }

  template <class T>
  void gather(const T* row, Cell* cells, Index stride) const {
    for (Index k = 0; k < length(inputs_.places); ++k) {
      cells[inputs_.places[k] * stride].number += inputs_.factors[k] * row[inputs_.columns[k]];
    }
    for (Index input = 0; input < inputs_.count(); ++input) {
      const double x = cells[input * stride].number;
      cells[input * stride].code =
          is_code(x) ? static_cast<std::uint32_t>(x) : kOther + std::isnan(x);
    }
  }

  template <Index kRows>
  void walk(Index root, const Cell* cells, double* column) const {
    std::uint32_t at[kRows];
    std::fill_n(at, kRows, static_cast<std::uint32_t>(root));
    for (std::uint32_t moved = 1; moved != 0;) {
      moved = 0;
      for (Index r = 0; r < kRows; ++r) {
        const Step& step = steps_[at[r]];
        const Cell& cell = cells[step.input * kRows + r];
        const std::uint32_t in_set = step.right_set[cell.code / 32] >> cell.code % 32 & 1;
        const std::uint32_t next = step.child[(cell.number > step.threshold) | in_set];
        moved |= next ^ at[r];
        at[r] = next;
      }
    }
    for (Index r = 0; r < kRows; ++r) column[r * outputs_] += steps_[at[r]].threshold;
  }

  std::vector<Step> steps_;
  Indices starts_;
  Inputs inputs_;
  Index outputs_;
};

}  // namespace shiftmatch::trees
