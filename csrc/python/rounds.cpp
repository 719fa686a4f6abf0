// The binding of DMM's rounds: reads each shiftmatch.dmm.plan.Plan, and returns its result's
// fields.
#include "dmm/rounds.hpp"

#include "python/bindings.hpp"

namespace shiftmatch {
namespace {

dmm::WeightStep read_weighting(Fields step) {
  const dmm::WeightStep out{
      step.value<double>("max_weight"), step.value<double>("least_class_weight"),
      step.value<double>("ridge"),      step.value<double>("loss_factor"),
      step.value<double>("tolerance"),  step.value<bool>("centres_loss"),
      step.value<Index>("period")};
  require(out.max_weight >= 1 && out.period >= 1,
          "A plan's max_weight and period must be at least 1.");
  return out;
}

dmm::LabelStep read_labelling(Fields step, Index n_target, Index n_classes) {
  const dmm::LabelStep out{sparse_view<double>(step.value<py::tuple>("graph")),
                           step.vector<double>("shares", n_classes),
                           step.value<double>("temperature"),
                           step.value<double>("smoothing"),
                           step.value<double>("balancing"),
                           step.value<double>("pseudo_weight"),
                           step.value<Index>("smoothing_steps"),
                           step.value<Index>("turns")};
  require(out.graph.size == n_target && out.graph.dim == n_target && out.turns > 0,
          "A plan's graph must fit its target.");
  return out;
}

template <class T>
void check_rows(const dmm::Plan<T>& plan) {
  bool trains = false;
  for (Index i = 0; i < plan.points.size; ++i) {
    const bool known = 0 <= plan.codes[i] && plan.codes[i] < plan.n_classes;
    require(i < plan.n_source ? known && plan.weights[i] > 0
                              : known || (plan.codes[i] == dmm::kUnknown && plan.weights[i] == 0),
            "A plan's source rows need a class and a weight, and its unlabelled rows neither.");
    trains |= i < plan.n_source && !plan.held_out[i];
  }
  require(trains, "A plan must not hold out its whole source.");
  for (Index round = 0; round < plan.phases.size; ++round) {
    const double* row = plan.phases.row(round);
    require(std::all_of(row, row + plan.phases.dim, [](double x) { return 0 <= x && x < 1; }),
            "A plan's phases must lie in [0, 1).");
  }
}

template <class T>
dmm::Plan<T> read_plan(Fields given) {
  dmm::Plan<T> plan{};
  plan.points = given.matrix<T>("points");
  plan.n_source = given.value<Index>("n_source");
  plan.n_classes = given.value<Index>("n_classes");
  plan.is_blind = given.value<bool>("is_blind");
  plan.codes = given.vector<std::int64_t>("codes", plan.points.size);
  plan.weights = given.vector<double>("weights", plan.points.size);
  plan.held_out = given.vector<bool>("held_out", plan.points.size);
  plan.start = given.matrix<T>("start");
  plan.phases = given.matrix<double>("phases");
  plan.softening = given.value<std::optional<double>>("softening");
  plan.gamma = given.value<std::optional<double>>("gamma");
  plan.gamma_factor = given.value<double>("gamma_factor");
  plan.C = given.value<double>("C");
  plan.mmd_weight = given.value<double>("mmd_weight");
  plan.round_tolerance = given.value<double>("round_tolerance");
  plan.tolerance = given.value<double>("tolerance");
  plan.cache_bytes = given.value<double>("cache_bytes");
  plan.two_step = given.value<bool>("two_step");
  plan.records = given.value<bool>("records");
  plan.projecting = {given.value<double>("step_length"),
                     given.value<std::optional<Index>>("batch_size")};
  require(0 < plan.n_source && plan.n_source < plan.points.size && plan.n_classes > 1 &&
              plan.start.size > 0 && plan.start.size <= plan.start.dim &&
              plan.start.dim == plan.points.dim && plan.phases.dim > 0 && plan.cache_bytes >= 0 &&
              plan.projecting.batch_size.value_or(1) > 0,
          "A plan's sizes do not agree.");
  check_rows(plan);
  if (given.has("weighting")) plan.weighting = read_weighting(given.part("weighting"));
  if (given.has("labelling")) {
    plan.labelling = read_labelling(given.part("labelling"), plan.n_target(), plan.n_classes);
  }
  return plan;
}

template <class T>
py::dict fields_of(const dmm::Result<T>& result) {
  py::list history;
  for (const dmm::Record& r : result.history) {
    history.append(py::dict("svm"_a = r.svm, "mmd2"_a = r.mmd2, "ridge"_a = r.ridge,
                            "effective_sample_size"_a = r.effective_sample_size,
                            "label_change"_a = r.label_change));
  }
  return py::dict("directions"_a = array_of(result.directions),
                  "embedded"_a = array_of(result.embedded), "gamma"_a = result.gamma,
                  "weights"_a = array_of(result.weights), "codes"_a = array_of(result.codes),
                  "beta"_a = array_of(result.svm.beta), "scores"_a = array_of(result.svm.scores),
                  "outcomes"_a = outcome_list(result.svm.outcomes),
                  "held_out_scores"_a = array_of(result.held_out_scores), "history"_a = history,
                  "weights_converged"_a = result.weights_converged);
}

template <class T>
py::list run_plans(const py::tuple& objects, const py::function& on_progress, int threads) {
  std::vector<dmm::Plan<T>> plans;
  for (const py::handle object : objects) plans.push_back(read_plan<T>({object}));
  std::atomic<Index> rounds_done{0};
  const auto report = [&] { on_progress(rounds_done.load()); };
  const auto work = [&](Workers& workers) { return dmm::run_rounds(plans, rounds_done, workers); };
  py::list out;
  for (const auto& result : run(threads, work, report)) out.append(fields_of(result));
  report();
  return out;
}

py::list bind_run_rounds(const py::tuple& plans, const py::function& on_progress, int threads) {
  const bool is_single = py::isinstance<py::array_t<float>>(plans[0].attr("points"));
  return (is_single ? run_plans<float> : run_plans<double>)(plans, on_progress, threads);
}

}  // namespace

void define_rounds(py::module_& module) {
  module.def("run_rounds", bind_run_rounds, "plans"_a, "on_progress"_a, "threads"_a);
}

}  // namespace shiftmatch
