// The binding of predictions: copies a shiftmatch.kernels.terms.VoteTerm, and pools rows by it.
#include "predict/vote.hpp"
#include "python/bindings.hpp"

namespace shiftmatch {
namespace {

using namespace predict;

void require_sizes(bool condition) { require(condition, "A model's sizes do not agree."); }

trees::Forest read_forest(Fields term, Index width, Index outputs) {
  constexpr Index kFields = sizeof(trees::Node) / sizeof(std::int32_t);
  const auto numbers = term.copy<std::int32_t>("nodes");
  trees::Tree stored{{}, term.copy<double>("values"), term.copy<std::uint8_t>("sets")};
  for (Index k = 0; k + kFields <= length(numbers); k += kFields) {
    const std::int32_t* node = &numbers[k];
    stored.nodes.push_back({node[0], {node[1], node[2], node[3]}, node[4]});
  }
  trees::Inputs inputs{term.copy<Index>("columns"), term.copy<Index>("places"),
                       term.copy<double>("factors")};
  return {stored, term.copy<Index>("starts"), std::move(inputs), width, outputs};
}

Calibration read_calibration(Fields given) {
  Calibration out{given.copy<double>("slopes"), given.copy<double>("offsets"), {}};
  if (given.has("smoothing")) out.smoothing = given.copy<double>("smoothing");
  require_sizes(!out.slopes.empty() && out.offsets.size() == out.slopes.size() &&
                (out.smoothing.empty() || out.smoothing.size() == out.slopes.size()));
  return out;
}

template <class T>
class Plan {
 public:
  Plan(py::handle vote, Index width) : width_(width), vote_(read_vote({vote}, width)) {}

  py::array pool(py::handle rows, py::handle with_gaps, const Contiguous<std::int64_t>& domains,
                 const py::list& scores, int threads) const {
    const py::tuple held(scores);  // which no other thread can empty
    std::vector<Dense<double>> given;
    const Batch<T> all{dense_view<T>(rows), dense_view<T>(with_gaps), domains.data(), &given, 0};
    const Index n = all.rows.size;
    require_sizes(all.rows.dim == width_ && all.with_gaps.dim == width_ &&
                  all.with_gaps.size == n && domains.size() == n &&
                  held.size() == given_outputs_.size());
    for (const Index outputs : given_outputs_) {
      given.push_back(dense_view<double>(held[given.size()]));
      require_sizes(given.back().size == n && given.back().dim == outputs);
    }
    Contiguous<double> out({n, vote_->outputs()});
    double* pooled = out.mutable_data();
    run(threads, [&](Workers& workers) { pool_rows(*vote_, all, pooled, workers); });
    return out;
  }

 private:
  std::unique_ptr<Vote<T>> read_vote(Fields given, Index width) {
    auto vote = std::make_unique<Vote<T>>();
    vote->calibration = read_calibration(given.part("calibration"));
    for (const py::handle member : given.value<py::list>("members")) {
      vote->members.push_back(read_member({member}, width, vote->outputs()));
    }
    require_sizes(!vote->members.empty() || vote->outputs() == 1);
    return vote;
  }

  Member<T> read_member(Fields given, Index width, Index outputs) {
    Member<T> member{{},
                     false,
                     {},
                     given.copy<double>("intercept"),
                     read_calibration(given.part("calibration")),
                     given.value<double>("weight")};
    const Index n_scores = length(member.intercept);
    require_sizes(length(member.calibration.slopes) == outputs &&
                  (n_scores == outputs || (n_scores == 1 && outputs == 2)));
    if (given.has("map")) {
      const RowMap<T>& map = member.map.emplace(read_map(given.part("map"), width));
      width = map.directions ? map.directions->outputs() : length(map.columns);
    }
    for (const py::handle term : given.value<py::list>("terms")) {
      member.terms.push_back(read_term({term}, width, n_scores));
      member.reads_gaps |= dynamic_cast<TreeTerm<T>*>(member.terms.back().get()) != nullptr;
    }
    return member;
  }

  static RowMap<T> read_map(Fields given, Index width) {
    RowMap<T> map{given.copy<Index>("columns"),
                  Matrix<T>(given.matrix<double>("origins")),
                  Matrix<T>(given.matrix<double>("scales")),
                  given.copy<std::int64_t>("ids"),
                  {},
                  given.value<std::optional<double>>("softening")};
    if (given.has("directions")) map.directions.emplace(given.matrix<double>("directions"));
    const Indices& columns = map.columns;
    require_sizes(!columns.empty() && columns.front() >= 0 && columns.back() < width &&
                  std::adjacent_find(columns.begin(), columns.end(), std::greater_equal<>()) ==
                      columns.end() &&
                  (!map.directions || map.directions->inputs() == length(columns)));
    for (const Matrix<T>* part : {&map.origins, &map.scales}) {
      require_sizes(part->rows == 2 + length(map.ids) && part->columns == length(columns));
    }
    return map;
  }

  std::unique_ptr<Term<T>> read_term(Fields term, Index width, Index outputs) {
    const auto kind = py::type::of(term.object).attr("__name__").cast<std::string>();
    if (kind == "TreeTerm") return std::make_unique<TreeTerm<T>>(read_forest(term, width, outputs));
    if (kind == "GivenTerm") {
      given_outputs_.push_back(outputs);
      return std::make_unique<GivenTerm<T>>(length(given_outputs_) - 1);
    }
    if (kind == "VoteTerm") {
      auto vote = read_vote(term, width);
      require_sizes(vote->outputs() == outputs);
      return vote;
    }
    const Dense<double> coef = term.matrix<double>("coef");
    if (kind == "LinearTerm") {
      require_sizes(coef.size == width && coef.dim == outputs);
      return std::make_unique<LinearTerm<T>>(coef);
    }
    const Dense<T> points = term.matrix<T>("points");
    require_sizes(points.dim == width && coef.size == points.size && coef.dim == outputs);
    return std::make_unique<KernelTerm<T>>(points, coef, term.value<double>("gamma"));
  }

  Index width_;
  Indices given_outputs_;
  std::unique_ptr<Vote<T>> vote_;
};

template <class T>
void define_plan(py::module_& module, const char* name) {
  py::class_<Plan<T>>(module, name, py::module_local())
      .def(py::init<py::handle, Index>(), "vote"_a, "width"_a)
      .def("pool", &Plan<T>::pool, "rows"_a, "with_gaps"_a, "domains"_a, "given"_a, "threads"_a);
}

py::array bind_forest_sums(py::handle rows_object, py::handle term, Index outputs, int threads) {
  const Dense<double> rows = dense_view<double>(rows_object);
  const trees::Forest forest = read_forest({term}, rows.dim, outputs);
  Contiguous<double> out({rows.size, outputs});
  double* sums = out.mutable_data();
  std::fill_n(sums, out.size(), 0.0);
  run(threads, [&](Workers& workers) {
    workers.parallel_for(ceil_div(rows.size, kStripRows), [&](Index task) {
      const Index first = task * kStripRows;
      forest.add_scores(rows.slice(first, kStripRows), sums + first * outputs, workers);
    });
  });
  return out;
}

}  // namespace

void define_predictions(py::module_& module) {
  define_plan<float>(module, "SinglePlan");
  define_plan<double>(module, "DoublePlan");
  module.def("forest_sums", bind_forest_sums, "rows"_a, "term"_a, "outputs"_a, "threads"_a);
}

}  // namespace shiftmatch
