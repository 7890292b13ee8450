// What ONNX Runtime does around loading a model, for both of the layers that imitate it: Python's and the native one.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "weft/graph.h"
#include "weft/model.h"

namespace weft {

// Of dynamic dimensions, by name.
using NamedSizes = std::map<std::string, int64_t>;

std::vector<Port> with_sizes(std::vector<Port> ports, const NamedSizes& sizes);

// Graph::prepare for a caller that tells few sizes or none: at some usual ones, until one suits. If none does, the
// first run compiles, and reports any fault.
void prepare_at_usual_sizes(const Graph& graph, const NamedSizes& sizes);

// In place of an optimised model. The name must end in .onnx.
void save_as_onnx(const Model& model, const std::filesystem::path& path);

// In Chrome's Trace Event Format, with each step's total as one event. Gives the path, which is `prefix` and the time.
std::string write_profile(std::span<const StepTime> steps, const std::string& prefix);

}  // namespace weft
