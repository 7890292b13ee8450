// A .tflite model that LiteRT has compiled, with a buffer for each of its inputs and outputs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/litert/api.h"

namespace weft::litert {

struct Target {
  Handle environment = nullptr;
  int hardware = Hardware::cpu;
  int threads = 1;
};

// For one thread at a time.
class CompiledModel {
 public:
  // The API, the environment and `file` must outlive it.
  CompiledModel(const Api& api, const Target& target, std::span<const std::byte> file, size_t inputs, size_t outputs);

  bool avoids_cpu() const;

  void write(size_t input, std::span<const std::byte> bytes);
  void run();
  void read(size_t output, std::span<std::byte> bytes);

 private:
  Owned make_buffer(Handle environment, size_t index, bool is_input) const;
  std::string take_messages();

  const Api& api_;
  Owned model_;
  Owned options_;
  Owned compiled_;
  std::vector<Owned> buffers_;
  std::vector<Handle> inputs_;
  std::vector<Handle> outputs_;
};

}  // namespace weft::litert
