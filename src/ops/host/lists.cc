#include "ops/host/lists.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ir/build.h"
#include "ir/host_op.h"
#include "ops/check.h"
#include "ops/host/control.h"

namespace weft::ops::host {
namespace {

struct Entry {
  int64_t offset = 0;
  int64_t type = 0;
  int64_t rank = 0;
  std::array<int64_t, max_rank> sizes{};

  static Entry of(const OperandDescriptor& tensor, int64_t offset) {
    Entry entry{offset, static_cast<int64_t>(tensor.data_type), std::ssize(tensor.shape)};
    std::ranges::copy(tensor.shape, entry.sizes.begin());
    return entry;
  }
  void describe(OperandDescriptor& tensor) const {
    tensor.data_type = static_cast<DataType>(type);
    tensor.shape.assign(sizes.begin(), sizes.begin() + rank);
  }
};
static_assert(sizeof(Entry) == list_entry_size * sizeof(int64_t));

std::vector<ir::TensorType> list_types(ir::Dim bytes, ir::Dim length) {
  return {{uint8, {bytes}}, {int64, {length, list_entry_size}}};
}

List list_of(const ir::Node& node) { return {ir::Value(node, 0), ir::Value(node, 1)}; }

// The offsets in `added` already count the bytes of `start`.
List followed_by(List start, List added) {
  return {ir::apply(ir::Concat{0}, {start.bytes, added.bytes}),
          ir::apply(ir::Concat{0}, {start.entries, added.entries})};
}

ir::Dim byte_length(ir::Value tensor) {
  check_whole_bytes(tensor.type());
  return product(tensor.shape()) * static_cast<int64_t>(element_size(tensor.type()));
}

int64_t count_before(const OperandDescriptor& tensor, int64_t axis) {
  return std::reduce(tensor.shape.begin(), tensor.shape.begin() + axis, int64_t{1}, std::multiplies());
}

// Copies `count` runs of so many bytes, between two tensors whose runs lie so far apart.
void copy_runs(int64_t count, int64_t bytes, const std::byte* from, int64_t from_pitch, std::byte* to,
               int64_t to_pitch) {
  for (int64_t run = 0; bytes > 0 && run < count; ++run)
    std::copy_n(from + run * from_pitch, bytes, to + run * to_pitch);
}

// Gives only what is added. Its operands are the bytes and the entries so far, and then the tensors.
struct Extend {
  static const ir::Definition definition;

  static std::vector<ir::TensorType> infer(ir::Operands in) {
    ir::Dim bytes = 0;
    for (const ir::Value tensor : in.subspan(2)) bytes = bytes + byte_length(tensor);
    return list_types(bytes, std::ssize(in) - 2);
  }

  static void run(ir::Invocation& call) {
    const std::span<const TensorView> in = call.operands();
    const int64_t start = in[0].descriptor != nullptr ? in[0].descriptor->shape[0] : 0;
    const DataType type = in[1].descriptor != nullptr && in[1].descriptor->shape[0] > 0
                              ? static_cast<DataType>(static_cast<const Entry*>(in[1].data)->type)
                              : in[2].descriptor->data_type;
    auto* entry = reinterpret_cast<Entry*>(call.results()[1].data());
    int64_t used = 0;
    for (const TensorView tensor : in.subspan(2)) {
      check(tensor.descriptor->data_type == type, "a sequence of {} cannot hold {}", type, *tensor.descriptor);
      *entry++ = Entry::of(*tensor.descriptor, start + used);
      const std::span<const std::byte> bytes = tensor.elements<std::byte>();
      std::copy_n(bytes.data(), bytes.size(), call.results()[0].data() + used);
      used += std::ssize(bytes);
    }
  }
};
constinit const ir::Definition Extend::definition = ir::define_host_op<Extend>("SequenceInsert");

struct Split {
  static const ir::Definition definition;
  int axis;
  bool keeps_axis;

  static std::vector<ir::TensorType> infer(ir::Operands in) { return list_types(byte_length(in[0]), in[1].size(0)); }

