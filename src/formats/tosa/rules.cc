#include <algorithm>
#include <bit>

#include "formats/tosa/network.h"
#include "formats/tosa/signatures.h"
#include "formats/tosa/validation.h"

namespace weft::tosa {
namespace {

void expect_outputs(const Call& call, const Integers& shape) {
  for (const Symbol* output : call.outputs) {
    require(output->shape == shape, "output {} must have the shape {}", *output, shape);
  }
}

void expect_equal(const Symbol& a, int a_axis, const Symbol& b, int b_axis) {
  require(a.shape[a_axis] == b.shape[b_axis], "axis {} of {} must be as long as axis {} of {}", a_axis, a, b_axis, b);
}

void expect_at_least(std::string_view name, const Integers& list, int64_t least) {
  require(std::ranges::all_of(list, [&](int64_t entry) { return entry >= least; }),
          "{} is {}, but each entry must be {} or more", name, list, least);
}

// The values of the shape at `position`.
Integers list_of(const Call& call, size_t position, int length) {
  const Integers list = call.input(position).integers();
  require(std::ssize(list) == length, "{} is {}, but must have {} entries", signature_of(call.op).inputs[position].name,
          list, length);
  return list;
}

int checked_axis(const Call& call) {
  require(call.axis() >= 0 && call.axis() < call.input().rank(), "axis is {}, but must be from 0 to {} for {}",
          call.axis(), call.input().rank() - 1, call.input());
  return call.axis();
}

// Windows

Window checked_window(const Call& call, Demands& demands) {
  const Window window = call.window();
  expect_at_least("kernel", window.kernel, 1);
  expect_at_least("stride", window.stride, 1);
  expect_at_least("dilation", window.dilation, 1);
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    demands.need(max_kernel, "the dilated kernel", window.kernel[axis] * window.dilation[axis]);
    demands.need(max_stride, "the stride", window.stride[axis]);
  }
  demands.need(max_kernel, "the padding", std::ranges::max(window.pad));
  return window;
}

Integers slid_shape(const Symbol& image, const Window& window) {
  expect_at_least("pad", window.pad, 0);
  Integers shape = image.shape;
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const int64_t length = shape[axis + 1] + window.pad[2 * axis] + window.pad[2 * axis + 1];
    const int64_t span = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
    require(span <= length, "the kernel spans {}, but axis {} of {} has only {} with its padding", span, axis + 1,
            image, length);
    require((length - span) % window.stride[axis] == 0,
            "on axis {} of {} the kernel has {} to move, which the stride of {} does not divide", axis + 1, image,
            length - span, window.stride[axis]);
    shape[axis + 1] = (length - span) / window.stride[axis] + 1;
  }
  return shape;
}

Integers spread_shape(const Symbol& image, const Window& window) {
  Integers shape = image.shape;
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const int64_t before = window.pad[2 * axis];
    const int64_t after = window.pad[2 * axis + 1];
    require(std::min(before, after) > -window.kernel[axis], "out_pad is {}, but must cut less than the kernel, {}",
            window.pad, window.kernel);
    shape[axis + 1] = (shape[axis + 1] - 1) * window.stride[axis] + before + after + window.kernel[axis];
  }
  return shape;
}

Integers convolved_shape(const Call& call, Demands& demands) {
  const Symbol& image = call.input(0);
  const Symbol& weight = call.input(1);
  const Symbol& bias = call.input(2);
  const Window window = checked_window(call, demands);
  const int last = image.rank() - 1;
  const bool is_depthwise = call.op == Op::DEPTHWISE_CONV2D;
  expect_equal(weight, is_depthwise ? 2 : last, image, last);
  Integers shape = call.op == Op::TRANSPOSE_CONV2D ? spread_shape(image, window) : slid_shape(image, window);
  shape[last] = is_depthwise ? weight.shape[2] * weight.shape[3] : weight.shape[0];
  require(bias.count == 1 || bias.count == shape[last], "bias {} must have 1 or {} elements", bias, shape[last]);
  return shape;
}

Integers pooled_shape(const Call& call, Demands& demands) {
  const Window window = checked_window(call, demands);
  for (size_t side = 0; side < window.pad.size(); ++side) {
    require(window.pad[side] < window.kernel[side / 2], "pad is {}, but must be less than the kernel, {}", window.pad,
            window.kernel);
  }
  return slid_shape(call.input(), window);
}

