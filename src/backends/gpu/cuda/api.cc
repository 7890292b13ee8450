#include "backends/gpu/cuda/api.h"

#include "base/error.h"
#include "base/paths.h"
#include "base/shared_library.h"

#define WEFT_FIND(name, parameters) library.find(#name, api.name);
#define WEFT_FIND_IF_THERE(name, parameters) \
  if (library.has(#name)) WEFT_FIND(name, parameters)

namespace weft::gpu::cuda {
namespace {

bool driver_predates_13() try {
  int version = 0;
  return driver().cuDriverGetVersion(&version) == 0 && version < 13000;
} catch (const Error&) {
  return false;  // Compiling needs no driver.
}

// A driver cannot load what a later major release has compiled.
LibrarySearch search_for_nvrtc() {
  LibrarySearch search{"NVRTC 12",
                       {"WEFT_NVRTC_LIBRARY"},
                       {{"libnvrtc.so.12", "nvrtc64_120_0.dll"}, {"/usr/local/cuda/lib64/libnvrtc.so.12"}},
                       {{"nvidia/cuda_nvrtc/lib/libnvrtc.so.12", "nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll"}},
                       "install the CUDA 12 toolkit or the Python package nvidia-cuda-nvrtc-cu12"};
  if (driver_predates_13()) return search;
  search.title = "NVRTC";
  search.names.insert(search.names.begin(), {os::LibraryName{"libnvrtc.so.13", "nvrtc64_130_0.dll"},
                                             {"/usr/local/cuda/lib64/libnvrtc.so.13"}});
  search.in_packages.insert(search.in_packages.begin(), os::LibraryName{"nvidia/cu13/lib/libnvrtc.so.13",
                                                                        "nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll"});
  search.advice = "install the CUDA toolkit or the Python package nvidia-cuda-nvrtc";
  return search;
}

// NVRTC asks the loader for this file by name, which fails in a Python package unless it is loaded already.
void load_builtins(const CompilerApi& api, const std::filesystem::path& folder) {
  int major = 0;
  int minor = 0;
  api.nvrtcVersion(&major, &minor);
  const std::filesystem::path path =
      folder / path_of(os::name_here({format("libnvrtc-builtins.so.{}.{}", major, minor),
                                      format("nvrtc-builtins64_{}{}.dll", major, minor)}));
  if (std::error_code absent; !exists(path, absent)) return;
  const SharedLibrary builtins({.title = "NVRTC", .variables = {}, .names = {}, .path = utf8_of(path)});
}

}  // namespace

const DriverApi& driver() {
  static const DriverApi loaded = [] {
    const SharedLibrary library(
        {"NVIDIA's driver", {"WEFT_CUDA_LIBRARY"}, {{"libcuda.so.1", "nvcuda.dll"}}, {}, "install it"});
    DriverApi api;
    WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_FIND)
    WEFT_CUDA_NEWER_FUNCTIONS(WEFT_FIND_IF_THERE)
    return api;
  }();
  return loaded;
}

const CompilerApi& nvrtc() {
  static const CompilerApi loaded = [] {
    const SharedLibrary library(search_for_nvrtc());
    CompilerApi api;
    WEFT_NVRTC_FUNCTIONS(WEFT_FIND)
    load_builtins(api, library.folder_of("nvrtcVersion"));
    return api;
  }();
  return loaded;
}

void check(Result result, const char* action) {
  if (result == 0) return;
  const char* reason = nullptr;
  driver().cuGetErrorString(result, &reason);
  fail(result == out_of_memory ? ErrorKind::out_of_memory : ErrorKind::unsupported, "CUDA cannot {}: {} (error {})",
       action, reason != nullptr ? reason : "no reason given", result);
}

}  // namespace weft::gpu::cuda
