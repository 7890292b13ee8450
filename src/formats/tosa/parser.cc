// tosa::parse
#include <algorithm>
#include <unordered_map>

#include "base/budget.h"
#include "base/error.h"
#include "formats/diagnostics.h"
#include "formats/tosa/attribute_tables.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/network.h"
#include "formats/tosa/reader.h"
#include "weft/tosa/file.h"

namespace weft::tosa {
namespace {

template <class Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

// Data may lie beyond the 2 GiB that the FlatBuffer itself can span.
template <class Table>
const Table& verified_root(std::span<const std::byte> bytes, uint64_t max_tables) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  flatbuffers::Verifier verifier(start, std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), 64,
                                 std::min<uint64_t>(max_tables, std::numeric_limits<uint32_t>::max()));
  if (!verifier.VerifyBuffer<Table>(wire::RootIdentifier())) {
    fail(ErrorKind::invalid_file, "the FlatBuffer is damaged or cut short, or holds far more than the limits allow");
  }
  return *flatbuffers::GetRoot<Table>(start);
}

// Older files can pass verification, and mean something else.
Version checked_version(std::span<const std::byte> bytes) {
  const wire::Version* stored = verified_root<wire::Stamp>(bytes, 2).version();
  if (stored == nullptr || stored->major_number() < 0) {
    fail(ErrorKind::unsupported, "the file stores no version, so it is of TOSA before 0.70; expected 1.0");
  }
  const Version version{stored->major_number(), stored->minor_number(), stored->patch_number(), stored->is_draft()};
  if (version.major < 1) {
    fail(ErrorKind::unsupported,
         "the file is of TOSA {}, which numbers its operators and types differently; expected 1.0", version);
  }
  if (version.major > 1 || version.minor < 0 || version.minor > 1) {
    fail(ErrorKind::unsupported, "the file is of TOSA {}; expected 1.0, or 1.1 that uses nothing new", version);
  }
  return version;
}

// How many of one thing a file may hold. What several tables share counts each time.
struct Quota {
  std::string_view things;
  uint64_t most;
  bool follows_nodes = false;
  uint64_t used = 0;

  void take(uint64_t amount) {
    used += amount;
    if (used <= most) return;
    if (!follows_nodes) fail(ErrorKind::unsupported, "the file has more {} than the limit of {}", things, most);
    fail(ErrorKind::over_limit, R"(the file has {} {} or more, but the limit "nodes" allows {})", used, things, most);
  }
};

class Parser {
 public:
  Parser(std::span<const std::byte> bytes, const Limits& limits)
      : bytes_(bytes),
        operators_{"operators", limits.nodes, true},
        shapes_{"shapes", limits.nodes, true},
        tensors_{"tensors", 2 * limits.nodes, true},
        edges_{"edges", 8 * limits.nodes, true} {}

  std::vector<Region> regions() {
    // An operator is at most three tables. The margin lets a file that is just too large be told which limit it passes.
    const uint64_t tables = 4 * (regions_.most + blocks_.most + tensors_.most + shapes_.most + operators_.most);
    const auto& root = verified_root<wire::Root>(bytes_, tables);
    std::vector<Region> regions = each(root.regions(), regions_, [&](const wire::Region& region) {
      return Region{text(region.name()), each(region.blocks(), blocks_,
                                              [&](const wire::Block& block) { return declarations(region, block); })};
    });
    // Operators come second, since they may use what another region declares.
    for (size_t index = 0; index < regions.size(); ++index) {
      for (size_t position = 0; position < regions[index].blocks.size(); ++position) {
        add_operators(*root.regions()->Get(index)->blocks()->Get(position), regions[index], position);
      }
    }
    if (root.compatibility() != nullptr && root.compatibility()->features() != 0) {
      fail(ErrorKind::unsupported, "the file asks for the compatibility features {:#x}, which TOSA 1.0 lacks",
           root.compatibility()->features());
    }
    return regions;
  }

 private:
  using Types = std::unordered_map<std::string_view, DType>;

  template <class Table, class Read>
  std::vector<std::invoke_result_t<Read, const Table&>> each(const Tables<Table>* tables, Quota& quota,
                                                             const Read& read) {
    std::vector<std::invoke_result_t<Read, const Table&>> items;
    if (tables == nullptr) return items;
    quota.take(tables->size());
    items.reserve(tables->size());
    for (const Table* table : *tables) items.push_back(read(*table));
    return items;
  }

  std::string_view text(const flatbuffers::String* stored) {
    text_bytes_.take(view_of(stored).size());
    return view_of(stored);
  }

  std::vector<std::string_view> names(const Tables<flatbuffers::String>* stored) {
    return each(stored, edges_, [&](const flatbuffers::String& name) { return text(&name); });
  }

  std::span<const std::byte> data(std::span<const std::byte> bytes) {
    constant_bytes_.take(bytes.size());
    return bytes;
  }

  std::span<const std::byte> data_of(const wire::Tensor& stored) {
    const uint64_t offset = stored.outer_offset();
    if (offset <= 1) return data(view_of(stored.data()));
    if (offset > bytes_.size() || stored.outer_length() > bytes_.size() - offset) {
      fail(ErrorKind::invalid_file, "its data are {} bytes at {}, but the file is cut short at {}",
           stored.outer_length(), offset, bytes_.size());
    }
    return data(bytes_.subspan(offset, stored.outer_length()));
  }

