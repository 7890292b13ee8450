// rustnn's operations that take more than operands.
#include <algorithm>

#include "capi/rustnn/boundary.h"
#include "capi/rustnn/call_builder.h"

using namespace weft;
using namespace weft::rustnn;

namespace {

RustnnStatus along_axis(RustnnGraphBuilder* builder, std::string_view name, const RustnnOperand* input, uint32_t axis,
                        RustnnOperand** output) {
  return guarded([&] { CallBuilder(builder, name).operand(input).option("axis", axis).finish(output); });
}

RustnnStatus with_list(RustnnGraphBuilder* builder, std::string_view name, const RustnnOperand* input,
                       const char* option, const uint32_t* list, uintptr_t length, std::string_view parameter,
                       RustnnOperand** output) {
  return guarded(
      [&] { CallBuilder(builder, name).operand(input).list(option, list, length, parameter).finish(output); });
}

// rustnn takes a scalar in some places where WebNN asks for a rank.
Operand scalar_as_rank(GraphBuilder& builder, const Operand& operand, size_t rank) {
  return operand.shape().empty() && rank > 0 ? builder.reshape(operand, std::vector<int64_t>(rank, 1)) : operand;
}

Operand zeros(GraphBuilder& builder, DataType data_type, const Dimensions& shape) {
  OperandDescriptor descriptor{data_type};
  for (const Dimension& dimension : shape) descriptor.shape.push_back(*dimension.size);
  return builder.constant(descriptor, std::vector<std::byte>(descriptor.byte_length()));
}

RustnnStatus rescale(RustnnGraphBuilder* builder, bool quantizes, const RustnnOperand* input,
                     const RustnnOperand* scale, const RustnnOperand* zero_point, RustnnOperand** output) {
  return guarded([&] {
    CallBuilder call(builder, quantizes ? "quantizeLinear" : "dequantizeLinear");
    call.operand(input);
    required(scale, "scale");
    cleared(output);
    const size_t rank = input->operand.shape().size();
    const Operand scales = scalar_as_rank(builder->builder, scale->operand, rank);
    const Operand zero_points =
        zero_point != nullptr ? scalar_as_rank(builder->builder, zero_point->operand, rank)
                              : zeros(builder->builder, quantizes ? uint8 : input->operand.data_type(), scales.shape());
    call.operand(scales).operand(zero_points).finish(output);
  });
}

CallBuilder recurrent(RustnnGraphBuilder* builder, std::string_view name, const RustnnOperand* input,
                      const RustnnOperand* weight, const RustnnOperand* recurrent_weight, uint32_t hidden_size) {
  CallBuilder call(builder, name);
  call.operand(input).operand(weight, "weight").operand(recurrent_weight, "recurrent_weight");
  call.option("hiddenSize", hidden_size);
  return call;
}

}  // namespace

RustnnStatus rustnn_graph_builder_arg_min(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                          RustnnOperand** output) {
  return along_axis(builder, "argMin", input, axis, output);
}

RustnnStatus rustnn_graph_builder_arg_max(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                          RustnnOperand** output) {
  return along_axis(builder, "argMax", input, axis, output);
}

RustnnStatus rustnn_graph_builder_cumulative_sum(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                                 RustnnOperand** output) {
  return along_axis(builder, "cumulativeSum", input, axis, output);
}

RustnnStatus rustnn_graph_builder_softmax(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                          RustnnOperand** output) {
  return along_axis(builder, "softmax", input, axis, output);
}

RustnnStatus rustnn_graph_builder_cast(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                       RustnnDataType data_type, RustnnOperand** output) {
  return guarded([&] {
    CallBuilder call(builder, "cast");
    call.operand(input);
    call.option("dataType", to_data_type(data_type)).finish(output);
  });
}

RustnnStatus rustnn_graph_builder_expand(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                         const uint32_t* new_shape, uintptr_t new_shape_len, RustnnOperand** output) {
  return with_list(builder, "expand", input, "newShape", new_shape, new_shape_len, "new_shape", output);
}

RustnnStatus rustnn_graph_builder_reshape(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                          const uint32_t* new_shape, uintptr_t new_shape_len, RustnnOperand** output) {
  return with_list(builder, "reshape", input, "newShape", new_shape, new_shape_len, "new_shape", output);
}

RustnnStatus rustnn_graph_builder_tile(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                       const uint32_t* repetitions, uintptr_t repetitions_len, RustnnOperand** output) {
  return with_list(builder, "tile", input, "repetitions", repetitions, repetitions_len, "repetitions", output);
}

RustnnStatus rustnn_graph_builder_pad(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                      const uint32_t* beginning_padding, uintptr_t beginning_padding_len,
                                      const uint32_t* ending_padding, uintptr_t ending_padding_len,
                                      RustnnOperand** output) {
  return guarded([&] {
    CallBuilder(builder, "pad")
        .operand(input)
        .list("beginningPadding", beginning_padding, beginning_padding_len, "beginning_padding")
        .list("endingPadding", ending_padding, ending_padding_len, "ending_padding")
        .finish(output);
  });
}

