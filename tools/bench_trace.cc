// The Trace Event Format of Chrome, which Perfetto opens.
#include <cmath>

#include "tools/bench_report.h"
#include "tools/json.h"

namespace weft::tools {
namespace {

// A step has a duration but no start time, so each event starts where the one before it ends.
class Timeline {
 public:
  explicit Timeline(const std::string& title) {
    events_.push_back({{"ph", "M"}, {"name", "process_name"}, {"pid", 1}, {"args", {{"name", title}}}});
  }

  // Gives the number that ends it.
  size_t begin(const std::string& name, const std::string& category, Json details = Json::object()) {
    events_.push_back({{"ph", "X"},
                       {"name", name},
                       {"cat", category},
                       {"pid", 1},
                       {"tid", 1},
                       {"ts", tick()},
                       {"args", std::move(details)}});
    return events_.size() - 1;
  }

  void end(size_t event, double seconds_later = 0) {
    nanoseconds_ += std::round(seconds_later * 1e9);
    events_[event]["dur"] = std::round((tick() - events_[event]["ts"].get<double>()) * 1e3) / 1e3;
  }

  std::string text() const { return dump({{"displayTimeUnit", "ms"}, {"traceEvents", events_}}, -1); }

 private:
  // In microseconds. No two edges coincide, so a reader's rounding never makes events overlap.
  double tick() { return (nanoseconds_ += 2) / 1e3; }

  Json events_ = Json::array();
  double nanoseconds_ = 0;
};

}  // namespace

std::string to_trace(const BenchReport& report) {
  Timeline timeline(report.model + " on " + report.backend);
  timeline.end(timeline.begin("load", "weft"), report.load);
  timeline.end(timeline.begin("first run, with compiling", "weft"), report.first_run);
  for (const Steps& steps : report.last_runs) {
    const size_t run = timeline.begin("run", "weft");
    for (const StepProfile& step : steps) {
      Json details{{"kernel", step.kernel}};
      if (step.operations > 0) details["flops"] = step.operations;
      const std::string& node = report.main_nodes.at(&step - steps.data());
      timeline.end(timeline.begin(node.empty() ? step.kernel : node, step.kernel, details), step.seconds);
    }
    timeline.end(run);
  }
  return timeline.text();
}

}  // namespace weft::tools
