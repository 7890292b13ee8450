#include "tools/bench_report.h"

#include <algorithm>
#include <functional>

#include "base/format.h"
#include "tools/json.h"
#include "tools/text.h"

namespace weft::tools {
namespace {

// One step, or all the steps of one kernel.
struct Row : StepProfile {
  int steps = 0;
  double share = 0;
  std::string node{};

  double gflops() const { return seconds > 0 ? operations / seconds / 1e9 : 0; }
  double roofline() const { return seconds > 0 ? least_seconds / seconds : 0; }
};

double milliseconds(double seconds) { return seconds * 1e3; }

std::vector<Row> step_rows(const BenchReport& report) {
  const Steps& steps = report.steps.value();
  const double total = total_seconds(steps);
  std::vector<Row> rows;
  rows.reserve(steps.size());
  for (const StepProfile& step : steps)
    rows.push_back({step, 1, total > 0 ? step.seconds / total : 0, report.main_nodes[rows.size()]});
  return rows;
}

// The slowest first.
std::vector<Row> kernel_rows(const BenchReport& report) {
  std::vector<Row> totals;
  for (const Row& row : step_rows(report)) {
    auto total = std::ranges::find(totals, row.kernel, &Row::kernel);
    if (total == totals.end()) total = totals.insert(total, Row{{row.kernel, ""}});
    total->seconds += row.seconds;
    total->operations += row.operations;
    total->least_seconds += row.least_seconds;
    total->share += row.share;
    ++total->steps;
  }
  std::ranges::sort(totals, std::greater(), &Row::seconds);
  return totals;
}

std::string table(const std::vector<Row>& rows, const char* heading, std::string (*last_column)(const Row&)) {
  size_t width = std::string_view("kernel").size();
  for (const Row& row : rows) width = std::max(width, row.kernel.size());
  std::string text = format("\n{:<{}}  {:>10}  {:>6}  {:>7}  {:>8}  {}\n", "kernel", width, "ms", "share", "GFLOP/s",
                            "roofline", heading);
  for (const Row& row : rows) {
    text += format("{:<{}}  {:10.4f}  {:5.1f}%  {:>7}  {:>8}  {}\n", row.kernel, width, milliseconds(row.seconds),
                   row.share * 100, row.operations > 0 ? format("{:.1f}", row.gflops()) : "",
                   row.roofline() > 0 ? format("{:.0f}%", row.roofline() * 100) : "", last_column(row));
  }
  return text;
}

std::string table(std::span<const TimedNode> nodes) {
  constexpr size_t shown = 10;
  if (nodes.empty()) return "";
  std::string text = format("\n{:>10}  {:>6}  {}\n", "ms", "share", "slowest nodes");
  for (const auto& [node, seconds, share] : nodes.first(std::min(shown, nodes.size())))
    text += format("{:10.4f}  {:5.1f}%  {}\n", milliseconds(seconds), share * 100, title_of(node));
  return text;
}

Json to_json(const Row& row, const char* key, Json value) {
  return {{"kernel", row.kernel},
          {key, std::move(value)},
          {"ms", milliseconds(row.seconds)},
          {"share", row.share},
          {"gflops", row.operations > 0 ? Json(row.gflops()) : Json()},
          {"roofline", row.roofline() > 0 ? Json(row.roofline()) : Json()}};
}

}  // namespace

std::string to_text(const BenchReport& report) {
  std::string text = format("model      {}\nbackend    {}, {} thread{}\n", report.model, report.backend, report.threads,
                            report.threads == 1 ? "" : "s");
  for (const auto& [name, descriptor] : report.inputs) {
    text += format("input      {} {}\n", quote(name), descriptor);
  }
  if (report.load > 0) text += format("load       {:.2f} ms\n", milliseconds(report.load));
  text += format("first run  {:.2f} ms, with compiling\n", milliseconds(report.first_run));
  text += format("median     {:.5g} ms over {} runs (fastest {:.5g}, 90th percentile {:.5g})\n",
                 milliseconds(report.median), report.runs, milliseconds(report.fastest), milliseconds(report.slow));
  if (!report.steps) return text;
  return text + table(report.nodes) +
         table(kernel_rows(report), "steps", [](const Row& row) { return std::to_string(row.steps); }) +
         table(step_rows(report), "node",
               [](const Row& row) { return quote(row.node) + (row.within.empty() ? "" : " in " + quote(row.within)); });
}

std::string to_json(const BenchReport& report) {
  Json json{{"model", report.model},
            {"backend", report.backend},
            {"threads", report.threads},
            {"inputs", Json::object()},
            {"load_ms", milliseconds(report.load)},
            {"first_run_ms", milliseconds(report.first_run)},
            {"runs", report.runs},
            {"min_ms", milliseconds(report.fastest)},
            {"median_ms", milliseconds(report.median)},
            {"p90_ms", milliseconds(report.slow)}};
  for (const auto& [name, descriptor] : report.inputs) {
    json["inputs"][name] = {{"dtype", to_string(descriptor.data_type)}, {"shape", descriptor.shape}};
  }
  if (report.steps) {
    json["steps"] = Json::array();
    json["kernels"] = Json::array();
    for (const Row& row : step_rows(report))
      json["steps"].emplace_back(to_json(row, "label", row.label))["node"] = row.node;
    for (const Row& row : kernel_rows(report)) json["kernels"].push_back(to_json(row, "steps", row.steps));
    json["nodes"] = Json::array();
    for (const auto& [node, seconds, share] : report.nodes) {
      json["nodes"].push_back(
          {{"type", node.type}, {"name", node.label}, {"ms", milliseconds(seconds)}, {"share", share}});
    }
  }
  return dump(json);
}

}  // namespace weft::tools
