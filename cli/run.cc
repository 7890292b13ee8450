// weft run
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>

#include "base/error.h"
#include "base/scalar.h"
#include "commands.h"
#include "inputs.h"
#include "npy.h"
#include "npz.h"

namespace weft::cli {
namespace {

// "[1, 2, 3]", or for a larger tensor "[1, 2, 3, ...]  min 1  mean 50.5  max 100".
std::string summarise(const Tensor& tensor) {
  constexpr int64_t shown = 10;
  const int64_t count = tensor.descriptor().element_count();
  std::vector<Scalar> first;
  std::optional<Scalar> lowest;
  std::optional<Scalar> highest;
  double sum = 0;
  int64_t nans = 0;
  for (int64_t index = 0; index < count; ++index) {
    const Scalar element = element_of(tensor.descriptor(), tensor.bytes(), index);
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

}  // namespace

void run(const RunOptions& options) {
  const Context context(options.context);
  const Model model = Model::load(options.model);
  if (std::error_code absent; std::filesystem::equivalent(options.output, options.model, absent)) {
    fail(ErrorKind::invalid_argument, "{}: the outputs would overwrite the model", options.output);
  }
  const Tensors inputs = read_inputs(context, model, options);
  const Graph graph = context.compile(model);
  const std::vector<NamedTensor> outputs = named(model.outputs(), context.run(graph, named(inputs)));
  warn_of_nodes_on_cpu(graph);
  if (!options.output.empty()) return write_npz(options.output, outputs);
  for (const auto& [name, tensor] : outputs) {
    std::cout << format("{}  {}  {}\n", quote(name), tensor.descriptor(), summarise(tensor));
  }
}

}  // namespace weft::cli