RustnnStatus rustnn_graph_builder_slice(RustnnGraphBuilder* builder, const RustnnOperand* input, const uint32_t* starts,
                                        uintptr_t starts_len, const uint32_t* sizes, uintptr_t sizes_len,
                                        RustnnOperand** output) {
  return guarded([&] {
    CallBuilder(builder, "slice")
        .operand(input)
        .list("starts", starts, starts_len, "starts")
        .list("sizes", sizes, sizes_len, "sizes")
        .finish(output);
  });
}

RustnnStatus rustnn_graph_builder_concat(RustnnGraphBuilder* builder, const RustnnOperand* const* inputs,
                                         uintptr_t inputs_len, uint32_t axis, RustnnOperand** output) {
  return guarded([&] {
    CallBuilder call(builder, "concat");
    const std::span given = array(inputs, inputs_len, "inputs");
    const std::vector parts(given.begin(), given.end());  // `output` may point among them.
    for (const RustnnOperand* part : parts) required(part, "an element of inputs");
    cleared(output);
    const bool all_scalars = std::ranges::all_of(parts, [](const auto* part) { return part->operand.shape().empty(); });
    for (const RustnnOperand* part : parts) {
      call.operand(all_scalars && axis == 0 ? scalar_as_rank(builder->builder, part->operand, 1) : part->operand);
    }
    call.option("axis", axis).finish(output);
  });
}

RustnnStatus rustnn_graph_builder_quantize_linear(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                                  const RustnnOperand* scale, const RustnnOperand* zero_point,
                                                  RustnnOperand** output) {
  return rescale(builder, true, input, scale, zero_point, output);
}

RustnnStatus rustnn_graph_builder_dequantize_linear(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                                    const RustnnOperand* scale, const RustnnOperand* zero_point,
                                                    RustnnOperand** output) {
  return rescale(builder, false, input, scale, zero_point, output);
}

RustnnStatus rustnn_graph_builder_gru_cell(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                           const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                           const RustnnOperand* hidden_state, uint32_t hidden_size,
                                           RustnnOperand** output) {
  return guarded([&] {
    recurrent(builder, "gruCell", input, weight, recurrent_weight, hidden_size)
        .operand(hidden_state, "hidden_state")
        .option("resetAfter", false)
        .finish(output);
  });
}

RustnnStatus rustnn_graph_builder_split(RustnnGraphBuilder* builder, const RustnnOperand* input, const uint32_t* splits,
                                        uintptr_t splits_len, RustnnOperand** outputs, uintptr_t outputs_capacity,
                                        uintptr_t* outputs_len) {
  return guarded([&] {
    CallBuilder(builder, "split")
        .operand(input)
        .list("splits", splits, splits_len, "splits")
        .finish(splits_len, outputs, outputs_capacity, outputs_len);
  });
}

RustnnStatus rustnn_graph_builder_split_equal(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                              uint32_t num_splits, RustnnOperand** outputs, uintptr_t outputs_capacity,
                                              uintptr_t* outputs_len) {
  return guarded([&] {
    CallBuilder(builder, "split")
        .operand(input)
        .option("splits", num_splits)
        .finish(num_splits, outputs, outputs_capacity, outputs_len);
  });
}

RustnnStatus rustnn_graph_builder_gru(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                      const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                      uint32_t steps, uint32_t hidden_size, RustnnOperand** outputs,
                                      uintptr_t outputs_capacity, uintptr_t* outputs_len) {
  return guarded([&] {
    recurrent(builder, "gru", input, weight, recurrent_weight, hidden_size)
        .option("steps", steps)
        .option("resetAfter", false)
        .finish(1, outputs, outputs_capacity, outputs_len);
  });
}

RustnnStatus rustnn_graph_builder_lstm(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                       const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                       uint32_t steps, uint32_t hidden_size, RustnnOperand** outputs,
                                       uintptr_t outputs_capacity, uintptr_t* outputs_len) {
  return guarded([&] {
    recurrent(builder, "lstm", input, weight, recurrent_weight, hidden_size)
        .option("steps", steps)
        .finish(2, outputs, outputs_capacity, outputs_len);
  });
}

RustnnStatus rustnn_graph_builder_lstm_cell(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                            const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                            const RustnnOperand* hidden_state, const RustnnOperand* cell_state,
                                            uint32_t hidden_size, RustnnOperand** outputs, uintptr_t outputs_capacity,
                                            uintptr_t* outputs_len) {
  return guarded([&] {
    recurrent(builder, "lstmCell", input, weight, recurrent_weight, hidden_size)
        .operand(hidden_state, "hidden_state")
        .operand(cell_state, "cell_state")
        .finish(2, outputs, outputs_capacity, outputs_len);
  });
}
