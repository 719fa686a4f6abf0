// An ensemble's prediction. Each member maps the rows, sums its terms and calibrates them, and the
// vote pools that: as ln sum(w p) for classes, and as sum(w f) for a quantity.
#pragma once

#include <optional>

#include "predict/terms.hpp"

namespace shiftmatch::predict {

// x -> softened(((x[columns] - origin) scale) directions), with an origin and a scale for each
// domain, as in shiftmatch/base/transforms.py.
template <class T>
struct RowMap {
  Indices columns;
  Matrix<T> origins, scales;  // for the sources, the targets, and then each of `ids`
  std::vector<std::int64_t> ids;
  std::optional<LinearMap<T>> directions;
  std::optional<double> softening;

  Strip<T> apply(Dense<T> rows, const std::int64_t* domains) const {
    Strip<T> moved(rows.size, length(columns));
    const bool has_all = columns.back() + 1 == moved.dim;
    for (Index i = 0; i < rows.size; ++i) {
      const Index named = std::find(ids.begin(), ids.end(), domains[i]) - ids.begin();
      const Index own = named < length(ids) ? 2 + named : domains[i] < 0;
      const T *x = rows.row(i), *origin = origins[own], *scale = scales[own];
      T* __restrict out = moved.row(i);
      for (Index k = 0; has_all && k < moved.dim; ++k) out[k] = (x[k] - origin[k]) * scale[k];
      for (Index k = 0; !has_all && k < moved.dim; ++k) {
        out[k] = (x[columns[k]] - origin[k]) * scale[k];
      }
    }
    if (!directions) return moved;
    Strip<T> projected = directions->apply(moved);
    for (Index i = 0; softening && i < rows.size; ++i) {
      T* z = projected.row(i);
      const double squared = dot(z, z, projected.dim) + *softening;
      const auto factor = static_cast<T>(squared > 0 ? 1 / std::sqrt(squared) : 1);
      for (Index k = 0; k < projected.dim; ++k) z[k] *= factor;
    }
    return projected;
  }
};

// ln sum(exp(values[k * step])). The largest value costs no power.
inline double log_sum_exp(const double* values, Index count, Index step) {
  Index top = 0;
  for (Index k = 1; k < count; ++k) top = values[k * step] > values[top * step] ? k : top;
  double sum = 1;
  for (Index k = 0; k < count; ++k) {
    if (k != top) sum += std::exp(values[k * step] - values[top * step]);
  }
  return values[top * step] + std::log(sum);
}

struct Calibration {
  std::vector<double> slopes, offsets, smoothing;  // the last may be empty

  // Sets the log-probabilities, or the quantity. One score f of two classes stands for (-f, f).
  void apply(const double* scores, Index n_scores, double* out) const {
    const Index k = length(slopes);
    for (Index c = 0; c < k; ++c) {
      out[c] = slopes[c] * (n_scores == k ? scores[c] : (2 * c - 1) * scores[0]) + offsets[c];
    }
    if (k == 1) return;
    const double total = log_sum_exp(out, k, 1);
    for (Index c = 0; c < k; ++c) out[c] -= total;
    const double kept = 1 - std::accumulate(smoothing.begin(), smoothing.end(), 0.0);
    for (Index c = 0; kept < 1 && c < k; ++c) {
      out[c] = std::log(kept * std::exp(out[c]) + smoothing[c]);
    }
  }
};

template <class T>
struct Member {
  std::optional<RowMap<T>> map;
  bool reads_gaps;
  std::vector<std::unique_ptr<Term<T>>> terms;
  std::vector<double> intercept;
  Calibration calibration;
  double weight;

  Matrix<double> scores(Batch<T> batch, Workers& workers) const {
    std::optional<Strip<T>> mapped;
    if (map) {
      mapped.emplace(map->apply(reads_gaps ? batch.with_gaps : batch.rows, batch.domains));
      batch.rows = batch.with_gaps = mapped->view();
    }
    Matrix<double> sums(batch.rows.size, length(intercept));
    for (Index i = 0; i < sums.rows; ++i) std::copy(intercept.begin(), intercept.end(), sums[i]);
    for (const auto& term : terms) term->add_scores(batch, sums, workers);
    return sums;
  }
};

// As a term, it is one member of another vote.
template <class T>
struct Vote : Term<T> {
  std::vector<Member<T>> members;
  Calibration calibration;

  Index outputs() const { return length(calibration.slopes); }

  void pool(const Batch<T>& batch, double* out, Workers& workers) const {
    const Index k = outputs(), size = batch.rows.size * k;
    Matrix<double> parts(length(members), size);
    for (Index m = 0; m < parts.rows; ++m) {
      const Matrix<double> scores = members[m].scores(batch, workers);
      for (Index i = 0; i < scores.rows; ++i) {
        members[m].calibration.apply(scores[i], scores.columns, parts[m] + i * k);
      }
      const double weight = members[m].weight, log_weight = k > 1 ? std::log(weight) : 0;
      for (Index j = 0; j < size; ++j)
        parts[m][j] = k > 1 ? parts[m][j] + log_weight : weight * parts[m][j];
    }
    for (Index j = 0; j < size; ++j) {
      out[j] = k > 1 ? log_sum_exp(parts[0] + j, parts.rows, size) : 0;
      for (Index m = 0; k == 1 && m < parts.rows; ++m) out[j] += parts[m][j];
    }
  }

  void add_scores(const Batch<T>& batch, Matrix<double>& scores, Workers& workers) const override {
    Matrix<double> pooled(scores.rows, outputs());
    std::vector<double> row(outputs());
    pool(batch, pooled.values.data(), workers);
    for (Index i = 0; i < scores.rows; ++i) {
      calibration.apply(pooled[i], outputs(), row.data());
      for (Index c = 0; c < outputs(); ++c) scores[i][c] += row[c];
    }
  }
};

// Pools any number of rows, a strip at a time. `all` has them as one batch.
template <class T>
void pool_rows(const Vote<T>& vote, const Batch<T>& all, double* out, Workers& workers) {
  workers.parallel_for(ceil_div(all.rows.size, kStripRows), [&](Index task) {
    const Index first = task * kStripRows;
    const Batch<T> batch{all.rows.slice(first, kStripRows), all.with_gaps.slice(first, kStripRows),
                         all.domains + first, all.given, first};
    vote.pool(batch, out + first * vote.outputs(), workers);
  });
}

}  // namespace shiftmatch::predict
