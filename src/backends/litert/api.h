// The calls that weft makes to LiteRT, and the check for a GPU that comes before them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

#include "backends/vendor/backend.h"

namespace weft::litert {

using vendor::Handle;
using vendor::Owned;

using Status = int;  // 0 is success.

// A mask of these.
enum Hardware : int { cpu = 1, gpu = 2, npu = 4 };

struct EnvironmentOption {
  enum Tag : int {
    compiler_folder = 0,
    dispatch_folder = 1,
    accelerator_folder = 22,
    accelerators = 24,
    least_logged = 25
  };

  EnvironmentOption(Tag name, int64_t number) : tag(name), value{.type = 2, .number = number} {}
  EnvironmentOption(Tag name, const char* text) : tag(name), value{.type = 8, .text = text} {}

  Tag tag;
  struct {
    int type;
    union {
      int64_t number;
      const char* text;
    };
  } value;
};

// weft only passes it from one call to another.
using TensorType = std::array<uint32_t, 18>;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
// Each name follows "LiteRt". The first is the newest. Asking for it keeps out the versions in which
// CreateModelFromBuffer has other parameters.
#define WEFT_LITERT_FUNCTIONS(F)                                                                     \
  F(Status, CompiledModelIsNonCpuFullyAccelerated, (Handle, bool*))                                  \
  F(Status, CreateEnvironment, (int, const EnvironmentOption*, Handle*))                             \
  F(void, DestroyEnvironment, (Handle))                                                              \
  F(Status, CreateModelFromBuffer, (Handle, const void*, size_t, Handle*))                           \
  F(void, DestroyModel, (Handle))                                                                    \
  F(Status, GetModelSignature, (Handle, size_t, Handle*))                                            \
  F(Status, GetSignatureInputTensorByIndex, (Handle, size_t, Handle*))                               \
  F(Status, GetSignatureOutputTensorByIndex, (Handle, size_t, Handle*))                              \
  F(Status, GetRankedTensorType, (Handle, TensorType*))                                              \
  F(Status, CreateOptions, (Handle*))                                                                \
  F(void, DestroyOptions, (Handle))                                                                  \
  F(Status, SetOptionsHardwareAccelerators, (Handle, int))                                           \
  F(Status, CreateOpaqueOptions, (const char*, void*, void (*)(void*), Handle*))                     \
  F(Status, AddOpaqueOptions, (Handle, Handle))                                                      \
  F(Status, CreateCompiledModel, (Handle, Handle, Handle, Handle*))                                  \
  F(void, DestroyCompiledModel, (Handle))                                                            \
  F(Status, CompiledModelGetErrorMessages, (Handle, char**))                                         \
  F(Status, CompiledModelClearErrors, (Handle))                                                      \
  F(Status, GetCompiledModelInputBufferRequirements, (Handle, size_t, size_t, Handle*))              \
  F(Status, GetCompiledModelOutputBufferRequirements, (Handle, size_t, size_t, Handle*))             \
  F(Status, CreateManagedTensorBufferFromRequirements, (Handle, const TensorType*, Handle, Handle*)) \
  F(void, DestroyTensorBuffer, (Handle))                                                             \
  F(Status, LockTensorBuffer, (Handle, void**, int))                                                 \
  F(Status, UnlockTensorBuffer, (Handle))                                                            \
  F(Status, RunCompiledModel, (Handle, size_t, size_t, Handle*, size_t, Handle*))

struct Api {
#define WEFT_DECLARE(Result, name, parameters) Result(*name) parameters = nullptr;
  WEFT_LITERT_FUNCTIONS(WEFT_DECLARE)
#undef WEFT_DECLARE

  std::filesystem::path folder;  // The library's.
};
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

// The library at `path`, or if that is empty the first that is found. Throws if it is absent, too old or another.
Api open_api(const std::string& path);

// Throws unless `status` is success. `action` follows "cannot", and `detail` is what LiteRT said, if anything.
void check(Status status, const char* action, const std::string& detail = {});

// Calls a function whose last parameter receives a new object.
template <class Create, class... Args>
Owned create(const char* action, void (*destroy)(Handle), Create function, Args... arguments) {
  Handle made = nullptr;
  check(function(arguments..., &made), action);
  return {made, destroy};
}

// Asks Vulkan for a GPU before LiteRT does. Without one LiteRT prints its complaints instead of returning them, or
// takes a driver that only emulates a GPU, such as Mesa's lavapipe.
// Throws unless Vulkan has a device that is not a CPU, or SwiftShader.
void check_vulkan_gpu();

}  // namespace weft::litert