// Other families

Integers product_shape(const Call& call) {
  const Symbol& a = call.input(0);
  const Symbol& b = call.input(1);
  expect_equal(b, 0, a, 0);
  expect_equal(b, 1, a, 2);
  return {a.shape[0], a.shape[1], b.shape[2]};
}

Integers spectrum_shape(const Call& call, Demands& demands) {
  Integers shape = call.input().shape;
  require(call.inputs.back()->shape == shape, "{} must have the shape of {}", *call.inputs.back(), call.input());
  for (const int axis : {1, 2}) {
    require(std::has_single_bit(static_cast<uint64_t>(shape[axis])), "axis {} of {} must be a power of two", axis,
            call.input());
    demands.need(max_kernel, "the transform's length", shape[axis]);
  }
  if (call.op == Op::RFFT2D) shape[2] = shape[2] / 2 + 1;
  return shape;
}

Integers broadcast_shape(const Call& call) {
  Integers shape = call.input().shape;
  const std::span<const Parameter> parameters = signature_of(call.op).inputs;
  for (size_t position = 1; position < parameters.size() && parameters[position].role == Role::tensor; ++position) {
    const Symbol& operand = call.input(position);
    require(operand.rank() == call.input().rank(), "{} must have the rank of {}", operand, call.input());
    for (int axis = 0; axis < operand.rank(); ++axis) {
      const int64_t size = operand.shape[axis];
      require(size == shape[axis] || std::min(size, shape[axis]) == 1, "{} does not broadcast with {}", operand, shape);
      shape[axis] = std::max(size, shape[axis]);
    }
  }
  return shape;
}

Integers elementwise_shape(const Call& call) {
  const DType type = call.input().type;
  if (const auto* clamp = std::get_if<kind::Clamp>(call.attributes)) {
    require(clamp->min_val <= clamp->max_val, "min_val, {}, must be at most max_val, {}", clamp->min_val,
            clamp->max_val);
  } else if (call.op == Op::TABLE) {
    const int length = type == DType::int8 ? 256 : 513;
    require(call.input(1).count == length, "table {} must have {} elements", call.input(1), length);
  } else if (call.op == Op::MUL) {
    const Symbol& shift = call.input(2);
    require(shift.count == 1, "shift {} must have one element", shift);
    const int64_t amount = shift.is_constant() ? shift.element().integer() : 0;
    require(amount == 0 || (type == DType::int32 && amount > 0 && amount <= 63), "shift is {}, but must be {} for {}",
            amount, type == DType::int32 ? "from 0 to 63" : "0", type);
  }
  return broadcast_shape(call);
}

Integers reduced_shape(const Call& call) {
  Integers shape = call.input().shape;
  const int axis = checked_axis(call);
  shape[axis] = 1;
  if (call.op == Op::ARGMAX) shape.erase(shape.begin() + axis);
  return shape;
}

Integers concatenated_shape(const Call& call, Demands& demands) {
  demands.need(max_list, "the number of inputs", std::ssize(call.inputs));
  const int axis = checked_axis(call);
  Integers shape = call.input().shape;
  int64_t length = 0;
  for (const Symbol* part : call.inputs) {
    require(part->rank() == call.input().rank(), "{} must have the rank of {}", *part, call.input());
    shape[axis] = part->shape[axis];
    require(part->shape == shape, "{} may differ from {} only on axis {}", *part, call.input(), axis);
    length += shape[axis];
  }
  shape[axis] = length;
  return shape;
}

Integers padded_shape(const Call& call) {
  Integers shape = call.input().shape;
  const Integers padding = list_of(call, 1, 2 * call.input().rank());
  expect_at_least("padding", padding, 0);
  require(call.input(2).count == 1, "pad_const {} must have one element", call.input(2));
  for (size_t side = 0; side < padding.size(); ++side) shape[side / 2] += padding[side];
  return shape;
}

Integers sliced_shape(const Call& call) {
  const Symbol& input = call.input();
  const Integers start = list_of(call, 1, input.rank());
  const Integers size = list_of(call, 2, input.rank());
  expect_at_least("start", start, 0);
  expect_at_least("size", size, 1);
  for (int axis = 0; axis < input.rank(); ++axis) {
    require(start[axis] + size[axis] <= input.shape[axis], "start {} and size {} reach beyond axis {} of {}", start,
            size, axis, input);
  }
  return size;
}

