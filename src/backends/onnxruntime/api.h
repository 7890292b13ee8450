// ONNX Runtime's C API, which is a table of functions. A test compares these slots with its header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

#include "backends/vendor/backend.h"

namespace weft::onnxruntime {

using vendor::Handle;
using vendor::Owned;
using Status = void*;  // Null is success.
using Texts = const char* const*;

// The first with which a session says where its nodes run.
inline constexpr uint32_t api_version = 24;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define WEFT_ORT_FUNCTIONS(F)                                                                                       \
  F(2, const char*, GetErrorMessage, (Status))                                                                      \
  F(3, Status, CreateEnv, (int, const char*, Handle*))                                                              \
  F(6, Status, DisableTelemetryEvents, (Handle))                                                                    \
  F(8, Status, CreateSessionFromArray, (Handle, const void*, size_t, Handle, Handle*))                              \
  F(9, Status, Run, (Handle, Handle, Texts, const Handle*, size_t, Texts, size_t, Handle*))                         \
  F(10, Status, CreateSessionOptions, (Handle*))                                                                    \
  F(24, Status, SetIntraOpNumThreads, (Handle, int))                                                                \
  F(49, Status, CreateTensorWithDataAsOrtValue, (Handle, void*, size_t, const int64_t*, size_t, int, Handle*))      \
  F(69, Status, CreateCpuMemoryInfo, (int, int, Handle*))                                                           \
  F(93, void, ReleaseStatus, (Status))                                                                              \
  F(95, void, ReleaseSession, (Handle))                                                                             \
  F(96, void, ReleaseValue, (Handle))                                                                               \
  F(100, void, ReleaseSessionOptions, (Handle))                                                                     \
  F(125, Status, GetAvailableProviders, (char***, int*))                                                            \
  F(126, Status, ReleaseAvailableProviders, (char**, int))                                                          \
  F(130, Status, AddSessionConfigEntry, (Handle, const char*, const char*))                                         \
  F(204, Status, SessionOptionsAppendExecutionProvider_CUDA_V2, (Handle, Handle))                                   \
  F(205, Status, CreateCUDAProviderOptions, (Handle*))                                                              \
  F(206, Status, UpdateCUDAProviderOptions, (Handle, Texts, Texts, size_t))                                         \
  F(208, void, ReleaseCUDAProviderOptions, (Handle))                                                                \
  F(210, Status, AddExternalInitializers, (Handle, Texts, const Handle*, size_t))                                   \
  F(216, Status, SessionOptionsAppendExecutionProvider, (Handle, const char*, Texts, Texts, size_t))                \
  F(220, Status, SessionOptionsAppendExecutionProvider_CANN, (Handle, Handle))                                      \
  F(221, Status, CreateCANNProviderOptions, (Handle*))                                                              \
  F(222, Status, UpdateCANNProviderOptions, (Handle, Texts, Texts, size_t))                                         \
  F(224, void, ReleaseCANNProviderOptions, (Handle))                                                                \
  F(301, Status, RegisterExecutionProviderLibrary, (Handle, const char*, const std::filesystem::path::value_type*)) \
  F(303, Status, GetEpDevices, (Handle, const Handle**, size_t*))                                                   \
  F(304, Status, SessionOptionsAppendExecutionProvider_V2,                                                          \
    (Handle, Handle, const Handle*, size_t, Texts, Texts, size_t))                                                  \
  F(307, int, HardwareDevice_Type, (Handle))                                                                        \
  F(310, uint32_t, HardwareDevice_DeviceId, (Handle))                                                               \
  F(312, const char*, EpDevice_EpName, (Handle))                                                                    \
  F(316, Handle, EpDevice_Device, (Handle))                                                                         \
  F(407, Status, Session_GetEpGraphAssignmentInfo, (Handle, const Handle**, size_t*))                               \
  F(408, Status, EpAssignedSubgraph_GetEpName, (Handle, const char**))                                              \
  F(409, Status, EpAssignedSubgraph_GetNodes, (Handle, const Handle**, size_t*))                                    \
  F(410, Status, EpAssignedNode_GetName, (Handle, const char**))                                                    \
  F(412, Status, EpAssignedNode_GetOperatorType, (Handle, const char**))

struct Functions {
#define WEFT_DECLARE(slot, Result, name, parameters) Result(*name) parameters = nullptr;
  WEFT_ORT_FUNCTIONS(WEFT_DECLARE)
#undef WEFT_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

// One copy of the library and its environment, which last as long as the process.
struct Api : Functions {
  std::string version;
  Handle environment = nullptr;
  Handle host_memory = nullptr;

  // Throws, with the runtime's own message, unless `status` is success. `action` follows "cannot".
  void check(Status status, const char* action) const;

  // Calls a function whose last parameter receives a new object.
  template <class Create, class... Args>
  Owned create(const char* action, void (*release)(Handle), Create function, Args... arguments) const {
    Handle made = nullptr;
    check(function(arguments..., &made), action);
    return {made, release};
  }
};

// The library at `path`, or if that is empty the first that is found. Throws if it is absent, too old or another.
const Api& open_api(const std::string& path);

}  // namespace weft::onnxruntime
