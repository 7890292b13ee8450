// What `weft bench` measured, as text, JSON or a trace. Times are kept in seconds and shown in milliseconds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/timing.h"

namespace weft::tools {

struct TimedNode {
  Outline::Node node;
  double seconds = 0;
  double share = 0;  // Of all steps' time.
};

struct BenchReport {
  std::string model{};
  std::string backend{};
  int threads = 0;
  std::vector<std::pair<std::string, OperandDescriptor>> inputs{};
  double load = 0;
  double first_run = 0;  // With all compiling.
  size_t runs = 0;
  double fastest = 0;
  double median = 0;
  double slow = 0;                        // The 90th percentile.
  std::optional<Steps> steps{};           // With each one's median time.
  std::vector<std::string> main_nodes{};  // The label of each step's.
  std::vector<TimedNode> nodes{};         // Those that took any time, the slowest first.
  std::vector<Steps> last_runs{};
  std::vector<std::string> nodes_on_cpu{};
};

// benchmark.cc

// Fills in all but `model` and `load`.
void measure(const Context& context, const Model& model, const GivenInputs& given, bool times_steps,
             BenchReport& report);

std::string to_text(const BenchReport& report);
std::string to_json(const BenchReport& report);
std::string to_trace(const BenchReport& report);

}  // namespace weft::tools
