// One program for all targets, of which WEFT_FUZZ_TARGET names one.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "budget.h"
#include "mutations.h"
#include "targets.h"
#include "verdict.h"

namespace weft::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*run)(Bytes);
  void (*mutate)(std::string&, Random&) = nullptr;  // None for a sequence of calls.
};

constexpr auto targets = std::to_array<Target>({
    {"affine", run_affine_maps, mutate_text},
    {"json", run_model, mutate_text},
    {"manifest", run_manifest, mutate_text},
    {"npy", run_npy, mutate_text},
    {"npz", run_npz, mutate_words},
    {"onnx", run_model, mutate_protobuf},
    {"onnxruntime_calls", run_onnxruntime_calls},
    {"picture", run_picture, mutate_words},
    {"rustnn_calls", run_rustnn_calls},
    {"safetensors", run_safetensors, mutate_text},
    {"tflite", run_tflite, mutate_words},
    {"tosa", run_tosa, mutate_words},
    {"tosa_text", run_tosa_text, mutate_text},
    {"webnn", run_model, mutate_text},
    {"weft_calls", run_weft_calls},
});

const Target* target = nullptr;

}  // namespace
}  // namespace weft::fuzz

using namespace weft::fuzz;

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("WEFT_FUZZ_TARGET");
  target = std::ranges::find(targets, name != nullptr ? name : "", &Target::name);
  require(target != targets.end(), "WEFT_FUZZ_TARGET must name a target of tests/fuzz/main.cc");
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  run_within_budget([&] { attempt([&] { target->run(std::as_bytes(std::span(data, size))); }); });
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  constexpr size_t max_call_bytes = 256;  // A longer sequence is slower, and finds no more.
  if (target->mutate == nullptr) {
    return LLVMFuzzerMutate(data, std::min(size, max_call_bytes), std::min(capacity, max_call_bytes));
  }
  Random random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, capacity);
  std::string input(data, data + size);
  target->mutate(input, random);
  return input.copy(reinterpret_cast<char*>(data), capacity);
}
}
// NOLINTEND(readability-identifier-naming)
