// TOSA graphs.
//
//   parser.cc       the file, verified, as views
//   text/           the same from and to MLIR's text; document.h takes either
//   network.h       its names resolved and its operators in order
//   sizes.h         the sizes that it leaves unknown
//   signatures.h    what each operator takes; with validation.h, the specification's conditions
//   tracer.h        the network as nodes of the IR, by way of lowering/
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace weft::ir {
class Source;
}

namespace weft::tosa {

struct LoadOptions;
struct Network;

// Whether the bytes carry the format's identifier.
bool is_graph(std::span<const std::byte> bytes);
// Whether they begin as MLIR does, in text or bytecode, whatever its dialect.
bool is_mlir(std::span<const std::byte> bytes);

// Refuses a file that is invalid for every target, or that weft cannot run.
std::unique_ptr<const ir::Source> read(const std::filesystem::path& path, const LoadOptions& options);
// The same for a file in memory. Errors begin with `origin`.
std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin,
                                       const LoadOptions& options);

// Null unless `read` made the source. `batch` is for the inputs that leave it free. The source must outlive it.
std::shared_ptr<const Network> network_of(const ir::Source& source, int64_t batch = 1);
// The file as it was read. Empty unless `read` made the source.
std::span<const std::byte> bytes_of(const ir::Source& source);

}  // namespace weft::tosa
