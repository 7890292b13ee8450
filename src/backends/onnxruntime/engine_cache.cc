// An entry is all that its engine was made from, each part after its length; a checksum of the context model; and that
// model. Its name is only a hash, which a stranger's model could be made to share.
#include "backends/onnxruntime/engine_cache.h"

#include <fstream>
#include <optional>
#include <vector>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/replacement.h"

namespace weft::onnxruntime {
namespace {

namespace fs = std::filesystem;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string length_of(std::string_view text) { return format("{:016x}", text.size()); }

using Sources = std::vector<std::string_view>;

Sources sources_of(const onnx::Encoded& model, std::string_view compiler) {
  Sources sources{compiler, model.model};
  for (const onnx::ExternalTensor& tensor : model.external) sources.push_back(as_text(tensor.data.bytes()));
  return sources;
}

std::string name_for(const Sources& sources) {
  std::string digests;
  for (const std::string_view source : sources) digests += digest(source);
  return digest(digests) + ".engine";
}

vendor::Owned read_entry(const fs::path& path, const Sources& sources,
                         FunctionRef<vendor::Owned(std::string_view)> load) {
  const FileSnapshot file(path);
  if (file.others_could_write()) fail(ErrorKind::invalid_file, "{}: another user could have written it", path);
  std::string_view entry = file.text();
  const auto take = [&](std::string_view expected) {
    if (!entry.starts_with(expected)) fail(ErrorKind::invalid_file, "{}: is damaged, or is another graph's", path);
    entry.remove_prefix(expected.size());
  };
  for (const std::string_view source : sources) {
    take(length_of(source));
    take(source);
  }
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
  const Sources sources = sources_of(model, compiler);
  const fs::path path = folder / name_for(sources);
  try {
    return read_entry(path, sources, load);
  } catch (const Error& error) {
    if (fails_on_miss)
      fail(ErrorKind::unsupported, "fail_on_cache_miss is set, and the cache has no engine for this graph: {}",
           error.what());
  }
  vendor::Owned session(nullptr, nullptr);
  Replacement replacement(path, Replacement::Readers::owner);
  replacement.write_by_path([&](const fs::path& draft) {
    // The runtime will not write over a file, and the draft's name is this call's alone.
    const Scratch context_model{fs::path(draft) += ".onnx"};
    session = build(context_model.path);
    // It writes none if the provider has taken no node, and then nothing was compiled.
    const std::optional<FileSnapshot> file =
        fs::exists(context_model.path) ? std::make_optional<FileSnapshot>(context_model.path) : std::nullopt;
    const std::string_view compiled = file ? file->text() : model.model;
    std::ofstream entry(draft, std::ios::binary);
    for (const std::string_view source : sources) entry << length_of(source) << source;
    if (!(entry << digest(compiled) << compiled << std::flush)) fail(ErrorKind::io, "{}: cannot write", path);
  });
  replacement.commit();
  return session;
}

}  // namespace weft::onnxruntime
