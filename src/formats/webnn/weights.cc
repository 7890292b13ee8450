#include "formats/webnn/weights.h"

#include <algorithm>
#include <ostream>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "formats/diagnostics.h"
#include "formats/safetensors.h"
#include "formats/side_file.h"

namespace weft::webnn {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_inline_bytes = 64;

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

fs::path beside(fs::path graph, const char* extension) { return graph.replace_extension(extension); }

fs::path first_of(const std::vector<fs::path>& candidates, std::string_view what) {
  const auto found = std::ranges::find_if(candidates, is_there);
  if (found == candidates.end()) fail(ErrorKind::io, "there is no {}; looked for {}", what, join(candidates, ", "));
  return *found;
}

// The files to try, in order. Those named after the graph or a link's target come first, since the others may belong to
// another graph in the folder.
std::vector<fs::path> places_for_weights(const std::vector<fs::path>& chain) {
  std::vector<fs::path> places;
  for (const fs::path& graph : chain) {
    for (const char* extension : {".safetensors", ".weights"}) places.push_back(beside(graph, extension));
  }
  for (size_t link = chain.size(); link-- > 0;) {
    for (const char* name : {"model.safetensors", "model.weights"}) places.push_back(chain[link].parent_path() / name);
  }
  return places;
}

std::vector<fs::path> places_for_manifest(const std::vector<fs::path>& chain, const fs::path& weights) {
  std::vector<fs::path> places;
  for (const fs::path& graph : chain) {
    if (graph.parent_path() == weights.parent_path()) places.push_back(beside(graph, ".manifest.json"));
  }
  places.push_back(weights.parent_path() / "manifest.json");
  return places;
}

// "w@3fa9c2d41b7e0a55" gives "w".
std::string_view without_stamp(std::string_view key) {
  const size_t sign = key.rfind('@');
  return sign != std::string_view::npos && key.size() - sign == 1 + digest_length ? key.substr(0, sign) : key;
}

// Safetensors has no 4-bit types, so those are a row of bytes.
OperandDescriptor as_stored(const OperandDescriptor& declared) {
  if (bit_width(declared.data_type) != 4) return declared;
  return {uint8, {static_cast<int64_t>(declared.byte_length())}};
}

Constant widened(const Constant& narrow) {
  return Constant::generate({float32, narrow.descriptor().shape}, [&](int64_t index) { return narrow.element(index); });
}

// As converters spell a key when they make a name of it.
std::string flattened(std::string key) {
  for (size_t at = 0; (at = key.find("::", at)) != std::string::npos;) key.replace(at, 2, "__");
  std::ranges::replace(key, '.', '_');
  return key;
}

class Store {
 public:
  explicit Store(const fs::path& graph) {
    const std::vector<fs::path> chain = link_chain(graph);
    path_ = first_of(places_for_weights(chain), "file of weights");
    const fs::path weights = admit(graph, path_);
    if (path_.extension() == ".safetensors") {
      tensors_ = safetensors::read(weights);
    } else {
      read_manifest(admit(graph, first_of(places_for_manifest(chain, path_), "manifest")));
      raw_ = std::make_shared<const FileSnapshot>(weights);
    }
    for (const auto& [key, tensor] : tensors_) flat_keys_.emplace(flattened(key), key);
    for (const auto& [key, entry] : entries_) flat_keys_.emplace(flattened(key), key);
  }

  Constant find(const std::string& wanted, const OperandDescriptor& declared) const {
    return with_context([&] { return utf8_of(path_); },
                        [&] {
                          const std::string key = match(wanted);
                          return raw_ ? cut(entries_.at(key), declared) : fit(tensors_.at(key), declared);
                        });
  }

  const std::vector<fs::path>& files() const { return files_; }

 private:
  fs::path admit(const fs::path& graph, const fs::path& file) {
    return files_.emplace_back(with_context(
        [&] { return utf8_of(file); }, [&] { return find_side_file(graph, file.parent_path(), file.filename()); }));
  }

  void read_manifest(const fs::path& path) {
    const std::string origin = utf8_of(path);
    const Json manifest = parse_json(as_text(FileSnapshot(path).bytes(), origin), origin);
    if (const auto* order = manifest["endianness"].as<std::string>(); order != nullptr && *order != "little") {
      fail(ErrorKind::unsupported, R"({}: "endianness" is {}, but must be "little")", origin, quote(*order));
    }
    for (const auto& [key, entry] : manifest["tensors"].object(origin + ": \"tensors\"")) entries_.emplace(key, entry);
  }

  std::string match(const std::string& wanted) const {
    if (tensors_.contains(wanted) || entries_.contains(wanted)) return wanted;
    const auto [first, last] = flat_keys_.equal_range(wanted);
    if (first == last) {
      const auto is_namesake = [&](const auto& entry) { return without_stamp(entry.second) == without_stamp(wanted); };
      if (std::ranges::none_of(flat_keys_, is_namesake)) fail(ErrorKind::invalid_file, "there is no such key");
      fail(ErrorKind::invalid_file, "it was not saved with this graph; copy both files, or save the model again");
    }
    if (const auto second = std::next(first); second != last) {
      fail(ErrorKind::invalid_file, "the key may mean {} or {}", quote(first->second), quote(second->second));
    }
    return first->second;
  }

