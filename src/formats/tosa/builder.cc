#include "weft/tosa/builder.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/tosa/attribute_tables.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/network.h"
#include "formats/tosa/validation.h"

namespace weft::tosa {

template <class Table>
using Offsets = std::vector<flatbuffers::Offset<Table>>;

struct DeclaredName {
  DType type;
  bool is_variable;
};

// A region's one block, whose parts are written as they come.
struct PendingBlock {
  std::string name;
  std::map<std::string, DeclaredName, std::less<>> declared{};
  Offsets<wire::Operator> operators{};
  Offsets<wire::Tensor> tensors{};
  Offsets<wire::Shape> shapes{};
  Offsets<flatbuffers::String> inputs{};
  Offsets<flatbuffers::String> outputs{};
};

namespace {

enum class Data { none, optional, required };

void check_declaration(const Declaration& value, Data data) {
  const auto refuse = [&](const std::string& fault) {
    fail(ErrorKind::invalid_argument, "{} ({}{}) {}", quote(value.name), value.type, value.shape, fault);
  };
  const bool is_shape = value.type == DType::shape;
  if (value.name.empty()) refuse("has no name");
  if (!is_known(value.type)) refuse("has no type");
  if (is_shape && (value.shape.size() != 1 || data != Data::required)) refuse("must be a list that CONST_SHAPE gives");
  if (std::ranges::any_of(value.shape, [&](int32_t size) { return size < (is_shape ? 0 : 1); })) {
    refuse("has a size below 1");
  }
  if (data == Data::none && !value.data.empty()) refuse("has data, but is neither a constant nor a variable");
  const uint64_t length = stored_bytes(value.type, element_count(value.shape));
  if ((data == Data::required || !value.data.empty()) && value.data.size() != length) {
    refuse(format("takes {} bytes, but its data have {}", length, value.data.size()));
  }
}

}  // namespace

struct Builder::State {
  flatbuffers::FlatBufferBuilder out{};
  std::vector<PendingBlock> regions{{"main"}};
  size_t current = 0;

  PendingBlock& block() { return regions[current]; }

  flatbuffers::Offset<flatbuffers::String> text(std::string_view name) {
    return out.CreateSharedString(std::string(name));
  }

  bool is_variable(std::string_view name) {
    const auto found = block().declared.find(name);
    return found != block().declared.end() && found->second.is_variable;
  }

  // A region may use what another declares.
  DType type_of(std::string_view name) {
    if (const auto found = block().declared.find(name); found != block().declared.end()) return found->second.type;
    for (const PendingBlock& region : regions) {
      if (const auto found = region.declared.find(name); found != region.declared.end()) return found->second.type;
    }
    fail(ErrorKind::invalid_argument, "{} is not declared yet", quote(name));
  }

  void check_new(const Declaration& value, Data data) {
    check_declaration(value, data);
    if (block().declared.contains(value.name)) {
      fail(ErrorKind::invalid_argument, "{} is declared twice", quote(value.name));
    }
    // The margin leaves room for what `build` adds.
    if (out.GetSize() + value.data.size() > FLATBUFFERS_MAX_BUFFER_SIZE - (1 << 26)) {
      fail(ErrorKind::unsupported, "with {} the file would reach 2 GiB, which is the limit", quote(value.name));
    }
  }

  void declare(const Declaration& value, bool is_variable = false) {
    block().declared.emplace(value.name, DeclaredName{value.type, is_variable});
    const auto name = text(value.name);
    const auto data = write_bytes(out, value.data);
    if (value.type == DType::shape) return block().shapes.push_back(wire::CreateShape(out, name, value.shape[0], data));
    const auto sizes = out.CreateVector(value.shape);
    block().tensors.push_back(wire::CreateTensor(out, name, sizes, static_cast<uint32_t>(value.type), data, is_variable,
                                                 false, is_variable ? name : 0));
  }

