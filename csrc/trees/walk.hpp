// Predictions of boosted trees, for up to 128 rows at once.
//
// A set of rows is a mask of bits. One table has, for each question that any node asks, the rows
// that go right. A tree then splits sets, at the same cost for all rows as for one.
#pragma once

#include <stdexcept>
#include <utility>

#include "trees/forest.hpp"

namespace shiftmatch::trees {

struct RowSet {
  static constexpr Index kRows = 128;
  std::uint64_t words[2] = {};

  void add(Index row) { words[row / 64] |= std::uint64_t{1} << row % 64; }
  void operator|=(RowSet other) { words[0] |= other.words[0], words[1] |= other.words[1]; }
  RowSet operator&(RowSet other) const {
    return {{words[0] & other.words[0], words[1] & other.words[1]}};
  }
  RowSet operator~() const { return {{~words[0], ~words[1]}}; }
};

class Forest {
 public:
  // `starts` has each tree's root, and then the number of nodes. Throws unless they are sound.
  Forest(const Tree& stored, const Indices& starts, Inputs inputs, Index features, Index outputs)
      : inputs_(std::move(inputs)), outputs_(outputs) {
    if (!inputs_.is_sound(features) || outputs <= 0 || !stored.is_sound(starts, inputs_.count())) {
      throw std::invalid_argument(
          "A tree's nodes must be of its inputs, and point forwards in it.");
    }
    list_questions(stored);
    for (Index tree = 0; tree + 1 < length(starts); ++tree) {
      add_tree(stored, starts[tree], starts[tree + 1]);
    }
  }

  // Adds the scores of at most RowSet::kRows rows to `sums`.
  template <class T>
  void add_scores(Dense<T> rows, double* sums, Workers& workers) const {
    const std::vector<RowSet> table = answers(rows);
    std::vector<RowSet> reached(largest_);
    RowSet all;
    for (Index i = 0; i < rows.size; ++i) all.add(i);
    for (Index tree = 0; tree < length(trees_); ++tree) {
      if (tree % 4096 == 4095) workers.check_interrupt();
      const auto& [branches, leaves] = trees_[tree];
      double* column = sums + tree % outputs_;
      if (rows.size == 1) {
        Index at = 0;
        while (at < length(branches))
          at = branches[at].child[table[branches[at].question].words[0] & 1];
        *column += leaves[at - length(branches)];
        continue;
      }
      reached[0] = all;
      for (Index at = 0; at < length(branches); ++at) {
        const RowSet here = std::exchange(reached[at], {}), right = table[branches[at].question];
        reached[branches[at].child[0]] |= here & ~right;
        reached[branches[at].child[1]] |= here & right;
      }
      for (Index leaf = 0; leaf < length(leaves); ++leaf) {
        const RowSet here = std::exchange(reached[length(branches) + leaf], {});
        for (Index w = 0; w < 2; ++w) {
          for (std::uint64_t bits = here.words[w]; bits != 0; bits &= bits - 1) {
            column[(64 * w + __builtin_ctzll(bits)) * outputs_] += leaves[leaf];
          }
        }
      }
    }
  }

 private:
  struct Branch {
    std::int32_t question, child[2];
  };
  // Its branches are numbered first, and then its leaves.
  struct Flat {
    std::vector<Branch> branches;
    std::vector<double> leaves;
  };
  // Each edge of a number has two questions: one sends the gaps left, and the other right.
  struct Numbers {
    std::vector<double> edges{std::numeric_limits<double>::infinity()};
    Index first_question = 0;
  };
  struct Categories {
    Index question;
    bool gaps_go_right;
    std::vector<std::uint8_t> codes;  // those that go the other way than the gaps
  };

  void list_questions(const Tree& stored) {
    numbers_.resize(inputs_.count());
    for (Index at = 0; at < length(stored.nodes); ++at) {
      const Node& node = stored.nodes[at];
      if (node.input >= 0 && node.set < 0) numbers_[node.input].edges.push_back(stored.values[at]);
    }
    for (auto& [edges, first_question] : numbers_) {
      std::sort(edges.begin(), edges.end());
      edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
      first_question = std::exchange(questions_, questions_ + 2 * length(edges));
    }
    categories_.resize(inputs_.count());
  }

