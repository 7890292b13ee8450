#include "backends/onnxruntime/engine_cache.h"

#include "base/disk_cache.h"
#include "base/error.h"
#include "base/replacement.h"

namespace weft::onnxruntime {
namespace {

namespace fs = std::filesystem;

// A name beside `entry` that is this call's alone and has no file yet, since the runtime will not write over one.
struct Scratch {
  explicit Scratch(const fs::path& entry) : claim(entry, Replacement::Readers::owner) {}
  ~Scratch() {
    std::error_code absent;
    fs::remove(path, absent);
  }

  Replacement claim;
  fs::path path = fs::path(claim.draft()) += ".onnx";
};

}  // namespace

vendor::Owned EngineCache::open(const onnx::Encoded& model, FunctionRef<vendor::Owned(std::string_view)> load,
                                FunctionRef<vendor::Owned(const fs::path&)> build) const {
  CacheKey key{compiler, model.model};
  for (const onnx::ExternalTensor& tensor : model.external)
    key.emplace_back(reinterpret_cast<const char*>(tensor.data.bytes().data()), tensor.data.bytes().size());
  const fs::path path = cache_entry_path(folder, key);
  try {
    return load(CacheEntry(path, key).value());
  } catch (const Error& error) {
    if (fails_on_miss)
      fail(ErrorKind::unsupported, "fail_on_cache_miss is set, and the cache has no engine for this graph: {}",
           error.what());
  }
  const Scratch context_model(path);
  vendor::Owned session = build(context_model.path);
  // The runtime writes no file if the provider has taken no node, and then nothing was compiled.
  write_cache_entry(path, key, fs::exists(context_model.path) ? FileSnapshot(context_model.path).text() : model.model);
  return session;
}

}  // namespace weft::onnxruntime
