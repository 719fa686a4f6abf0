// The binding that grows boosted trees.
#include "python/bindings.hpp"
#include "trees/boosting.hpp"

namespace shiftmatch {
namespace {

py::tuple bind_boost(const Contiguous<double>& columns, Index n_categories,
                     const Contiguous<double>& y, const Contiguous<double>& weights,
                     const Contiguous<double>& baseline, py::handle settings, int threads) {
  const Dense<double> inputs = dense_view<double>(columns);
  const Fields given{settings};
  const trees::Boosting problem{y.data(),
                                weights.data(),
                                baseline.data(),
                                baseline.size(),
                                given.value<Index>("rounds"),
                                given.value<bool>("of_classes"),
                                given.value<double>("rate"),
                                given.value<double>("penalty"),
                                {given.value<Index>("leaves"), given.value<Index>("leaf_rows"),
                                 given.value<Index>("seen_inputs")},
                                given.value<std::uint64_t>("seed")};
  require(inputs.dim > 0 && inputs.dim == y.size() && inputs.dim == weights.size() &&
              problem.outputs > 0 && problem.rounds >= 0 && problem.shape.leaf_rows > 0 &&
              0 < problem.shape.seen_inputs && problem.shape.seen_inputs <= inputs.size,
          "The trees need rows, inputs, and a label and a weight for each row.");
  require(inputs.dim < Index{1} << trees::Sums::kCountBits,
          "The trees learn from at most 268 million rows.");
  require(
      std::all_of(problem.weights, problem.weights + inputs.dim, [](double w) { return w > 0; }),
      "The trees' weights must be positive.");
  trees::Tree all;
  Indices starts{0};
  run(threads, [&](Workers& workers) {
    const auto binned = trees::bin_inputs(inputs, problem.weights, n_categories, workers);
    for (const trees::Tree& tree : trees::boost(problem, binned, workers)) {
      all.append(tree);
      starts.push_back(length(all.nodes));
    }
  });
  constexpr Index kFields = sizeof(trees::Node) / sizeof(std::int32_t);
  const auto* nodes = reinterpret_cast<const std::int32_t*>(all.nodes.data());
  const Index n_sets = length(all.sets) / trees::kSetBytes;
  return py::make_tuple(
      Contiguous<std::int32_t>({length(all.nodes), kFields}, nodes), array_of(all.values),
      Contiguous<std::uint8_t>({n_sets, trees::kSetBytes}, all.sets.data()), array_of(starts));
}

}  // namespace

void define_trees(py::module_& module) {
  module.def("boost", bind_boost, "columns"_a, "n_categories"_a, "y"_a, "weights"_a, "baseline"_a,
             "settings"_a, "threads"_a);
}

}  // namespace shiftmatch