  Tensor tensor(const wire::Tensor& stored) {
    const Tensor tensor{text(stored.name()),  DType{stored.type()}, view_of(stored.sizes()),     data_of(stored),
                        stored.is_unranked(), stored.is_variable(), text(stored.variable_name())};
    if (tensor.type == DType::unknown) fail(ErrorKind::invalid_file, "it has no type");
    if (!is_known(tensor.type))
      fail(ErrorKind::unsupported, "its type is number {}, which TOSA 1.0 lacks", stored.type());
    if (stored.scale_type() != 0 || stored.scale_block() != 0 || !view_of(stored.scale_data()).empty() ||
        stored.scale_offset() > 1) {
      fail(ErrorKind::unsupported, "it has block scales, which TOSA 1.0 lacks");
    }
    if (tensor.shape.size() > Axes::capacity) {
      fail(ErrorKind::invalid_file, "its rank is {}, and TOSA's limit is {}", tensor.shape.size(), Axes::capacity);
    }
    all_types_.emplace(tensor.name, tensor.type);
    return tensor;
  }

  Block declarations(const wire::Region& region, const wire::Block& stored) {
    Block block{.name = text(stored.name()), .inputs = names(stored.inputs()), .outputs = names(stored.outputs())};
    block.tensors = each(stored.tensors(), tensors_, [&](const wire::Tensor& declared) {
      const auto where = [&] {
        return format("{}, tensor {}", describe_place(view_of(region.name()), block.name),
                      quote(view_of(declared.name())));
      };
      return with_context(where, [&] { return tensor(declared); });
    });
    block.shapes = each(stored.shapes(), shapes_, [&](const wire::Shape& shape) {
      return Shape{text(shape.name()), shape.count(), data(view_of(shape.data()))};
    });
    return block;
  }

  void add_operators(const wire::Block& stored, Region& region, size_t position) {
    Block& block = region.blocks[position];
    Types types;
    for (const Tensor& declared : block.tensors) types.emplace(declared.name, declared.type);
    size_t index = 0;
    block.operators = each(stored.operators(), operators_, [&](const wire::Operator& call) {
      const auto where = [&, index = index++] {
        return describe_place(region.name, block.name, index, Op(call.number()));
      };
      return with_context(where, [&] { return read_operator(call, types); });
    });
  }

  Operator read_operator(const wire::Operator& stored, const Types& types) {
    const Op op(stored.number());
    const Op tag(static_cast<uint32_t>(stored.fields_type()));
    if (op.get() == 0) fail(ErrorKind::invalid_file, "it has no number");
    if (!op.is_tosa_1_0()) fail(ErrorKind::unsupported, "its number is {}, and those of TOSA 1.0 end at 75", op.get());
    if (tag != op && !(op == Op::IDENTITY && (tag == Op::VARIABLE_READ || tag == Op::VARIABLE_WRITE))) {
      fail(ErrorKind::invalid_file,
           "it has {} in place of its own; the drafts before the release of 1.0 numbered operators differently",
           tag.get() == 0 ? "no attribute table" : format("the attribute table of {}", to_string(tag)));
    }
    Operator result{.op = op, .inputs = names(stored.inputs()), .outputs = names(stored.outputs())};
    if (stored.location() != nullptr) result.location = text(stored.location()->text());
    result.attributes = read_attributes(tag, stored, op == Op::CLAMP ? operand_type(result, types) : DType::unknown);
    return result;
  }

  DType operand_type(const Operator& call, const Types& types) const {
    for (const Types* scope : {&types, &all_types_}) {
      const auto found = call.inputs.empty() ? scope->end() : scope->find(call.inputs[0]);
      if (found != scope->end()) return found->second;
    }
    fail(ErrorKind::invalid_file, "its input is not a declared tensor");
  }

  std::span<const std::byte> bytes_;
  Quota operators_;
  Quota shapes_;
  Quota tensors_;
  Quota edges_;  // The inputs and outputs of operators and blocks.
  Quota regions_{"regions", 1 << 12};
  Quota blocks_{"blocks", 1 << 12};
  Quota text_bytes_{"bytes of text", 1 << 28};
  Quota constant_bytes_{"bytes of constants", uint64_t{1} << 36};
  Types all_types_;
};

}  // namespace

bool is_graph(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && wire::RootBufferHasIdentifier(bytes.data());
}

File parse(std::span<const std::byte> bytes, const Limits& limits) {
  if (!is_graph(bytes)) refuse_foreign_file(bytes, "a TOSA graph");
  if (reinterpret_cast<uintptr_t>(bytes.data()) % 8 != 0) {
    fail(ErrorKind::invalid_argument, "the bytes must start at an address that is a multiple of 8");
  }
  check_ceilings(limits);
  const Version version = checked_version(bytes);
  return {version,
          with_context([&] { return format("TOSA {}", version); }, [&] { return Parser(bytes, limits).regions(); })};
}

std::string to_string(const Version& version) {
  return format("{}.{}.{}{}", version.major, version.minor, version.patch, version.draft ? " draft" : "");
}

int64_t Shape::operator[](size_t index) const {
  if (index >= rank || index >= data.size() / sizeof(int64_t)) {
    fail(ErrorKind::invalid_argument, "shape {} has no value {}", quote(name), index);
  }
  return load_element(DType::shape, data, static_cast<int64_t>(index)).integer();
}

}  // namespace weft::tosa