Integers transposed_shape(const Call& call) {
  const Symbol& input = call.input();
  const Axes& perms = call.as<kind::Transpose>().perms;
  Integers shape;
  for (const int32_t axis : perms) {
    if (axis >= 0 && axis < input.rank() && std::ranges::count(perms, axis) == 1) shape.push_back(input.shape[axis]);
  }
  require(shape.size() == perms.size() && shape.size() == input.shape.size(),
          "perms is {}, but must name each axis of {} once", perms, input);
  return shape;
}

Integers moved_shape(const Call& call, Demands& demands) {
  const Symbol& input = call.input();
  switch (call.op) {
    case Op::CONCAT:
      return concatenated_shape(call, demands);
    case Op::PAD:
      return padded_shape(call);
    case Op::SLICE:
      return sliced_shape(call);
    case Op::TRANSPOSE:
      return transposed_shape(call);
    case Op::RESHAPE:
      return call.input(1).integers();
    case Op::TILE: {
      Integers shape = list_of(call, 1, input.rank());
      std::ranges::transform(shape, input.shape, shape.begin(), std::multiplies());
      return shape;
    }
    default:
      checked_axis(call);
      return input.shape;
  }
}

Integers indexed_shape(const Call& call) {
  const Symbol& values = call.input(0);
  const Symbol& indices = call.input(1);
  expect_equal(indices, 0, values, 0);
  Integers selection{values.shape[0], indices.shape[1], values.shape[2]};
  if (call.op == Op::GATHER) return selection;
  require(call.input(2).shape == selection, "input {} must have the shape {}", call.input(2), selection);
  return values.shape;
}

Integers resized_shape(const Call& call, Demands& demands) {
  const ResizeMode mode = call.as<kind::Resize>().mode;
  const Symbol& input = call.input();
  require(mode == ResizeMode::nearest || mode == ResizeMode::bilinear, "mode must be NEAREST or BILINEAR");
  const bool widens = mode == ResizeMode::bilinear && !is_float(input.type);
  require(widens == (call.output().type != input.type), "output {} must {} that of {} in this mode", call.output(),
          widens ? "have a wider type than" : "have the same type as", input);
  const Integers scale = list_of(call, 1, 4);
  const Integers offset = list_of(call, 2, 2);
  const Integers border = list_of(call, 3, 2);
  expect_at_least("scale", scale, 1);
  Integers shape = input.shape;
  for (const int axis : {0, 1}) {
    const int64_t n = scale[2 * axis];
    const int64_t d = scale[2 * axis + 1];
    require(n <= 2048 && d < 16 * n, "scale is {}, but each n/d must be above 1/16, with n at most 2048", scale);
    require(offset[axis] >= -n && offset[axis] < 16 * n, "offset is {}, but entry {} must be from {} to {}", offset,
            axis, -n, 16 * n - 1);
    require(border[axis] >= -16 * n && border[axis] < n, "border is {}, but entry {} must be from {} to {}", border,
            axis, -16 * n, n - 1);
    const int64_t span = (shape[axis + 1] - 1) * n - offset[axis] + border[axis];
    require(span % d == 0, "axis {} of {} spans {} with its offset and border, which {} does not divide", axis + 1,
            input, span, d);
    shape[axis + 1] = span / d + 1;
    require(std::max(shape[axis + 1], input.shape[axis + 1]) < 16384, "each height and width must be below 16384");
    demands.need(max_scale, "the scale", n / d);
  }
  return shape;
}

