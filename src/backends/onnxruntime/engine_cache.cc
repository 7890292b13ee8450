// An entry is a checksum of the context model, and then that model.
#include "backends/onnxruntime/engine_cache.h"

#include <fstream>
#include <optional>

#include "base/error.h"
#include "base/file.h"

namespace weft::onnxruntime {
namespace {

namespace fs = std::filesystem;

constexpr size_t digest_length = 16;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string digest(std::string_view text) { return format("{:016x}", std::hash<std::string_view>()(text)); }

std::string key_of(const onnx::Encoded& model, std::string compiler) {
  for (const onnx::ExternalTensor& tensor : model.external) compiler += digest(as_text(tensor.data.bytes()));
  return digest(model.model) + digest(compiler);
}

vendor::Owned read_entry(const fs::path& path, FunctionRef<vendor::Owned(std::string_view)> load) {
  const MappedFile file(path);
  const std::string_view entry = as_text(file.bytes());
  if (entry.size() < digest_length || !entry.starts_with(digest(entry.substr(digest_length)))) {
    fail(ErrorKind::invalid_file, "{}: is damaged", path);
  }
  return load(entry.substr(digest_length));
}

// Removes the file at its end.
struct Scratch {
  fs::path path;

  ~Scratch() {
    std::error_code absent;
    fs::remove(path, absent);
  }
};

}  // namespace

vendor::Owned EngineCache::open(const onnx::Encoded& model, FunctionRef<vendor::Owned(std::string_view)> load,
                                FunctionRef<vendor::Owned(const fs::path&)> build) const {
  const fs::path path = folder / (key_of(model, compiler) + ".engine");
  try {
    return read_entry(path, load);
  } catch (const Error& error) {
    if (fails_on_miss)
      fail(ErrorKind::unsupported, "fail_on_cache_miss is set, and the cache has no engine for this graph: {}",
           error.what());
  }
  vendor::Owned session(nullptr, nullptr);
  replace_file(path, [&](const fs::path& draft) {
    // The runtime will not write over a file, and the draft's name is this call's alone.
    const Scratch context_model{fs::path(draft) += ".onnx"};
    session = build(context_model.path);
    // It writes none if the provider has taken no node, and then nothing was compiled.
    const std::optional<MappedFile> file =
        fs::exists(context_model.path) ? std::make_optional<MappedFile>(context_model.path) : std::nullopt;
    const std::string_view compiled = file ? as_text(file->bytes()) : model.model;
    if (!(std::ofstream(draft, std::ios::binary) << digest(compiled) << compiled << std::flush)) {
      fail(ErrorKind::io, "{}: cannot write", path);
    }
  });
  return session;
}

}  // namespace weft::onnxruntime
