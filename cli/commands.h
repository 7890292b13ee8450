// The subcommands. Each prints its results on standard output, and throws weft::Error to refuse a model or data.
// They keep to the limits that are in force.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "picture.h"
#include "weft/context.h"
#include "weft/model.h"
#include "weft/tosa/target.h"

namespace weft::cli {

struct ModelFile {
  std::filesystem::path path{};
  std::string signature{};  // Of a .tflite file, or empty.

  Model load() const;
};

// What the commands that give a model inputs share.
struct ModelOptions {
  ModelFile model{};
  ContextOptions context{};
  std::filesystem::path archive{};    // An .npz of inputs, or empty.
  std::vector<std::string> files{};   // NAME=FILE
  std::vector<std::string> shapes{};  // NAME=1x3x224x224
  std::vector<std::string> values{};  // NAME=16000
  Normalization normalization{};
};

struct RunOptions : ModelOptions {
  std::vector<std::string> tensors{};  // To give in place of the model's outputs.
  std::filesystem::path output{};      // An .npz, or empty to print a summary.
};

struct BenchOptions : ModelOptions {
  bool profile = false;
  bool json = false;
  std::filesystem::path trace{};
};

struct InspectOptions : ModelOptions {
  bool profile = false;
  bool json = false;
  bool ir = false;
  bool plan = false;
  std::filesystem::path page{};
};

struct DiffOptions : ModelOptions {
  std::filesystem::path second_model{};
  std::string against{};
  bool json = false;
  std::optional<double> tolerance{};
};

struct ConvertOptions {
  ModelFile source{};
  std::filesystem::path target{};
  std::vector<std::string> shapes{};  // NAME=1x128
  std::vector<std::string> values{};  // NAME=16000
  bool has_integer_ports = false;
};

struct QuantizeOptions {
  ModelFile source{};
  std::filesystem::path target{};
  std::filesystem::path calibration{};  // An .npz. There is one of this and the next two.
  bool is_dynamic = false;
  std::string weights{};  // "int4" or "int8"
  int64_t block_size = 32;
  size_t worst_in_float = 0;
  std::vector<std::string> named_in_float{};
  std::vector<std::string> shapes{};
  std::vector<std::string> values{};
};

struct CheckOptions {
  ModelFile model{};
  ContextOptions context{};
  std::optional<tosa::Target> target{};
};

void run(const RunOptions& options);
void bench(const BenchOptions& options);
void inspect(const InspectOptions& options);
void convert(const ConvertOptions& options);
void quantize_model(const QuantizeOptions& options);
// Each gives whether it found nothing.
bool diff(const DiffOptions& options);
bool check(const CheckOptions& options);
void list_backends();

// As its constructor, but a mistyped backend gets a suggestion.
Context make_context(const ContextOptions& options);
// On standard error.
void note(std::string_view message);
void warn_of_nodes_on_cpu(const std::vector<std::string>& nodes);

}  // namespace weft::cli
