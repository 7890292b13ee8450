#include "passes/convolutions.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "base/vectors.h"
#include "ir/build.h"
#include "ir/loop_roles.h"
#include "ops/lowering.h"
#include "ops/normalization.h"
#include "ops/window.h"
#include "passes/canonical.h"

namespace weft::passes {
namespace {

using ir::Value;

// An operand of a contraction, and its indexing map.
struct Indexed {
  Value value;
  ir::IndexMap map;

  int axis_of(int loop) const {
    return static_cast<int>(std::ranges::find(map, loop, &ir::IndexExpr::bare_loop) - map.begin());
  }
};

// The operand with the axes `order`, and then one for the loop `group` that runs over the groups and the `outputs` of
// each. It is repeated along those if it has no such axis. Nothing if its channels are padded.
std::optional<Indexed> with_channels_last(const Indexed& operand, const std::vector<int>& order, int group,
                                          ir::Dim outputs) {
  const auto* view = operand.value.as<ir::View>();
  const bool is_padded = view != nullptr && view->padding;
  const Value source = is_padded ? operand.value.operand(0) : operand.value;
  const int count = static_cast<int>(order.size());
  const int group_axis = operand.axis_of(group);
  if (!same(source.size(group_axis), operand.value.size(group_axis)) ||
      (is_padded && (!same(view->map[group_axis].offset, 0) || source.rank() > count + 1)))
    return std::nullopt;

  ir::IndexMap positions(source.rank(), ir::loop(count + 1));
  ir::Shape shape;
  Indexed result;
  for (int axis = 0; axis < count; ++axis) {
    positions[order[axis]] = ir::loop(axis);
    shape.push_back(source.size(order[axis]));
    result.map.push_back(operand.map[order[axis]]);
  }
  positions[group_axis] = ir::loop(count);
  result.map.push_back(ir::loop(group));
  const ir::Dim groups = source.size(group_axis);
  result.value = ir::view(source, positions, ops::splice(shape, count, 0, {groups, outputs}));
  shape.push_back(groups * outputs);
  result.value = reshape(result.value, shape);
  if (!is_padded) return result;

  ir::IndexMap padded = ir::identity_map(count + 1);
  for (int axis = 0; axis < count; ++axis) {
    padded[axis].offset = view->map[order[axis]].offset;
    shape[axis] = view->shape[order[axis]];
  }
  result.value = ir::view(result.value, padded, shape, view->padding);
  return result;
}

// The image with one axis for the loops of the groups and their inputs. Nothing unless those are adjacent and unpadded.
std::optional<Indexed> with_groups_joined(Indexed image, int group, int input) {
  const int axis = image.axis_of(group);
  const auto* view = image.value.as<ir::View>();
  const bool is_padded = view != nullptr && view->padding;
  const Value source = is_padded ? image.value.operand(0) : image.value;
  if (image.axis_of(input) != axis + 1) return std::nullopt;
  for (const int channels : {axis, axis + 1}) {
    if (!same(source.size(channels), image.value.size(channels)) || (is_padded && !same(view->map[channels].offset, 0)))
      return std::nullopt;
  }
  const auto joined = [&](const ir::Shape& shape) {
    return ops::splice(shape, axis, 2, {shape[axis] * shape[axis + 1]});
  };
  image.map.erase(image.map.begin() + axis + 1);
  image.value = reshape(source, joined(source.shape()));
  if (!is_padded) return image;
  ir::IndexMap padded = ir::identity_map(image.value.rank());
  for (int at = 0; at < image.value.rank(); ++at) padded[at].offset = view->map[at > axis ? at + 1 : at].offset;
  image.value = ir::view(image.value, padded, joined(view->shape), view->padding);
  return image;
}

// The filters of a RotatingContract, with the axes `taps`, then the turns in place of `input`, and then the channels.
Indexed in_turns(const Indexed& filters, const std::vector<int>& taps, int group, int input) {
  const int turn = static_cast<int>(taps.size());
  ir::IndexMap positions(filters.value.rank());
  ir::Shape shape;
  Indexed result;
  for (int axis = 0; axis < turn; ++axis) {
    positions[taps[axis]] = ir::loop(axis);
    shape.push_back(filters.value.size(taps[axis]));
    result.map.push_back(filters.map[taps[axis]]);
  }
  const int output_axis = filters.axis_of(group + 1);
  positions[filters.axis_of(group)] = ir::loop(turn + 1);
  positions[filters.axis_of(input)] = ir::loop(turn + 2);
  positions[output_axis] = ir::loop(turn) + ir::loop(turn + 2);
  result.map.insert(result.map.end(), {ir::loop(input), ir::loop(group)});
  const ir::Dim groups = filters.value.size(filters.axis_of(group));
  const ir::Dim size = filters.value.size(output_axis);
  const Value twice = ir::concat({filters.value, filters.value}, output_axis);
  result.value = reshape(ir::view(twice, positions, ops::splice(shape, turn, 0, {size, groups, size})),
                         ops::splice(shape, turn, 0, {size, groups * size}));
  return result;
}

Value spread_groups(Value value, int lanes) {
  const auto* contract = value.as<ir::Contract>();
  if (contract == nullptr || contract->types || value.type() != float32) return {};
  const std::optional<ir::ConvolutionRoles> roles = infer_convolution(*contract);
  if (!roles || roles->depth.size() != 1 || roles->input_channel.size() != 1 ||
      roles->output_channel != std::vector{roles->depth[0] + 1})
    return {};
  const int group = roles->depth[0];
  ir::Shape sizes = contract->loops.sizes;
  const ir::Shape channels{sizes[group], sizes[roles->input_channel[0]], sizes[group + 1]};
  if (!is_static(channels) || same(channels[1], 0)) return {};
  const int64_t groups = channels[0].example();
  const int64_t inputs = channels[1].example();
  const int64_t outputs = channels[2].example();
  const bool rotates = inputs == outputs && lanes % inputs == 0 && inputs < lanes && value.depends_on_data();
  const bool are_small = rotates || inputs <= 2 || (inputs <= 8 && outputs < lanes);
  if (outputs < 2 || !are_small || groups < (rotates ? 2 : 4) || groups * outputs < 16) return {};

  const auto other_axes = [&](const Indexed& operand, std::initializer_list<int> loops) {
    std::vector<int> axes = ops::axis_range(0, operand.value.rank());
    for (const int loop : loops) std::erase(axes, operand.axis_of(loop));
    return axes;
  };
  const int input = roles->input_channel[0];
  const Indexed image{value.operand(0), contract->lhs};
  const Indexed filters{value.operand(1), contract->rhs};
  // The copies of a row of the image lie together, so that it can still be taken in bands.
  std::vector<int> order = other_axes(image, {group, input});
  order.insert(order.end() - 1, image.axis_of(input));
  const std::optional<Indexed> lhs =
      rotates ? with_groups_joined(image, group, input) : with_channels_last(image, order, group, outputs);
  const std::optional<Indexed> rhs =
      rotates ? in_turns(filters, other_axes(filters, {group, group + 1, input}), group, input)
              : with_channels_last(filters, other_axes(filters, {group, group + 1}), group, outputs);
  if (!lhs || !rhs) return {};

  ir::IndexMap renumbered = ir::identity_map(contract->loops.count() - 1);
  renumbered.insert(renumbered.begin() + group + 1, ir::fixed_index(0));
  const ir::Loops loops{ops::splice(sizes, group, 2, {groups * outputs}), contract->loops.rank - 1};
  const ir::Contract depthwise{loops, compose(lhs->map, renumbered), compose(rhs->map, renumbered)};
  return reshape(ir::apply(rotates ? ir::Operation(RotatingContract{depthwise}) : ir::Operation(depthwise),
                           {lhs->value, rhs->value}),
                 value.shape());
}

// Whether the map's axes are those loops in order, but for any of size 1.
bool has_order(const ir::IndexMap& map, const ir::Shape& sizes, std::vector<int> loops) {
  const auto is_single = [&](int loop) { return same(sizes[loop], 1); };
  std::vector<int> found;
  for (const ir::IndexExpr& index : map) {
    for (const ir::Term& term : index.terms) {
      if (!is_single(term.loop)) found.push_back(term.coefficient == 1 ? term.loop : -1);
    }
  }
  std::erase_if(loops, is_single);
  return found == loops;
}

bool is_narrow_pointwise(const ir::Node& node, int lanes) {
  const auto* contract = node.as<ir::Contract>();
  const std::optional<ir::ConvolutionRoles> roles = contract != nullptr ? infer_convolution(*contract) : std::nullopt;
  if (!roles) return false;
  const ir::Shape& sizes = contract->loops.sizes;
  const ir::Dim outputs = ir::size_of(sizes, joined(roles->depth, roles->output_channel));
  const auto is_point = [&](const ir::Window& window) { return same(sizes[window.filter_loop], 1); };
  return (outputs < lanes).is_certain() && std::ranges::all_of(roles->windows, is_point);
}

Value pointwise_as_matmul(Value value) {
  const ir::Contract& contract = *value.as<ir::Contract>();
  const std::optional<ir::ConvolutionRoles> roles = infer_convolution(contract);
  const Value image = value.operand(0);
  if (!roles || contract.types || value.type() != float32 ||
      trace_movement(image).steps.size() > (image.as<ir::Reshape>() ? 1 : 0))
    return {};
  std::vector<int> pixels;
  for (const ir::Window& window : roles->windows) pixels.push_back(window.image_loop);
  const ir::Shape& sizes = contract.loops.sizes;
  const auto size_of = [&](const std::vector<int>& loops) { return ir::size_of(sizes, loops); };
  const auto& [batch, windows, outputs, inputs, groups] = *roles;
  const auto in_turn = [](std::initializer_list<std::vector<int>> lists) {
    std::vector<int> loops;
    for (const std::vector<int>& list : lists) loops.insert(loops.end(), list.begin(), list.end());
    return loops;
  };
  const ir::Shape image_shape{size_of(batch), size_of(groups), size_of(inputs), size_of(pixels)};
  const ir::Shape filter_shape{1, size_of(groups), size_of(outputs), size_of(inputs)};
  if (!has_order(contract.lhs, sizes, in_turn({batch, groups, inputs, pixels})) ||
      !has_order(contract.rhs, sizes, in_turn({groups, outputs, inputs})) ||
      !has_order(ir::identity_map(value.rank()), sizes, in_turn({batch, groups, outputs, pixels})) ||
      (image_shape[3] < 64).is_certain())
    return {};
  if (product(image.shape()) != product(image_shape)) return {};
  if (product(value.operand(1).shape()) != product(filter_shape)) return {};
  const Value filters =
      broadcast(reshape(value.operand(1), filter_shape), ops::splice(filter_shape, 0, 1, {image_shape[0]}));
  return reshape(ir::contract(filters, "ngmk", reshape(image, image_shape), "ngkp", "ngmp"), value.shape());
}

Value split_norm(Value value, const ir::Uses&) {
  const auto* norm = value.as<ops::InstanceNormalization>();
  if (norm == nullptr) return {};
  const ops::Layout layout = ops::image_layout(norm->layout, value.rank());
  const ir::Dim groups = value.size(layout.channel);
  Value image = value.operand(0);
  if (const Value source = image.as<ir::Reshape>() ? image.operand(0) : Value();
      source && layout.channel == 1 && source.rank() > 2 && same(source.size(0), image.size(0)) &&
      (groups > 0).is_certain() && same(source.size(1) % groups, 0))
    image = source;

  const int channel = layout.channel;
  const ir::Dim members = same(image.size(channel), groups) ? 1 : image.size(channel) / groups;
  const Value grouped = reshape(image, ops::splice(image.shape(), channel, 1, {groups, members}));
  ops::Axes axes = ops::axis_range(1, grouped.rank());
  std::erase(axes, channel);
  const Value moments = ir::apply(ops::Moments{axes}, {grouped});
  const auto moment = [&](int number) { return take(moments, grouped.rank(), number); };
  const auto parameter = [&](int operand) { return broadcast(value.operand(operand), moment(0).shape(), {channel}); };
  const auto by_channel = [&](Value by_group) {
    const ir::Shape& shape = by_group.shape();
    return reshape(broadcast(by_group, ops::splice(shape, channel + 1, 1, {members})),
                   ops::splice(shape, channel, 2, {image.size(channel)}));
  };

  const Value deviation = map(ir::ScalarOp::sqrt, moment(ops::Moments::variance) + norm->epsilon);
  const Value factor = value.operand(1) ? parameter(1) / deviation : 1.0 / deviation;
  const Value shift = moment(ops::Moments::remainder) * factor;
  const Value offset = value.operand(2) ? parameter(2) - shift : -shift;
  return reshape((image - by_channel(moment(ops::Moments::pivot))) * by_channel(factor) + by_channel(offset),
                 value.shape());
}

const ir::Contract& unerase_rotating(const void* options) {
  return static_cast<const RotatingContract*>(options)->contract;
}

}  // namespace

constinit const ir::Definition RotatingContract::definition{
    "rotating_contract",
    [](const void* options, ir::Operands) {
      return std::vector<ir::TensorType>{{float32, unerase_rotating(options).loops.result_shape()}};
    },
    nullptr,
    [](const void* options) { return ir::Contract::definition.print(&unerase_rotating(options)); },
    nullptr,
    [](const void* options, ir::Key& key) { key.add(ir::Operation(unerase_rotating(options))); }};

void spread_small_groups(ir::Graph& graph, int lanes) {
  bool has_changed = false;
  const auto spread = [&](Value value, const ir::Uses&) {
    const Value result = spread_groups(value, lanes);
    has_changed = has_changed || result;
    return result;
  };
  ir::rewrite(graph, std::array{ir::Rule{"spread_small_groups", spread}});
  if (has_changed) ir::rewrite(graph, std::array{canonicalize});
}

void keep_channels_first(ir::Graph& graph, int lanes) {
  const auto turns_channels_last = [](const ir::Node* node) {
    const auto* reduce = node->as<ir::Reduce>();
    const bool pools = reduce != nullptr && !find_windows(reduce->map, reduce->loops).empty();
    return (node->as<ir::Contract>() != nullptr || pools) && Value(*node).depends_on_data();
  };
  std::vector<const ir::Node*> layers = graph.schedule();
  std::erase_if(layers, std::not_fn(turns_channels_last));
  if (layers.size() > 1)
    layers.erase(
        std::ranges::find_if_not(layers, [&](const ir::Node* node) { return is_narrow_pointwise(*node, lanes); }),
        layers.end());
  if (layers.empty() || layers[0]->as<ir::Contract>() == nullptr) return;
  const std::unordered_set<const ir::Node*> chosen(layers.begin(), layers.end());
  const auto swap = [&](Value value, const ir::Uses&) {
    return chosen.contains(&value.node()) ? pointwise_as_matmul(value) : Value();
  };
  ir::rewrite(graph, std::array{ir::Rule{"keep_channels_first", swap}, canonicalize});
}

const ir::Rule split_instance_norm{"split_instance_norm", split_norm};

bool is_depthwise(const ir::Contract& contract) {
  const std::vector<ir::Window> windows = find_windows(contract.lhs, contract.loops);
  std::vector<int> channels;
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    if (same(contract.loops.sizes[loop], 1)) continue;
    if (loop >= contract.loops.rank && std::ranges::count(windows, loop, &ir::Window::filter_loop) == 0) return false;
    if (loop < contract.loops.rank && mentions(contract.rhs, loop)) channels.push_back(loop);
  }
  return !windows.empty() && !channels.empty() && channels == infer_contraction(contract).batch;
}

}  // namespace weft::passes
