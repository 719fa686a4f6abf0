// The inputs of boosted trees, each cut into at most 255 bins, and one more for its gaps.
#pragma once

#include <cmath>
#include <limits>

#include "base/workers.hpp"

namespace shiftmatch::trees {

constexpr Index kMostBins = 255;

// Whether x is the code of a category. Any other value counts as a gap.
inline bool is_code(double x) { return 0 <= x && x < kMostBins; }

struct BinnedInput {
  bool is_category = false, has_gaps = false;
  Index bins = 1;                   // which is also the gaps' code
  std::vector<double> edges;        // a number's: the greatest value of each bin
  std::vector<std::uint8_t> codes;  // of each row
};

// Edges lie halfway between neighbouring values. Too many values are cut at weighted quantiles.
inline std::vector<double> find_edges(std::vector<std::pair<double, double>> weighted) {
  std::sort(weighted.begin(), weighted.end());
  Index distinct = 0;
  double total = 0, passed = 0;
  for (Index i = 0; i < length(weighted); ++i) {
    distinct += i == 0 || weighted[i - 1].first < weighted[i].first;
    total += weighted[i].second;
  }
  std::vector<double> edges;
  double next = 1;  // the quantile, of kMostBins, after which the next edge comes
  for (Index i = 0; i + 1 < length(weighted) && length(edges) + 1 < kMostBins; ++i) {
    const double low = weighted[i].first, high = weighted[i + 1].first;
    const double quantile = (passed += weighted[i].second) / total * kMostBins;
    if (low == high || (distinct > kMostBins && quantile < next)) continue;
    const double middle = low / 2 + high / 2;
    edges.push_back(middle < high ? middle : low);
    next = std::floor(quantile) + 1;
  }
  edges.push_back(std::numeric_limits<double>::max());
  return edges;
}

// The number of edges under x, without a branch that the CPU would mispredict.
inline Index bin_of(const std::vector<double>& edges, double x) {
  Index first = 0;
  for (Index count = length(edges); count > 1; count -= count / 2) {
    first += (edges[first + count / 2 - 1] < x) * (count / 2);
  }
  return first;
}

inline BinnedInput bin_input(const double* values, const double* weights, Index rows,
                             bool is_category) {
  constexpr Index kSortedRows = 1 << 15;
  BinnedInput input;
  input.is_category = is_category;
  std::vector<std::pair<double, double>> weighted;
  for (Index i = 0; i < rows; ++i) {
    if (is_category && is_code(values[i])) {
      input.bins = std::max(input.bins, static_cast<Index>(values[i]) + 1);
    }
    // Steps of the golden ratio spread a sample evenly, whatever period the rows have.
    const double draw = static_cast<double>(i * 0x9E3779B97F4A7C15u >> 11) * 0x1p-53;
    if (!is_category && !std::isnan(values[i]) && draw * rows < kSortedRows) {
      weighted.emplace_back(values[i], weights[i]);
    }
  }
  if (!is_category) input.bins = length(input.edges = find_edges(std::move(weighted)));
  for (Index i = 0; i < rows; ++i) {
    const double x = values[i];
    const bool is_gap = is_category ? !is_code(x) : std::isnan(x);
    input.has_gaps |= is_gap;
    input.codes.push_back(static_cast<std::uint8_t>(is_gap        ? input.bins
                                                    : is_category ? static_cast<Index>(x)
                                                                  : bin_of(input.edges, x)));
  }
  return input;
}

// `columns` has a row for each input, with the categories first.
inline std::vector<BinnedInput> bin_inputs(Dense<double> columns, const double* weights,
                                           Index n_categories, Workers& workers) {
  std::vector<BinnedInput> inputs(columns.size);
  workers.parallel_for(columns.size, [&](Index j) {
    inputs[j] = bin_input(columns.row(j), weights, columns.dim, j < n_categories);
  });
  return inputs;
}

}  // namespace shiftmatch::trees
