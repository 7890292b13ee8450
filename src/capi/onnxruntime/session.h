// A model as ONNX Runtime loads it: compiled, with its options.
#pragma once

#include <atomic>
#include <future>
#include <list>
#include <mutex>

#include "capi/onnxruntime/options.h"
#include "weft/context.h"

namespace weft::ort {

struct Session {
  Session(const Environment& environment, const SessionOptions& options, const std::function<Model()>& load);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Writes the profile, and gives the file's name. Empty unless it was profiling.
  std::string end_profiling();

  Context context;
  Model model;
  Graph graph;
  // As they are reported, with the sizes that the options fix.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // Set once a run has put an output on an input that is not its past.
  std::atomic<bool> copies_shared_inputs{false};

  std::mutex mutex;  // For the rest.
  std::optional<std::string> profile_prefix;
  uint64_t profile_start_ns = 0;
  std::list<std::future<void>> asynchronous_runs;
};

}  // namespace weft::ort
