#include "formats/tflite/model_builder.h"

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace weft::tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using Reference = flatbuffers::Offset<void>;
using Field = std::variant<std::monostate, int8_t, int32_t, float, Reference>;

constexpr int32_t schema_version = 3;
constexpr size_t max_rank = 8;
constexpr size_t data_alignment = 16;
// A FlatBuffer ends at 2 GiB, and this leaves room for the graph.
constexpr size_t max_buffer_bytes = (size_t{2} << 30) - (size_t{64} << 20);
// The older field for an operator's code has 8 bits, and this says to read the newer.
constexpr int32_t last_short_code = 127;

// The tag of an operator's table in BuiltinOptions. One that is not listed needs no table.
int8_t options_tag(Builtin code) {
  using enum Builtin;
  static const std::map<Builtin, int8_t> tags{{conv_2d, 1},
                                              {depthwise_conv_2d, 2},
                                              {average_pool_2d, 5},
                                              {max_pool_2d, 5},
                                              {softmax, 9},
                                              {concatenation, 10},
                                              {add, 11},
                                              {mul, 21},
                                              {gather, 23},
                                              {mean, 27},
                                              {sum, 27},
                                              {reduce_prod, 27},
                                              {reduce_max, 27},
                                              {reduce_min, 27},
                                              {sub, 28},
                                              {div, 29},
                                              {strided_slice, 32},
                                              {arg_max, 40},
                                              {arg_min, 57},
                                              {batch_matmul, 101},
                                              {cumsum, 102},
                                              {gelu, 116}};
  return tags.contains(code) ? tags.at(code) : int8_t{0};
}

// A runtime registers an operator for a range of versions, which begins at 1 for all the others.
int32_t version_of(Builtin code) { return code == Builtin::broadcast_to ? 2 : 1; }

class Encoder {
 public:
  explicit Encoder(size_t capacity) : builder_(capacity) {}

  Reference table(const std::vector<Field>& fields) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (size_t slot = 0; slot < fields.size(); ++slot) {
      const flatbuffers::voffset_t at = flatbuffers::FieldIndexToOffset(slot);
      if (const auto* byte = std::get_if<int8_t>(&fields[slot])) builder_.AddElement(at, *byte);
      if (const auto* integer = std::get_if<int32_t>(&fields[slot])) builder_.AddElement(at, *integer);
      if (const auto* real = std::get_if<float>(&fields[slot])) builder_.AddElement(at, *real);
      if (const auto* reference = std::get_if<Reference>(&fields[slot])) builder_.AddOffset(at, *reference);
    }
    return builder_.EndTable(start);
  }

  Reference text(const std::string& text) { return builder_.CreateString(text).Union(); }
  template <class T>
  Reference list(const std::vector<T>& items) {
    return builder_.CreateVector(items).Union();
  }

  Reference data(std::span<const std::byte> bytes) {
    builder_.ForceVectorAlignment(bytes.size(), 1, data_alignment);
    return builder_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()).Union();
  }

  std::vector<std::byte> finish(Reference root) {
    builder_.Finish(root, "TFL3");
    const auto bytes = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    return {bytes.begin(), bytes.end()};
  }

 private:
  FlatBufferBuilder builder_;
};

}  // namespace

int8_t type_code(DataType type) {
  static const std::map<DataType, int8_t> codes{{float32, 0}, {float16, 1}, {int32, 2},    {uint8, 3},
                                                {int64, 4},   {boolean, 6}, {int16, 7},    {int8, 9},
                                                {uint32, 15}, {uint16, 16}, {bfloat16, 18}};
  if (!codes.contains(type)) fail(ErrorKind::unsupported, "LiteRT does not compute in {}", type);
  return codes.at(type);
}

Tensor ModelBuilder::add_tensor(std::string_view name, DataType type, const Sizes& shape) {
  type_code(type);
  if (!std::ranges::all_of(shape, [](int64_t size) { return size > 0 && std::in_range<int32_t>(size); })) {
    fail(ErrorKind::unsupported, "LiteRT's sizes are from 1 to 2^31 - 1, but a tensor's are {}", shape);
  }
  // Its kernels count elements in an int.
  if (const int64_t count = OperandDescriptor{type, shape}.element_count(); !std::in_range<int32_t>(count)) {
    fail(ErrorKind::unsupported, "it needs a tensor of {} elements, but LiteRT has 2^31 - 1 at most", count);
  }
  if (shape.size() > max_rank)
    fail(ErrorKind::unsupported, "it needs a tensor of {} axes, but LiteRT has {} at most", shape.size(), max_rank);
  entries_.push_back({Tensor{static_cast<int32_t>(entries_.size()), type, shape}, names_.take(name)});
  return entries_.back().tensor;
}

Tensor ModelBuilder::input(const std::string& name, DataType type, const Sizes& shape) {
  Tensor tensor = add_tensor(name, type, shape);
  tensor.varies = true;
  inputs_.emplace_back(name, tensor.id);
  return tensor;
}