  void run(ir::Invocation& call) const {
    const TensorView x = call.operands()[0];
    const std::span<const int64_t> lengths = call.operands()[1].elements<int64_t>();
    const int64_t size = x.descriptor->shape[axis];
    int64_t rest = size;
    for (const int64_t length : lengths) rest = length >= 0 && length <= rest ? rest - length : -1;
    check(rest == 0, "the parts' lengths do not add up to the {} elements on axis {} of {}", size, axis, *x.descriptor);

    const int64_t runs = count_before(*x.descriptor, axis);
    const int64_t pitch = runs > 0 ? static_cast<int64_t>(x.descriptor->byte_length()) / runs : 0;
    const int64_t position_bytes = size > 0 ? pitch / size : 0;
    OperandDescriptor& part = call.workspace().as<OperandDescriptor>() = *x.descriptor;
    if (!keeps_axis) part.shape.erase(part.shape.begin() + axis);
    auto* entry = reinterpret_cast<Entry*>(call.results()[1].data());
    for (int64_t start = 0; const int64_t length : lengths) {
      if (keeps_axis) part.shape[axis] = length;
      *entry++ = Entry::of(part, start * runs);
      const int64_t bytes = length * position_bytes;
      copy_runs(runs, bytes, static_cast<const std::byte*>(x.data) + start, pitch,
                call.results()[0].data() + start * runs, bytes);
      start += bytes;
    }
  }
};
constinit const ir::Definition Split::definition = ir::define_host_op<Split>("SplitToSequence");

// A list's operands in a run.
struct Contents {
  explicit Contents(ir::Invocation& call)
      : bytes(static_cast<const std::byte*>(call.operands()[0].data)), entries(call.operands()[1].elements<Entry>()) {}

