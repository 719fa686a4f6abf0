// The terms whose sum is a member's scores. shiftmatch/kernels/terms.py describes each.
#pragma once

#include "base/matrix.hpp"
#include "predict/panels.hpp"
#include "trees/walk.hpp"

namespace shiftmatch::predict {

// At most kStripRows rows, from row `first` of a call on.
template <class T>
struct Batch {
  Dense<T> rows, with_gaps;
  const std::int64_t* domains;
  const std::vector<Dense<double>>* given;  // the whole call's scores of the members outside
  Index first;
};

// It changes no state, so any number of threads may ask it at once.
template <class T>
struct Term {
  virtual ~Term() = default;
  virtual void add_scores(const Batch<T>& batch, Matrix<double>& scores,
                          Workers& workers) const = 0;
};

template <class T>
struct LinearTerm : Term<T> {
  LinearMap<T> map;

  explicit LinearTerm(Dense<double> coef) : map(coef) {}

  void add_scores(const Batch<T>& batch, Matrix<double>& scores, Workers&) const override {
    const Strip<T> found = map.apply(Strip<T>(batch.rows));
    for (Index k = 0; k < length(scores.values); ++k) scores.values[k] += found.values[k];
  }
};

template <class T>
struct KernelTerm : Term<T> {
  GaussianMap<T> map;

  KernelTerm(Dense<T> points, Dense<double> coef, double gamma) : map(points, coef, gamma) {}

  void add_scores(const Batch<T>& batch, Matrix<double>& scores, Workers& workers) const override {
    map.add_sums(batch.rows, scores.values.data(), workers);
  }
};

template <class T>
struct TreeTerm : Term<T> {
  static_assert(kStripRows <= trees::RowSet::kRows);
  trees::Forest forest;

  explicit TreeTerm(trees::Forest own) : forest(std::move(own)) {}

  void add_scores(const Batch<T>& batch, Matrix<double>& scores, Workers& workers) const override {
    forest.add_scores(batch.with_gaps, scores.values.data(), workers);
  }
};

template <class T>
struct GivenTerm : Term<T> {
  Index place;

  explicit GivenTerm(Index own) : place(own) {}

  void add_scores(const Batch<T>& batch, Matrix<double>& scores, Workers&) const override {
    const Dense<double> given = (*batch.given)[place].slice(batch.first, scores.rows);
    for (Index i = 0; i < scores.rows; ++i) {
      for (Index c = 0; c < scores.columns; ++c) scores[i][c] += given.row(i)[c];
    }
  }
};

}  // namespace shiftmatch::predict