Tensor ModelBuilder::constant(const Constant& data, const Sizes& shape) {
  Tensor tensor = add_tensor(label_ + "/constant", data.descriptor().data_type, shape);
  uint32_t& number = buffer_numbers_[data.id()];
  if (number == 0) {
    buffer_bytes_ += data.bytes().size();
    if (buffer_bytes_ > max_buffer_bytes)
      fail(ErrorKind::unsupported, "with its weights the file would pass 2 GiB, which is the limit");
    buffers_.push_back(data);
    number = buffers_.size();  // Buffer 0 is for tensors without data.
  }
  entries_.back().buffer = number;
  return tensor;
}

Tensor ModelBuilder::apply(Builtin code, const std::vector<Tensor>& inputs, DataType type, const Sizes& shape,
                           Options options) {
  Tensor result = add_tensor(label_, type, shape);
  result.varies = std::ranges::any_of(inputs, &Tensor::varies);
  steps_.push_back({code, {}, result.id, std::move(options)});
  for (const Tensor& input : inputs) steps_.back().inputs.push_back(input.id);
  return result;
}

void ModelBuilder::output(const std::string& name, const Tensor& tensor) { outputs_.emplace_back(name, tensor.id); }

// LiteRT gives a reshape its operand's memory, and lets some operators write over an operand. It first asks whether
// that operand, or the memory's first owner, has another reader, but not whether a tensor between the two has. Where
// one does, the operator gets a copy.
void ModelBuilder::protect_shared_memory() {
  const auto overwrites = [](Builtin code) {
    using enum Builtin;
    return code == add || code == sub || code == mul || code == div || code == softmax;
  };
  std::vector<int> readers(entries_.size());
  for (const Step& step : steps_) {
    for (const int32_t input : step.inputs) ++readers[input];
  }
  std::vector<bool> is_borrowed(entries_.size());  // Its memory may be that of an earlier tensor.
  std::vector<bool> is_exposed(entries_.size());   // And a tensor between the two has another reader.
  for (Step& step : std::exchange(steps_, {})) {
    const int32_t first = step.inputs.front();
    is_borrowed[step.output] = step.code == Builtin::reshape || overwrites(step.code);
    is_exposed[step.output] =
        step.code == Builtin::reshape && (is_exposed[first] || (is_borrowed[first] && readers[first] > 1));
    for (int32_t& input : step.inputs) {
      if (!overwrites(step.code) || !is_exposed[input] || readers[input] > 1) continue;
      const Tensor shared = entries_[input].tensor;
      input = apply(Builtin::cast, {shared}, shared.type, shared.shape).id;
    }
    steps_.push_back(std::move(step));
  }
}

std::vector<std::byte> ModelBuilder::encode() {
  protect_shared_memory();
  Encoder out(buffer_bytes_ + 256 * entries_.size());
  std::vector<Reference> buffers{out.table({})};
  for (const Constant& data : buffers_) buffers.push_back(out.table({out.data(data.bytes())}));

  std::vector<Reference> tensors;
  for (const auto& [tensor, name, buffer] : entries_) {
    constexpr int8_t has_rank = 1;
    const std::vector<int32_t> shape(tensor.shape.begin(), tensor.shape.end());
    tensors.push_back(out.table({out.list(shape),
                                 type_code(tensor.type),
                                 static_cast<int32_t>(buffer),
                                 out.text(name),
                                 {},
                                 {},
                                 {},
                                 {},
                                 has_rank}));
  }

  std::map<Builtin, int32_t> code_numbers;
  std::vector<Reference> codes;
  std::vector<Reference> operators;
  for (const auto& [code, inputs, output, options] : steps_) {
    const auto raw = static_cast<int32_t>(code);
    if (code_numbers.emplace(code, codes.size()).second) {
      codes.push_back(out.table({static_cast<int8_t>(std::min(raw, last_short_code)), {}, version_of(code), raw}));
    }
    std::vector<Field> fields;
    for (const auto& option : options) fields.push_back(std::visit([](auto value) { return Field(value); }, option));
    const Field table = options_tag(code) != 0 ? Field(out.table(fields)) : Field();
    operators.push_back(
        out.table({code_numbers[code], out.list(inputs), out.list(std::vector{output}), options_tag(code), table}));
  }

  const auto ids = [&](const std::vector<Binding>& bindings) {
    std::vector<int32_t> all;
    for (const auto& [name, id] : bindings) all.push_back(id);
    return out.list(all);
  };
  const auto names = [&](const std::vector<Binding>& bindings) {
    std::vector<Reference> all;
    for (const auto& [name, id] : bindings) all.push_back(out.table({out.text(name), id}));
    return out.list(all);
  };
  const Reference graph =
      out.table({out.list(tensors), ids(inputs_), ids(outputs_), out.list(operators), out.text("main")});
  const Reference signature = out.table({names(inputs_), names(outputs_), out.text("serving_default")});
  return out.finish(out.table({schema_version,
                               out.list(codes),
                               out.list(std::vector{graph}),
                               out.text("weft"),
                               out.list(buffers),
                               {},
                               {},
                               out.list(std::vector{signature})}));
}

}  // namespace weft::tflite