  Index question_of(const Tree& stored, Index at) {
    const Node& node = stored.nodes[at];
    const bool gaps_go_right = node.child[2] == node.child[1];
    if (node.set < 0) {
      const Numbers& own = numbers_[node.input];
      return own.first_question + 2 * bin_of(own.edges, stored.values[at]) + gaps_go_right;
    }
    Categories& own =
        categories_[node.input].emplace_back(Categories{questions_++, gaps_go_right, {}});
    for (Index code = 0; code < kMostBins; ++code) {
      const bool goes_left = stored.sets[node.set * kSetBytes + code / 8] >> code % 8 & 1;
      if (goes_left == gaps_go_right) own.codes.push_back(static_cast<std::uint8_t>(code));
    }
    return own.question;
  }

  void add_tree(const Tree& stored, Index first, Index end) {
    std::vector<std::int32_t> numbers(end - first);
    std::int32_t next = 0;
    for (const bool is_leaf : {false, true}) {
      for (Index at = first; at < end; ++at) {
        if ((stored.nodes[at].input < 0) == is_leaf) numbers[at - first] = next++;
      }
    }
    Flat& flat = trees_.emplace_back();
    for (Index at = first; at < end; ++at) {
      const Node& node = stored.nodes[at];
      if (node.input < 0) {
        flat.leaves.push_back(stored.values[at]);
      } else {
        flat.branches.push_back({static_cast<std::int32_t>(question_of(stored, at)),
                                 {numbers[node.child[0] - first], numbers[node.child[1] - first]}});
      }
    }
    largest_ = std::max(largest_, end - first);
  }

  template <class T>
  std::vector<RowSet> answers(Dense<T> rows) const {
    std::vector<RowSet> table(questions_);
    double values[RowSet::kRows];
    for (Index input = 0, k = 0; input < inputs_.count(); ++input) {
      std::fill_n(values, rows.size, 0.0);
      for (; k < length(inputs_.places) && inputs_.places[k] == input; ++k) {
        for (Index i = 0; i < rows.size; ++i)
          values[i] += inputs_.factors[k] * rows.row(i)[inputs_.columns[k]];
      }
      if (length(numbers_[input].edges) > 1) answer(numbers_[input], values, rows.size, table);
      if (!categories_[input].empty()) answer(categories_[input], values, rows.size, table);
    }
    return table;
  }

  static void answer(const Numbers& own, const double* values, Index count,
                     std::vector<RowSet>& table) {
    RowSet* const pairs = &table[own.first_question];
    RowSet gaps, above;
    for (Index i = 0; i < count; ++i) {
      (std::isnan(values[i]) ? gaps : pairs[2 * bin_of(own.edges, values[i])]).add(i);
    }
    for (Index edge = length(own.edges) - 1; edge >= 0; --edge) {
      const RowSet in_bin = pairs[2 * edge];
      pairs[2 * edge] = pairs[2 * edge + 1] = above;
      pairs[2 * edge + 1] |= gaps;
      above |= in_bin;
    }
  }

  static void answer(const std::vector<Categories>& asked, const double* values, Index count,
                     std::vector<RowSet>& table) {
    RowSet by_code[kMostBins];
    for (Index i = 0; i < count; ++i) {
      if (is_code(values[i])) by_code[static_cast<Index>(values[i])].add(i);
    }
    for (const Categories& own : asked) {
      RowSet others;
      for (const std::uint8_t code : own.codes) others |= by_code[code];
      table[own.question] = own.gaps_go_right ? ~others : others;
    }
  }

  Inputs inputs_;
  Index outputs_, questions_ = 0, largest_ = 0;
  std::vector<Numbers> numbers_;                     // for each input
  std::vector<std::vector<Categories>> categories_;  // likewise
  std::vector<Flat> trees_;
};

}  // namespace shiftmatch::trees