Integers rescaled_shape(const Call& call, Demands& demands) {
  const auto& [scale32, rounding, per_channel, input_unsigned, output_unsigned] = call.as<kind::Rescale>();
  const Symbol& input = call.input();
  const DType multiplier_type = scale32 ? DType::int32 : DType::int16;
  require(call.input(1).type == multiplier_type, "multiplier {} must be {} when scale32 is {}", call.input(1),
          multiplier_type, scale32);
  require(!scale32 || input.type != DType::int48, "scale32 must be false for int48");
  require(rounding >= RoundingMode::single_round && rounding <= RoundingMode::double_round,
          "rounding_mode must be SINGLE_ROUND, INEXACT_ROUND or DOUBLE_ROUND");
  require(scale32 || rounding != RoundingMode::double_round, "DOUBLE_ROUND needs scale32");
  require(!input_unsigned || !output_unsigned, "the input and the output cannot both be unsigned");
  const DTypes small = DType::int8 | DType::int16;
  require((!input_unsigned && !output_unsigned) || (small.contains(input.type) && small.contains(call.output().type)),
          "neither side can be unsigned from {} to {}", input.type, call.output().type);
  require(!per_channel || input.rank() > 0, "per_channel needs an input with an axis");
  const int64_t channels = per_channel ? input.shape.back() : 1;
  for (const Symbol* list : {call.inputs[1], call.inputs[2]}) {
    require(list->count == channels, "{} must have the shape [{}] when per_channel is {}", *list, channels,
            per_channel);
  }
  if (rounding == RoundingMode::double_round) demands.need(Extension::double_round);
  if (rounding == RoundingMode::inexact_round) demands.need(Extension::inexact_round);
  return input.shape;
}

// Control flow

void expect_alike(std::span<const Symbol* const> given, std::span<const Symbol* const> expected,
                  const std::string& what) {
  require(given.size() == expected.size(), "{} number {}, but must number {}", what, given.size(), expected.size());
  for (size_t position = 0; position < given.size(); ++position) {
    const Symbol& one = *given[position];
    const Symbol& other = *expected[position];
    require(one.type == other.type && one.shape == other.shape, "among {}, {} must be like {}", what, one, other);
  }
}

void expect_condition(const Symbol& condition) {
  require(condition.type == DType::boolean && condition.count == 1, "the condition {} must be one bool", condition);
}

void check_control(const Call& call, Demands& demands) {
  const std::span<const Symbol* const> arguments = std::span(call.inputs).subspan(call.op == Op::COND_IF ? 1 : 0);
  demands.need(max_list, "the number of inputs", std::ssize(arguments));
  demands.need(max_list, "the number of outputs", std::ssize(call.outputs));
  if (call.op == Op::CUSTOM) return;
  const bool loops = call.op == Op::WHILE_LOOP;
  if (loops) expect_alike(call.outputs, arguments, "the outputs");
  if (!loops) expect_condition(call.input());
  for (size_t number = 0; number < call.bodies.size(); ++number) {
    const Body& body = *call.bodies[number];
    expect_alike(body.inputs, arguments, "the inputs of " + quote(body.block));
    if (loops && number == 0) {
      require(body.outputs.size() == 1, "{} has {} outputs, but must give only the condition", quote(body.block),
              body.outputs.size());
      expect_condition(*body.outputs[0]);
    } else {
      expect_alike(body.outputs, call.outputs, "the outputs of " + quote(body.block));
    }
    demands.need(max_nesting, "the depth of control flow", body.nesting + 1);
  }
  demands.need(Extension::control_flow);
}

}  // namespace

std::optional<Integers> implied_shape(const Call& call, Demands& demands) {
  // clang-format off
  switch (signature_of(call.op).family) {
    case Family::convolution: return convolved_shape(call, demands);
    case Family::pooling: return pooled_shape(call, demands);
    case Family::matrix: return product_shape(call);
    case Family::fourier: return spectrum_shape(call, demands);
    case Family::elementwise: return elementwise_shape(call);
    case Family::reduction: return reduced_shape(call);
    case Family::movement: return moved_shape(call, demands);
    case Family::indexing: return indexed_shape(call);
    case Family::resize: return resized_shape(call, demands);
    case Family::rescale: return rescaled_shape(call, demands);
    case Family::variable: return call.inputs.empty() ? std::nullopt : std::optional(call.input().shape);
    case Family::control:
    case Family::constant: break;
  }
  // clang-format on
  return std::nullopt;
}

void check_rules(const Call& call, Demands& demands) {
  const Family family = signature_of(call.op).family;
  if (family == Family::control) check_control(call, demands);
  if (family == Family::variable) demands.need(Extension::variable);
  if (call.op == Op::RESHAPE)
    require(call.input().count == call.output().count, "output {} must have as many elements as {}", call.output(),
            call.input());
  if (const std::optional<Integers> shape = implied_shape(call, demands)) expect_outputs(call, *shape);
}

}  // namespace weft::tosa
