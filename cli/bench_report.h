// What `weft bench` measured, as text or JSON. Times are kept in seconds and shown in milliseconds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "weft/tensor.h"

namespace weft::cli {

struct BenchReport {
  std::string model{};
  std::string backend{};
  int threads = 0;
  std::vector<NamedTensor> inputs{};
  double load = 0;
  double first_run = 0;  // With all compiling.
  size_t runs = 0;
  double fastest = 0;
  double median = 0;
  double slow = 0;                                  // The 90th percentile.
  std::optional<std::vector<StepProfile>> steps{};  // With each one's median time.
};

std::string to_text(const BenchReport& report);
std::string to_json(const BenchReport& report);

}  // namespace weft::cli
