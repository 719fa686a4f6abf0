// Boosted trees as the flat arrays that model files hold.
//
// A row's score for output k is the sum of the leaves that it reaches in the trees k, k + outputs,
// and so on. A node's children come after it and within its tree, so every walk ends.
#pragma once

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

  // `starts` has each tree's root, and then the number of nodes.
  bool is_sound(const Indices& starts, Index inputs) const {
    if (starts.empty() || starts[0] != 0 || starts.back() != length(nodes) ||
        nodes.size() != values.size()) {
      return false;
    }
    for (Index tree = 0; tree + 1 < length(starts); ++tree) {
      const Index end = starts[tree + 1];
      if (starts[tree] >= end || end > length(nodes)) return false;
      for (Index at = starts[tree]; at < end; ++at) {
        const Node& node = nodes[at];
        const auto follows = [&](Index child) { return at < child && child < end; };
        if (node.input >= 0 &&
            (node.input >= inputs || node.set >= length(sets) / kSetBytes ||
             std::isnan(values[at]) || !std::all_of(node.child, node.child + 3, follows))) {
          return false;
        }
      }
    }
    return true;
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

}  // namespace shiftmatch::trees
