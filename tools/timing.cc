#include "tools/timing.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "api/state.h"

namespace weft::tools {
namespace {

// The nodes with FLOPs among `last` and those before it that have no step of their own, and that none has yet taken.
std::vector<int> take_fused_contractions(const Outline& outline, std::vector<int> last, std::vector<bool>& is_taken) {
  std::vector<int> contractions;
  while (!last.empty()) {
    const int number = last.back();
    last.pop_back();
    if (outline.nodes[number].flops > 0) contractions.push_back(number);
    for (const int input : outline.nodes[number].inputs) {
      const int maker = outline.tensors[input].maker;
      if (maker == Outline::no_node || is_taken[maker] || !outline.tensors[input].varies) continue;
      is_taken[maker] = true;
      last.push_back(maker);
    }
  }
  return contractions;
}

// Among `nodes`, by their FLOPs if they have any.
void share_out(const StepProfile& step, const std::vector<int>& nodes, const Outline& outline,
               std::vector<NodeTime>& times) {
  double flops = 0;
  for (const int node : nodes) flops += outline.nodes[node].flops;
  for (const int node : nodes) {
    auto& [seconds, kernels] = times[node];
    seconds += step.seconds * (flops > 0 ? outline.nodes[node].flops / flops : 1.0 / nodes.size());
    if (std::ranges::count(kernels, step.kernel) == 0) kernels.push_back(step.kernel);
  }
}

}  // namespace

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double total_seconds(const Steps& steps) {
  double total = 0;
  for (const StepProfile& step : steps) total += step.seconds;
  return total;
}

void repeat(FunctionRef<void()> once) {
  constexpr int min_runs = 10;
  constexpr int max_runs = 100'000;
  const Clock::time_point start = Clock::now();
  for (int runs = 0; runs < min_runs || (runs < max_runs && seconds_since(start) < 1); ++runs) once();
}

double quantile(std::vector<double>& samples, double fraction) {
  const auto place = samples.begin() + static_cast<ptrdiff_t>(fraction * samples.size());
  std::ranges::nth_element(samples, place);
  return *place;
}

Profile measure_profile(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs,
                        std::span<const NamedTensor> outputs) {
  const runtime::Executable::Loan session = start_run(context, graph, inputs, outputs);
  Profile profile{session->profile(), {}};  // The first also measures the machine, which empties its caches.
  std::vector<std::vector<double>> times(profile.steps.size());
  repeat([&] {
    if (profile.last_runs.size() == Profile::runs_kept) profile.last_runs.erase(profile.last_runs.begin());
    const Steps& steps = profile.last_runs.emplace_back(session->profile());
    for (size_t step = 0; step < times.size(); ++step) times[step].push_back(steps.at(step).seconds);
  });
  for (size_t step = 0; step < times.size(); ++step) profile.steps[step].seconds = quantile(times[step], 0.5);
  return profile;
}

std::vector<std::vector<int>> nodes_by_step(const Outline& outline, const Steps& steps) {
  std::unordered_map<std::string_view, std::vector<int>> labelled;  // Several, in a function or an unrolled loop.
  for (int number = 0; number < std::ssize(outline.nodes); ++number)
    labelled[outline.nodes[number].label].push_back(number);
  std::vector<bool> is_taken(outline.nodes.size());
  for (const StepProfile& step : steps) {
    if (step.operations == 0) continue;
    for (const int node : labelled[step.label]) is_taken[node] = true;
  }
  std::unordered_set<std::string_view> moved;
  for (const StepProfile& step : steps) {
    if (step.operations == 0 || !moved.insert(step.label).second) continue;
    std::vector<int> contractions = take_fused_contractions(outline, labelled[step.label], is_taken);
    if (!contractions.empty()) labelled[step.label] = std::move(contractions);
  }
  std::vector<std::vector<int>> nodes;
  // The nodes of a body that is not unrolled are not in the outline, so its loop or its branch has their work.
  for (const StepProfile& step : steps)
    nodes.push_back(labelled[labelled[step.label].empty() ? step.within : step.label]);
  return nodes;
}

std::vector<NodeTime> time_by_node(const Outline& outline, const Steps& steps) {
  const std::vector<std::vector<int>> nodes = nodes_by_step(outline, steps);
  std::vector<NodeTime> times(outline.nodes.size());
  for (size_t step = 0; step < steps.size(); ++step) share_out(steps[step], nodes[step], outline, times);
  return times;
}

}  // namespace weft::tools
