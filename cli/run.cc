// weft run
#include <algorithm>
#include <cmath>
#include <iostream>
#include <ranges>

#include "api/model_files.h"
#include "base/error.h"
#include "base/paths.h"
#include "base/scalar.h"
#include "commands.h"
#include "inputs.h"
#include "inspect/outline.h"
#include "npz.h"
#include "tools/elements.h"
#include "tools/progress.h"
#include "tools/text.h"

namespace weft::cli {
namespace {

using inspect::Arrays;
using inspect::Outline;

// "[1, 2, 3]", or for a larger tensor "[1, 2, 3, ...]  min 1  mean 50.5  max 100".
std::string summarise(const Tensor& tensor) {
  constexpr int64_t shown = 10;
  const int64_t count = tensor.descriptor().element_count();
  const tools::Elements elements(tensor.descriptor(), tensor.bytes());
  std::vector<Scalar> first;
  std::optional<Scalar> lowest;
  std::optional<Scalar> highest;
  double sum = 0;
  int64_t nans = 0;
  for (int64_t index = 0; index < count; ++index) {
    const Scalar element = elements[index];
    if (index < shown) first.push_back(element);
    if (std::isnan(element.real())) {
      ++nans;
      continue;
    }
    if (!lowest || element.real() < lowest->real()) lowest = element;
    if (!highest || element.real() > highest->real()) highest = element;
    sum += element.real();
  }
  if (count <= shown) return format("[{}]", join(first, ", "));
  std::string text = format("[{}, ...]", join(first, ", "));
  if (lowest) text += format("  min {}  mean {:.6g}  max {}", *lowest, sum / (count - nans), *highest);
  return nans > 0 ? format("{}  {} NaN", text, nans) : text;
}

// A tensor's name, or else a node's, which stands for its results. Of several, as in an unrolled loop, the last.
std::vector<int> tensors_called(const std::string& name, const Outline& outline) {
  const auto tensors = outline.tensors | std::views::reverse;
  if (const auto tensor = std::ranges::find(tensors, name, &Outline::Tensor::name); tensor != tensors.end())
    return {static_cast<int>(&*tensor - outline.tensors.data())};
  const auto nodes = outline.nodes | std::views::reverse;
  const auto node = std::ranges::find(nodes, name, &Outline::Node::label);
  if (node != nodes.end() && !node->results.empty()) return node->results;

  std::vector<std::string> names;
  for (const Outline::Tensor& known : outline.tensors) names.push_back(known.name);
  for (const Outline::Node& known : outline.nodes) names.push_back(known.label);
  const std::string hint =
      extension_of(path_of(name)) == ".npz" ? "; to write a file, use -o" : tools::suggestion(name, names);
  fail(ErrorKind::invalid_argument, "no tensor or node that these inputs lead to is called {}{}", quote(name),
       hint.empty() ? "; weft inspect --json lists them" : hint);
}

// A model to run, and what to call its outputs.
struct Selection {
  Model model;
  std::vector<Port> outputs;
};

Selection select_tensors(const Context& context, const Model& model, const Arrays& inputs,
                         const std::vector<std::string>& names) {
  if (names.empty()) return {model, model.outputs()};
  const Outline outline = inspect::outline_of(context, model, inputs);
  std::vector<int> tensors;
  std::vector<Port> outputs;
  for (const std::string& name : names) {
    for (const int tensor : tensors_called(name, outline)) {
      if (std::ranges::count(outputs, outline.tensors[tensor].name, &Port::name) > 0) continue;
      tensors.push_back(tensor);
      outputs.push_back({outline.tensors[tensor].name});
    }
  }
  return {inspect::tapped(model, outline, tensors), std::move(outputs)};
}

}  // namespace

void run(const RunOptions& options) {
  // numpy.load would not give the array that the name promises.
  if (extension_of(options.output) == ".npy")
    fail(ErrorKind::invalid_argument, "{}: -o writes an archive of named arrays; end its name in .npz", options.output);
  const Context context = make_context(options.context);
  const Model model = options.model.load();
  protect_sources(options, options.output, "the outputs", ".npz");
  // Beside inputs from files, one that is missing is more likely forgotten than meant to be random.
  const bool is_complete = (!options.archive.empty() || !options.files.empty()) && options.shapes.empty();
  const tools::Inputs inputs =
      inputs_for(model, options, is_complete ? tools::Guessing::sizes_of_values : tools::Guessing::all_sizes);
  note_random_inputs(inputs);

  std::optional<tools::Progress> progress("compiling");
  const Selection selection = select_tensors(context, model, inputs.arrays, options.tensors);
  const Graph graph = context.compile(selection.model);
  progress.emplace("running");
  const std::vector<NamedTensor> outputs =
      tools::named(selection.outputs, context.run(graph, inspect::tensors_of(context, inputs.arrays)));
  progress.reset();

  warn_of_nodes_on_cpu(graph.nodes_on_cpu());
  if (!options.output.empty()) return write_npz(options.output, outputs);
  for (const auto& [name, tensor] : outputs) {
    std::cout << format("{}  {}  {}\n", quote(name), tensor.descriptor(), summarise(tensor));
  }
}

}  // namespace weft::cli