  const std::byte* bytes;
  std::span<const Entry> entries;
};

// From the start. `last` is the greatest that is valid.
int64_t position_in(ir::Invocation& call, int64_t length, int64_t last) {
  const int64_t position = call.operands()[2].elements<int64_t>()[0];
  check(position >= -length && position <= last, "position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

struct Item {
  static const ir::Definition definition;

  static void run(ir::Invocation& call) {
    const auto [bytes, entries] = Contents(call);
    const Entry& entry = entries[position_in(call, std::ssize(entries), std::ssize(entries) - 1)];
    auto& item = call.workspace().as<OperandDescriptor>();
    entry.describe(item);
    call.results().resize(1);
    call.results()[0].assign({&item, bytes + entry.offset});
  }
};
constinit const ir::Definition Item::definition = ir::define_host_op<Item>("SequenceAt");

// These three give the new entries.
struct Erase {
  static const ir::Definition definition;

  static std::vector<ir::TensorType> infer(ir::Operands in) {
    return {list_types(0, max(in[1].size(0) - 1, ir::Dim(0)))[1]};
  }

  static void run(ir::Invocation& call) {
    const std::span<const Entry> entries = Contents(call).entries;
    const auto erased = entries.begin() + position_in(call, std::ssize(entries), std::ssize(entries) - 1);
    std::copy(erased + 1, entries.end(),
              std::copy(entries.begin(), erased, call.results()[0].elements<Entry>().begin()));
  }
};
constinit const ir::Definition Erase::definition = ir::define_host_op<Erase>("SequenceErase");

struct MoveLast {
  static const ir::Definition definition;

  static std::vector<ir::TensorType> infer(ir::Operands in) { return {in[1].tensor_type()}; }

  static void run(ir::Invocation& call) {
    const std::span<const Entry> entries = Contents(call).entries;
    const auto next = entries.begin() + position_in(call, std::ssize(entries) - 1, std::ssize(entries) - 1);
    const auto moved = std::copy(entries.begin(), next, call.results()[0].elements<Entry>().begin());
    *moved = entries.back();
    std::copy(next, entries.end() - 1, moved + 1);
  }
};
constinit const ir::Definition MoveLast::definition = ir::define_host_op<MoveLast>("SequenceInsert");

// Its operands are a list, and the entries of another, whose bytes are to follow the first one's.
struct Follow {
  static const ir::Definition definition;

  static std::vector<ir::TensorType> infer(ir::Operands in) { return {in[2].tensor_type()}; }

  static void run(ir::Invocation& call) {
    const std::span<const Entry> before = Contents(call).entries;
    std::ranges::transform(
        call.operands()[2].elements<Entry>(), call.results()[0].elements<Entry>().begin(), [&](Entry entry) {
          check(before.empty() || entry.type == before[0].type, "a sequence of {} cannot hold {}",
                static_cast<DataType>(before.empty() ? 0 : before[0].type), static_cast<DataType>(entry.type));
          entry.offset += call.operands()[0].descriptor->shape[0];
          return entry;
        });
  }
};
constinit const ir::Definition Follow::definition = ir::define_host_op<Follow>("SequenceInsert");

struct Join {
  static const ir::Definition definition;
  int64_t given_axis;
  bool stacks;

  void run(ir::Invocation& call) const {
    const auto [bytes, entries] = Contents(call);
    check(!entries.empty(), "the sequence is empty");
    const int64_t rank = entries[0].rank + (stacks ? 1 : 0);
    check(rank <= max_rank, "the result's rank is {}, and the limit is {}", rank, max_rank);
    check(given_axis >= -rank && given_axis < rank, "axis {} is out of range for rank {}", given_axis, rank);
    const int64_t axis = given_axis < 0 ? given_axis + rank : given_axis;

    auto& [whole, part] = call.workspace().as<std::array<OperandDescriptor, 2>>();
    entries[0].describe(whole);
    int64_t size = 0;
    for (const Entry& entry : entries) {
      Entry alike = entry;
      if (!stacks) alike.sizes[axis] = entries[0].sizes[axis];
      entry.describe(part);
      check(alike.rank == entries[0].rank && alike.sizes == entries[0].sizes,
            "{} and {} cannot be joined along axis {}", whole, part, axis);
      size = std::min(size + (stacks ? 1 : entry.sizes[axis]), max_elements + 1);
    }
    if (stacks) whole.shape.insert(whole.shape.begin() + axis, 0);
    whole.shape[axis] = size;
    call.results().resize(1);
    call.results()[0].resize(whole);
    if (whole.element_count() == 0) return;

    const int64_t runs = count_before(whole, axis);
    const int64_t pitch = static_cast<int64_t>(whole.byte_length()) / runs;
    std::byte* next = call.results()[0].data();
    for (const Entry& entry : entries) {
      const int64_t run_bytes = pitch / size * (stacks ? 1 : entry.sizes[axis]);
      copy_runs(runs, run_bytes, bytes + entry.offset, run_bytes, next, pitch);
      next += run_bytes;
    }
  }
};
constinit const ir::Definition Join::definition = ir::define_host_op<Join>("ConcatFromSequence");

}  // namespace

List extended(ir::Graph& graph, List start, ir::Operands tensors) {
  if (tensors.empty()) {
    const auto none = [&](const ir::TensorType& type) {
      return fill(graph, Scalar::from_integer(type.element, 0), type.shape);
    };
    const std::vector<ir::TensorType> types = list_types(0, 0);
    return start.bytes ? start : List{none(types[0]), none(types[1])};
  }
  std::vector<ir::Value> operands{start.bytes, start.entries};
  operands.insert(operands.end(), tensors.begin(), tensors.end());
  const List added = list_of(graph.add(Extend{}, std::move(operands)));
  return start.bytes ? followed_by(start, added) : added;
}

List concatenated(List first, List second) {
  return followed_by(first, {second.bytes, ir::apply(Follow{}, {first.bytes, first.entries, second.entries})});
}

List split_to_list(ir::Value x, int axis, ir::Value lengths, bool keeps_axis) {
  return list_of(x.graph().add(Split{axis, keeps_axis}, {x, lengths}));
}

ir::Value list_item(List list, ir::Value position) { return ir::apply(Item{}, {list.bytes, list.entries, position}); }

List without_item(List list, ir::Value position) {
  return {list.bytes, ir::apply(Erase{}, {list.bytes, list.entries, position})};
}

List with_last_moved(List list, ir::Value position) {
  return {list.bytes, ir::apply(MoveLast{}, {list.bytes, list.entries, position})};
}

ir::Value join_list(List list, int64_t axis, bool stacks) {
  return ir::apply(Join{axis, stacks}, {list.bytes, list.entries});
}

}  // namespace weft::ops::host
