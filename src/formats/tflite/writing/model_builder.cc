#include "formats/tflite/writing/model_builder.h"

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace weft::tflite::emitting {
namespace {

constexpr size_t max_rank = 8;
constexpr size_t data_alignment = 16;
// A FlatBuffer ends at 2 GiB, and this leaves room for the graph.
constexpr size_t max_buffer_bytes = (size_t{2} << 30) - (size_t{64} << 20);

// Some runtimes read these operators' tables without asking whether they are there.
Options default_options(Builtin code) {
  static const std::map<Builtin, Options> tables{{Builtin::ADD, wire::AddFieldsT()},
                                                 {Builtin::SUB, wire::SubFieldsT()},
                                                 {Builtin::MUL, wire::MulFieldsT()},
                                                 {Builtin::DIV, wire::DivFieldsT()},
                                                 {Builtin::GATHER, wire::GatherFieldsT()},
                                                 {Builtin::GELU, wire::GeluFieldsT()},
                                                 {Builtin::BATCH_MATMUL, wire::MatmulFieldsT()},
                                                 {Builtin::STRIDED_SLICE, wire::SliceFieldsT()}};
  return tables.contains(code) ? tables.at(code) : Options();
}

// A runtime registers an operator for a range of versions, which begins at 1 for all the others.
int32_t version_of(Builtin code) { return code == Builtin::BROADCAST_TO ? 2 : 1; }

}  // namespace

Handle ModelBuilder::add_tensor(std::string_view name, DataType type, const Sizes& shape,
                                const Quantization& quantization) {
  wire_type(type);
  if (!std::ranges::all_of(shape, [](int64_t size) { return size > 0 && std::in_range<int32_t>(size); })) {
    fail(ErrorKind::unsupported, "LiteRT's sizes are from 1 to 2^31 - 1, but a tensor's are {}", shape);
  }
  // Its kernels count elements in an int.
  if (const int64_t count = OperandDescriptor{type, shape}.element_count(); !std::in_range<int32_t>(count)) {
    fail(ErrorKind::unsupported, "it needs a tensor of {} elements, but LiteRT has 2^31 - 1 at most", count);
  }
  if (shape.size() > max_rank)
    fail(ErrorKind::unsupported, "it needs a tensor of {} axes, but LiteRT has {} at most", shape.size(), max_rank);
  entries_.push_back({Handle{static_cast<int32_t>(entries_.size()), type, shape, quantization}, names_.take(name)});
  return entries_.back().tensor;
}

Handle ModelBuilder::input(const std::string& name, DataType type, const Sizes& shape,
                           const Quantization& quantization) {
  Handle tensor = add_tensor(name, type, shape, quantization);
  tensor.varies = true;
  inputs_.emplace_back(name, tensor.id);
  return tensor;
}

Handle ModelBuilder::constant(const Constant& data, const Sizes& shape, const Quantization& quantization) {
  Handle tensor = add_tensor(label_ + "/constant", data.descriptor().data_type, shape, quantization);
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

Handle ModelBuilder::apply(Builtin code, const std::vector<Handle>& inputs, DataType type, const Sizes& shape,
                           Options options, const std::optional<Quantization>& quantization) {
  Handle result = add_tensor(label_, type, shape,
                             quantization.value_or(inputs[0].type == type ? inputs[0].quantization : Quantization()));
  result.varies = std::ranges::any_of(inputs, &Handle::varies);
  steps_.push_back(
      {code, {}, result.id, options.type == wire::Fields::NONE ? default_options(code) : std::move(options)});
  for (const Handle& input : inputs) steps_.back().inputs.push_back(input.id);
  return result;
}

void ModelBuilder::output(const std::string& name, const Handle& tensor) { outputs_.emplace_back(name, tensor.id); }

// LiteRT gives a reshape its operand's memory, and lets some operators write over an operand. It first asks whether
// that operand, or the memory's first owner, has another reader, but not whether a tensor between the two has. Where
// one does, the operator gets a copy.
void ModelBuilder::protect_shared_memory() {
  const auto overwrites = [](Builtin code) {
    using enum Builtin;
    return code == ADD || code == SUB || code == MUL || code == DIV || code == SOFTMAX;
  };
  std::vector<int> readers(entries_.size());
  for (const Step& step : steps_) {
    for (const int32_t input : step.inputs) ++readers[input];
  }
  std::vector<bool> is_borrowed(entries_.size());  // Its memory may be that of an earlier tensor.
  std::vector<bool> is_exposed(entries_.size());   // And a tensor between the two has another reader.
  for (Step& step : std::exchange(steps_, {})) {
    const int32_t first = step.inputs.front();
    is_borrowed[step.output] = step.code == Builtin::RESHAPE || overwrites(step.code);
    is_exposed[step.output] =
        step.code == Builtin::RESHAPE && (is_exposed[first] || (is_borrowed[first] && readers[first] > 1));
    for (int32_t& input : step.inputs) {
      if (!overwrites(step.code) || !is_exposed[input] || readers[input] > 1) continue;
      const Handle shared = entries_[input].tensor;
      input = apply(shared.quantization.scales.empty() ? Builtin::CAST : Builtin::QUANTIZE, {shared}, shared.type,
                    shared.shape)
                  .id;
    }
    steps_.push_back(std::move(step));
  }
}

std::vector<std::byte> ModelBuilder::encode() {
  protect_shared_memory();
  flatbuffers::FlatBufferBuilder out(buffer_bytes_ + 256 * entries_.size());
  std::vector buffers{wire::CreateBuffer(out)};
  for (const Constant& data : buffers_) {
    const std::span<const std::byte> bytes = data.bytes();
    out.ForceVectorAlignment(bytes.size(), 1, data_alignment);
    buffers.push_back(
        wire::CreateBuffer(out, out.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())));
  }

  std::vector<flatbuffers::Offset<wire::Tensor>> tensors;
  for (const auto& [tensor, name, buffer] : entries_) {
    const auto& [scales, zero_points, axis] = tensor.quantization;
    const auto scaling = scales.empty() ? 0
                                        : wire::CreateScalingDirect(out, nullptr, nullptr, &scales, &zero_points,
                                                                    wire::Scheme::NONE, 0, axis);
    const std::vector<int32_t> shape(tensor.shape.begin(), tensor.shape.end());
    tensors.push_back(wire::CreateTensorDirect(out, &shape, wire_type(tensor.type), buffer, name.c_str(), scaling,
                                               false, 0, nullptr, true));
  }

  std::map<Builtin, uint32_t> code_numbers;
  std::vector<flatbuffers::Offset<wire::Code>> codes;
  std::vector<flatbuffers::Offset<wire::Operator>> operators;
  for (const auto& [code, inputs, output, options] : steps_) {
    if (code_numbers.emplace(code, codes.size()).second)
      codes.push_back(wire::CreateCode(out, static_cast<int8_t>(std::min(code, Builtin::SEE_LONG_CODE)), 0,
                                       version_of(code), code));
    const std::vector outputs{output};
    operators.push_back(
        wire::CreateOperatorDirect(out, code_numbers[code], &inputs, &outputs, options.type, options.Pack(out)));
  }

  struct Side {
    std::vector<int32_t> tensors;
    std::vector<flatbuffers::Offset<wire::Binding>> names;
  };
  const auto side = [&](const std::vector<Binding>& bindings) {
    Side made;
    for (const auto& [name, id] : bindings)
      made.names.push_back(wire::CreateBinding(out, out.CreateString(name), made.tensors.emplace_back(id)));
    return made;
  };
  const Side inputs = side(inputs_);
  const Side outputs = side(outputs_);
  const std::vector graphs{
      wire::CreateSubgraphDirect(out, &tensors, &inputs.tensors, &outputs.tensors, &operators, "main")};
  const std::vector signatures{wire::CreateSignatureDirect(out, &inputs.names, &outputs.names, "serving_default")};
  wire::FinishRootBuffer(out, wire::CreateRootDirect(out, schema_version, &codes, &graphs, "weft", &buffers, nullptr,
                                                     nullptr, &signatures));
  const auto bytes = std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize()));
  return {bytes.begin(), bytes.end()};
}

}  // namespace weft::tflite::emitting