  void add(const OperatorKind& kind, const std::vector<std::string>& inputs, const std::vector<Declaration>& outputs) {
    const Op op = kind.op();
    if (!op.is_tosa_1_0()) fail(ErrorKind::invalid_argument, "TOSA 1.0 has no such operator");
    for (const Declaration& output : outputs) {
      if (is_variable(output.name)) continue;
      check_new(output, op == Op::CONST || op == Op::CONST_SHAPE ? Data::required : Data::none);
    }
    const DType operand = op == Op::CLAMP && !inputs.empty() ? type_of(inputs[0]) : DType::fp32;
    const auto attributes = write_attributes(out, kind.attributes(), operand);
    Offsets<flatbuffers::String> takes;
    Offsets<flatbuffers::String> gives;
    for (const std::string& input : inputs) takes.push_back(text(input));
    for (const Declaration& output : outputs) {
      if (!is_variable(output.name)) declare(output);
      gives.push_back(text(output.name));
    }
    // Their own tables have no field for the variable's name, so Arm's tools write these two as IDENTITY.
    const bool copies = (op == Op::VARIABLE_READ || op == Op::VARIABLE_WRITE) && takes.size() == 1 && gives.size() == 1;
    const std::array names{out.CreateVector(takes), out.CreateVector(gives)};
    block().operators.push_back(wire::CreateOperator(
        out, copies ? Op::IDENTITY : op.get(), static_cast<wire::Fields>(op.get()), attributes, names[0], names[1]));
  }

  std::vector<std::byte> finish() {
    Offsets<wire::Region> written;
    for (const PendingBlock& region : regions) {
      const auto name = text(region.name);
      const auto operators = out.CreateVector(region.operators);
      const auto tensors = out.CreateVector(region.tensors);
      const auto inputs = out.CreateVector(region.inputs);
      const auto outputs = out.CreateVector(region.outputs);
      const auto shapes = out.CreateVector(region.shapes);
      const auto block = wire::CreateBlock(out, name, operators, tensors, inputs, outputs, shapes);
      written.push_back(wire::CreateRegion(out, name, out.CreateVector(&block, 1)));
    }
    const auto version = wire::CreateVersion(out, 1, 0, 0, false);
    wire::FinishRootBuffer(out, wire::CreateRoot(out, version, out.CreateVector(written)));
    const auto bytes = std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize()));
    return {bytes.begin(), bytes.end()};
  }
};

Builder::Builder() : state_(std::make_unique<State>()) {}
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

Builder::State& Builder::state() const {
  if (!state_) fail(ErrorKind::invalid_state, "the builder has already built its file");
  return *state_;
}

void Builder::region(std::string_view name) {
  if (name.empty()) fail(ErrorKind::invalid_argument, "a region must have a name");
  std::vector<PendingBlock>& regions = state().regions;
  state().current = std::ranges::find(regions, name, &PendingBlock::name) - regions.begin();
  if (state().current == regions.size()) regions.push_back({std::string(name)});
}

std::string Builder::input(const Declaration& tensor) {
  state().check_new(tensor, Data::none);
  state().declare(tensor);
  state().block().inputs.push_back(state().text(tensor.name));
  return tensor.name;
}

void Builder::output(std::string_view name) { state().block().outputs.push_back(state().text(name)); }

void Builder::add(const OperatorKind& kind, const std::vector<std::string>& inputs,
                  const std::vector<Declaration>& outputs) {
  with_context([&] { return to_string(kind.op()); }, [&] { state().add(kind, inputs, outputs); });
}

std::string Builder::constant(const Declaration& tensor) {
  add(kind::Const{}, {}, {tensor});
  return tensor.name;
}

std::string Builder::shape(std::string name, const std::vector<int64_t>& values) {
  add(kind::ConstShape{}, {},
      {{name, DType::shape, {static_cast<int32_t>(values.size())}, std::as_bytes(std::span(values))}});
  return name;
}

std::string Builder::variable(const Declaration& tensor) {
  state().check_new(tensor, Data::optional);
  state().declare(tensor, true);
  return tensor.name;
}

std::vector<std::byte> Builder::build(const Target& target) {
  std::vector<std::byte> bytes = state().finish();
  state_.reset();
  refuse(validate(parse(bytes), target), ErrorKind::invalid_argument);
  return bytes;
}

}  // namespace weft::tosa
