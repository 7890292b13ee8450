#include "api/loading.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <ctime>

#include "api/dispatch.h"
#include "api/model_files.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/os/process.h"
#include "base/paths.h"

namespace weft {

std::vector<Port> with_sizes(std::vector<Port> ports, const NamedSizes& sizes) {
  for (Port& port : ports) {
    for (Dimension& axis : port.shape ? std::span(*port.shape) : std::span<Dimension>()) {
      if (const auto found = sizes.find(axis.name); !axis.size && found != sizes.end()) axis = found->second;
    }
  }
  return ports;
}

void prepare_at_usual_sizes(const Graph& graph, const NamedSizes& sizes) {
  constexpr uint64_t max_steps = 256;  // Made-up data could keep a loop going for any time.
  // A first axis is mostly the batch. Either a mask covers only new tokens, or the cache must be empty.
  struct Guess {
    int64_t length, past;
  };
  for (const auto [length, past] : {Guess{64, 0}, Guess{64, 64}, Guess{1, 1}, Guess{512, 0}}) {
    Graph::Shapes shapes;
    for (const Port& port : with_sizes(graph.inputs(), sizes)) {
      if (!port.shape) return;
      std::vector<int64_t>& shape = shapes[port.name];
      for (const Dimension& axis : *port.shape) {
        const bool is_batch =
            shape.empty() && (port.shape->size() > 1 || axis.name.empty() || axis.name.starts_with("batch"));
        const int64_t size = is_batch ? 1 : (port.name.starts_with("past") ? past : length);
        shape.push_back(axis.size.value_or(std::min(size, axis.maximum.value_or(size))));
      }
    }
    try {
      return prepare_within(graph, shapes, {}, max_steps);
    } catch (const Error& error) {
      log_line(format("not compiled beforehand at the length {}: {}", length, error.what()));
    }
  }
}

void save_as_onnx(const Model& model, const std::filesystem::path& path) {
  if (extension_of(path) != ".onnx")
    fail(ErrorKind::unsupported, "{}: the optimised model can be written only as ONNX, under a name that ends in .onnx",
         path);
  model.save(path);
}

std::string write_profile(std::span<const StepTime> steps, const std::string& prefix) {
  nlohmann::json events = nlohmann::json::array();
  double start = 0;
  for (const StepTime& step : steps) {
    const double microseconds = step.seconds * 1e6;
    events.push_back({{"cat", "Node"},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", 0},
                      {"name", step.node + "_kernel_time"},
                      {"ts", start},
                      {"dur", microseconds},
                      {"args", {{"op_name", step.kernel}, {"provider", "weft"}}}});
    start += microseconds;
  }
  const std::tm now = os::local_time();
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y-%m-%d_%H-%M-%S", &now);
  std::string path = format("{}_{}.json", prefix, stamp.data());
  for (int copy = 2; std::filesystem::exists(path_of(path)); ++copy)
    path = format("{}_{}_{}.json", prefix, stamp.data(), copy);
  write_file(path_of(path),
             [&](std::ostream& file) { file << events.dump(1, ' ', false, nlohmann::json::error_handler_t::replace); });
  return path;
}

}  // namespace weft
