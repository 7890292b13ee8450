#include "backends/litert/api.h"

#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/shared_library.h"

namespace weft::litert {
namespace {

constexpr Status out_of_memory = 2;

// The library keeps its own names for these hidden.
std::string describe(Status status) {
  static const std::map<Status, std::string_view> meanings{{1, "invalid argument"},
                                                           {out_of_memory, "out of memory"},
                                                           {3, "failure at run time"},
                                                           {5, "unsupported"},
                                                           {6, "not found"},
                                                           {501, "invalid model"},
                                                           {502, "a library cannot be loaded"},
                                                           {504, "compilation failed"}};
  return meanings.contains(status) ? format("{} (status {})", meanings.at(status), status)
                                   : format("status {}", status);
}

// Vulkan's structs. Each that has a `tag` starts with its number, and a pointer to extensions.
struct ApplicationInfo {
  int32_t tag = 0;
  const void* next = nullptr;
  const char* name = "weft";
  uint32_t version = 0;
  const char* engine = nullptr;
  uint32_t engine_version = 0;
  uint32_t api_version = 1 << 22 | 1 << 12;  // 1.1, which LiteRT needs too.
};

struct InstanceInfo {
  int32_t tag = 1;
  const void* next = nullptr;
  uint32_t flags = 0;
  const ApplicationInfo* application = nullptr;
  uint32_t layer_count = 0;
  const char* const* layers = nullptr;
  uint32_t extension_count = 0;
  const char* const* extensions = nullptr;
};

struct DeviceGroup {
  int32_t tag = 1000070000;
  void* next = nullptr;
  uint32_t count = 0;
  std::array<void*, 32> devices{};
  uint32_t allocates_on_subsets = 0;
};

struct DeviceProperties {
  std::array<uint32_t, 4> versions_and_ids;
  int32_t type;
  std::array<char, 256> name;
  std::array<uint64_t, 68> rest;
};

constexpr int32_t cpu_type = 4;
constexpr uint32_t most_groups = 64;

}  // namespace

Api open_api(const std::string& path) {
  const SharedLibrary library(
      {"LiteRT",
       {"WEFT_LITERT_LIBRARY"},
       {{"libLiteRt.so", "libLiteRt.dll", "libLiteRt.dylib"}},
       {{"ai_edge_litert/libLiteRt.so", "ai_edge_litert/libLiteRt.dll", "ai_edge_litert/libLiteRt.dylib"}},
       "install the Python package ai-edge-litert",
       path});
  Api api;
#define WEFT_FIND(Result, name, parameters) library.find("LiteRt" #name, api.name);
  WEFT_LITERT_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  api.folder = library.folder_of("LiteRtCreateEnvironment");
  return api;
}

void check(Status status, const char* action, const std::string& detail) {
  if (status == 0) return;
  fail(status == out_of_memory ? ErrorKind::out_of_memory : ErrorKind::unsupported, "LiteRT cannot {}: {}{}{}", action,
       describe(status), detail.empty() ? "" : ": ", detail);
}

void check_vulkan_gpu() {
  const SharedLibrary loader(
      {.title = "Vulkan, which LiteRT needs for a GPU,", .variables = {}, .names = {}, .path = "libvulkan.so.1"});
  int32_t (*create)(const InstanceInfo*, const void*, void**) = nullptr;
  int32_t (*list)(void*, uint32_t*, DeviceGroup*) = nullptr;
  void (*describe)(void*, DeviceProperties*) = nullptr;
  void (*destroy)(void*, const void*) = nullptr;
  loader.find("vkCreateInstance", create);
  // Listing the devices themselves has Mesa look for a display, and complain if there is none.
  loader.find("vkEnumeratePhysicalDeviceGroups", list);
  loader.find("vkGetPhysicalDeviceProperties", describe);
  loader.find("vkDestroyInstance", destroy);

  std::vector<DeviceGroup> groups(most_groups);
  const ApplicationInfo application;
  const InstanceInfo info{.application = &application};
  bool has_gpu = false;
  if (void* instance = nullptr; create(&info, nullptr, &instance) == 0) {
    uint32_t count = most_groups;
    if (list(instance, &count, groups.data()) < 0) count = 0;
    for (uint32_t index = 0; index < count; ++index) {
      DeviceProperties properties{};
      describe(groups[index].devices[0], &properties);
      // No system installs SwiftShader as a driver, so whoever has it wants it, to test without a GPU.
      has_gpu =
          has_gpu || properties.type != cpu_type || std::string_view(properties.name.data()).starts_with("SwiftShader");
    }
    destroy(instance, nullptr);
  }
  if (!has_gpu)
    fail(ErrorKind::unsupported, "Vulkan, which LiteRT needs for a GPU, has none; install the GPU's driver");
}

}  // namespace weft::litert
