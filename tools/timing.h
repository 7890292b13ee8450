// Timing a model's runs and steps, and attributing the steps' time to the nodes of its file.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "base/function_ref.h"
#include "tools/inputs.h"

namespace weft::tools {

using Clock = std::chrono::steady_clock;
using Steps = std::vector<StepProfile>;

double seconds_since(Clock::time_point start);
double total_seconds(const Steps& steps);

// For a second, within bounds that suit both the slowest models and the fastest.
void repeat(FunctionRef<void()> once);

// Reorders the samples.
double quantile(std::vector<double>& samples, double fraction);

struct Profile {
  static constexpr size_t runs_kept = 10;

  Steps steps;                   // With each one's median time.
  std::vector<Steps> last_runs;  // As they were.
};

Profile measure_profile(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs,
                        std::span<const NamedTensor> outputs);

struct NodeTime {
  double seconds = 0;
  std::vector<std::string> kernels{};
};

// For each step, the nodes whose work it does. A step bears the label of the last node that was fused into it, but if
// there are matmuls or convolutions among those nodes, the work is theirs.
std::vector<std::vector<int>> nodes_by_step(const Outline& outline, const Steps& steps);
// For each node of the outline.
std::vector<NodeTime> time_by_node(const Outline& outline, const Steps& steps);

}  // namespace weft::tools