  static Constant fit(const Constant& stored, const OperandDescriptor& declared) {
    if (stored.descriptor() == as_stored(declared)) return stored.reinterpreted(declared);
    if (declared.data_type == float32 && stored.descriptor() == OperandDescriptor{bfloat16, declared.shape}) {
      return widened(stored);
    }
    fail(ErrorKind::invalid_file, "it holds {}, but the graph needs {}", stored.descriptor(), as_stored(declared));
  }

  Constant cut(const Json& entry, const OperandDescriptor& declared) const {
    const std::span<const std::byte> bytes = raw_->bytes();
    if (is_failed_download(bytes)) refuse_foreign_file(bytes, "weights");
    const int64_t offset = entry["byteOffset"].size("the manifest's \"byteOffset\"");
    const int64_t length = entry["byteLength"].size("the manifest's \"byteLength\"");
    if (length > std::ssize(bytes) - offset) {
      fail(ErrorKind::invalid_file, "the file has {} bytes, but the manifest asks for {} from offset {}", bytes.size(),
           length, offset);
    }
    if (!entry["dataType"].is_null() && data_type_of(entry) != declared.data_type) {
      fail(ErrorKind::invalid_file, "it holds {}, but the graph needs {}", data_type_of(entry), declared.data_type);
    }
    return {declared, raw_, bytes.subspan(offset, length)};
  }

  fs::path path_;
  std::vector<fs::path> files_;
  Weights tensors_;                      // Of safetensors.
  std::map<std::string, Json> entries_;  // Of a manifest, into `raw_`.
  std::shared_ptr<const FileSnapshot> raw_;
  std::multimap<std::string, std::string> flat_keys_;
};

// Weights are known to be a graph's own only if it reads them all, and no other graph has its stem.
void check_replaceable(const fs::path& weights, const Replacement& replacement, const fs::path& graph, KeysOf keys_of) {
  const fs::path twin = beside(graph, graph == beside(graph, ".json") ? ".webnn" : ".json");
  if (!is_there(weights) && !keys_of(twin).empty()) {
    fail(ErrorKind::io, "{} would be read in place of the weights of {}; choose another name", weights, twin);
  }
  if (!replacement.changes_a_file()) return;
  // After a writer was killed, the graph's stamp is not that of its weights.
  std::set<std::string> keys;
  for (const std::string& key : keys_of(graph)) keys.emplace(without_stamp(key));
  const auto is_read = [&](const auto& entry) {
    const std::string key(without_stamp(entry.first));
    return keys.contains(key) || keys.contains(flattened(key));
  };
  if (!keys.empty() && !is_there(twin) && std::ranges::all_of(safetensors::read(weights), is_read)) return;
  fail(ErrorKind::io, "{} holds other weights, which something else may need; remove it or choose another name",
       weights);
}

// Of a link and its targets, the first that has weights of its own name, and otherwise the graph's real file.
fs::path owner_of_weights(const fs::path& graph) {
  const std::vector<fs::path> chain = link_chain(graph);
  const auto found = std::ranges::find_if(chain, [](const fs::path& each) {
    return is_there(beside(each, ".safetensors")) || is_there(beside(each, ".weights"));
  });
  return found != chain.end() ? *found : chain.back();
}

}  // namespace

void attach_weights(Document& document, const fs::path& graph) {
  std::optional<Store> store;
  for (ConstantEntry& entry : document.constants) {
    const auto* stored = std::get_if<WeightsKey>(&entry.contents);
    if (stored == nullptr) continue;
    entry.contents = with_context([&] { return format("{}: weights {}", entry.place, quote(stored->key)); },
                                  [&] {
                                    if (!store) store.emplace(graph);
                                    return store->find(stored->key, entry.descriptor);
                                  });
  }
  if (store) document.side_files = store->files();
}

Weights detach_weights(Document& document) {
  std::vector<ConstantEntry*> large;
  std::map<std::string_view, std::string> digests;  // Sorted, so that the constants' order does not matter.
  for (ConstantEntry& entry : document.constants) {
    if (entry.descriptor.byte_length() <= max_inline_bytes) continue;
    large.push_back(&entry);
    digests.emplace(entry.name, digest(std::get<Constant>(entry.contents).bytes()));
  }
  std::string all;
  for (const auto& [name, each] : digests) all += format("{} {} ", name, each);
  const std::string stamp = digest(all);
  Weights weights;
  for (ConstantEntry* entry : large) {
    const std::string key = entry->name + '@' + stamp;
    weights.emplace(key, std::get<Constant>(entry->contents));
    entry->contents = WeightsKey{key};
  }
  return weights;
}

void save_with_weights(std::string_view text, const Weights& weights, const fs::path& graph, KeysOf keys_of) {
  Replacement graph_file(graph);
  graph_file.write([&](std::ostream& out) { out << text; });
  if (weights.empty()) return graph_file.commit();
  Weights tensors;
  std::map<std::string, std::string> metadata;
  for (const auto& [key, data] : weights) {
    tensors.emplace(key, data.reinterpreted(as_stored(data.descriptor())));
    if (bit_width(data.descriptor().data_type) == 4) metadata["rustnn.webnn.packed4"] = "1";
  }
  const fs::path owner = owner_of_weights(graph);
  const fs::path path = beside(owner, ".safetensors");
  Replacement weights_file(path);
  weights_file.write([&](std::ostream& out) { safetensors::write(out, tensors, metadata); });
  check_replaceable(path, weights_file, owner, keys_of);
  weights_file.commit();
  graph_file.commit();
}

}  // namespace weft::webnn
