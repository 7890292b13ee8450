#include "comparison.h"

#include <algorithm>

#include "api/state.h"
#include "base/error.h"
#include "runtime/backends.h"

namespace weft::cli {
namespace {

// The default tolerance: some tens of rounding errors of the type. Published float32 networks come close to it.
double usual_tolerance(DataType type) {
  if (float8_types.contains(type)) return 0.3;
  if (type == bfloat16) return 0.1;
  return type == float16 ? 0.02 : 0.001;
}

Tolerance usual_tolerance(const Outline& outline, Precision precision) {
  double floats = usual_tolerance(precision == Precision::bf16 ? bfloat16 : float32);
  for (const Outline::Tensor& tensor : outline.tensors) {
    if (tensor.varies) floats = std::max(floats, usual_tolerance(tensor.descriptor.data_type));
  }
  return {floats, 0};
}

std::vector<int> find_computed(const Outline& outline) {
  std::vector<int> tensors = outline.outputs;
  for (const Outline::Node& node : outline.nodes) {
    if (node.varies) tensors.insert(tensors.end(), node.results.begin(), node.results.end());
  }
  std::ranges::sort(tensors);
  tensors.erase(std::ranges::unique(tensors).begin(), tensors.end());
  return tensors;
}

}  // namespace

Contender contender_for(const ContextOptions& options) {
  const std::string name = make_context(options).backend();
  const auto open = [options](const Names& skipped) {
    ContextOptions changed = options;
    for (const std::string& rewrite : skipped) {
      std::string& list = changed.backend_options["skip_rewrites"];
      list += list.empty() || list.ends_with(',') ? rewrite : ',' + rewrite;
    }
    return Context(changed);
  };
  const std::vector<std::string_view> rewrites = runtime::optional_rewrites(name);
  return {name, Names(rewrites.begin(), rewrites.end()), open, name != "reference"};
}

Comparison::Comparison(const Model& model, const Arrays& inputs, const Contender& subject, const Contender& against,
                       Precision precision, std::optional<double> tolerance)
    : model_(model),
      inputs_(inputs),
      subject_(subject),
      against_(against),
      outline_(inspect::outline_of(against.open({}), model, inputs)),
      computed_(find_computed(outline_)),
      tolerance_(tolerance ? Tolerance{*tolerance, *tolerance} : usual_tolerance(outline_, precision)) {}

std::vector<Difference> Comparison::of_outputs() { return of(model_, outline_.outputs, {}); }

std::vector<Difference> Comparison::of_tensors(std::span<const int> tensors, const Handicap& handicap) {
  return of(inspect::tapped(model_, outline_, tensors), tensors, handicap);
}

Names Comparison::kernels_of(const Outline::Node& node, std::span<const int> tensors) const {
  const Context context = subject_.open({});
  const Graph graph = context.compile(inspect::tapped(model_, outline_, tensors));
  const std::vector<NamedTensor> inputs = tensors_of(context, inputs_);
  const std::vector<NamedTensor> outputs = named(graph.outputs(), context.run(graph, inputs));
  Names kernels;
  for (const StepProfile& step : start_run(context, graph, inputs, outputs)->profile()) {
    if (step.label == node.label && std::ranges::count(kernels, step.kernel) == 0) kernels.push_back(step.kernel);
  }
  return kernels;
}

std::vector<Tensor> Comparison::run(const Contender& contender, const Model& model, const Handicap& handicap) const {
  const Context context = contender.open(handicap.of == &contender ? handicap.skipped : Names());
  return with_context([&] { return "on " + contender.name; },
                      [&] { return context.run(context.compile(model), tensors_of(context, inputs_)); });
}

std::vector<Difference> Comparison::of(const Model& model, std::span<const int> tensors, const Handicap& handicap) {
  const std::vector<Tensor> given = run(subject_, model, handicap);
  std::vector<Tensor> expected;
  if (against_.fuses) {
    expected = run(against_, model, handicap);
  } else {
    if (expected_.empty()) expected_ = run(against_, inspect::tapped(model_, outline_, computed_));
    for (const int tensor : tensors)
      expected.push_back(expected_[std::ranges::lower_bound(computed_, tensor) - computed_.begin()]);
  }
  std::vector<Difference> differences;
  for (size_t position = 0; position < tensors.size(); ++position)
    differences.push_back(compare(given[position], expected[position], tolerance_));
  return differences;
}

}  // namespace weft::cli
