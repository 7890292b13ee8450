// The subcommands. Each prints its results on standard output, and throws weft::Error to refuse a model or data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/context.h"
#include "weft/tosa/target.h"

namespace weft::cli {

// What `run` and `bench` share.
struct ModelOptions {
  std::string model{};
  ContextOptions context{};
  std::string archive{};              // An .npz of inputs, or empty.
  std::vector<std::string> arrays{};  // NAME=FILE.npy
};

struct RunOptions : ModelOptions {
  std::string output{};  // An .npz, or empty to print a summary.
};

struct BenchOptions : ModelOptions {
  std::vector<std::string> shapes{};  // NAME=1x3x224x224
  bool profile = false;
  bool json = false;
};

struct ConvertOptions {
  std::string source{};
  std::string target{};
  std::vector<std::string> shapes{};  // NAME=1x128
  std::vector<std::string> values{};  // NAME=16000
};

struct CheckOptions {
  std::string model{};
  ContextOptions context{};
  std::optional<tosa::Target> target{};
};

struct InspectOptions {
  std::string model{};
  bool json = false;
};

void run(const RunOptions& options);
void bench(const BenchOptions& options);
void convert(const ConvertOptions& options);
// Whether it found nothing.
bool check(const CheckOptions& options);
void inspect(const InspectOptions& options);
void list_backends();

// On standard error.
void warn_of_nodes_on_cpu(const Graph& graph);

}  // namespace weft::cli
