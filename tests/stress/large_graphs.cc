#include "stress/large_graphs.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"

namespace weft::stress {
namespace {

using Operands = std::vector<Operand>;

constexpr std::array<float, 4> example{1, 2, 3, 4};

Operand number(GraphBuilder& b, int value) { return b.constant(float32, value); }

Operand unit_matrix(GraphBuilder& b) {
  constexpr std::array<float, 4> elements{1, 0, 0, 1};
  return b.constant({float32, {2, 2}}, std::as_bytes(std::span(elements)));
}

Operand repeat(int times, Operand value, FunctionRef<Operand(const Operand&)> step) {
  for (int time = 0; time < times; ++time) value = step(value);
  return value;
}

// `value` again, by way of so many additions.
Operand count_up_and_back(GraphBuilder& b, const Operand& value, int times) {
  const Operand one = number(b, 1);
  return b.sub(repeat(times, value, [&](const Operand& y) { return b.add(y, one); }), number(b, times));
}

// The greatest of 2x2 operands, which are all needed at once.
Operand greatest(GraphBuilder& b, Operands parts) {
  constexpr ptrdiff_t most = 8192;
  Operands groups;
  for (auto first = parts.begin(); first != parts.end();) {
    const auto last = first + std::min(most, parts.end() - first);
    groups.push_back(b.concat(Operands(std::exchange(first, last), last), 0));
  }
  return b.reduce_max(b.reshape(b.concat(groups, 0), {std::ssize(parts), 2, 2}), {.axes = {0}});
}

Operands chain_of_maps(GraphBuilder& b, const Operand& x, int nodes) { return {count_up_and_back(b, x, nodes)}; }

Operands chain_of_views(GraphBuilder& b, const Operand& x, int nodes) {
  return {repeat(nodes / 2, x, [&](const Operand& y) { return b.reverse(b.transpose(y)); })};
}

Operands chain_of_copies(GraphBuilder& b, const Operand& x, int nodes) {
  return {
      repeat(nodes / 4, x, [&](const Operand& y) { return b.reshape(b.neg(b.reshape(b.transpose(y), {4})), {2, 2}); })};
}

Operands chain_of_products(GraphBuilder& b, const Operand& x, int nodes) {
  const Operand one = number(b, 1);
  const auto layer = [&](const Operand& y) { return b.relu(b.add(b.matmul(y, unit_matrix(b)), one)); };
  return {b.sub(repeat(nodes / 4, x, layer), number(b, nodes / 4))};
}

// Each product may seem to begin an attention, which the last one ends.
Operands chain_that_products_join(GraphBuilder& b, const Operand& x, int nodes) {
  const Operand unit = unit_matrix(b);
  return {b.matmul(repeat(nodes / 2, b.neg(x), [&](const Operand& y) { return b.max(y, b.matmul(x, unit)); }), unit)};
}

Operands chain_of_constants(GraphBuilder& b, const Operand& x, int nodes) {
  return {b.matmul(x, count_up_and_back(b, unit_matrix(b), nodes))};
}

// Each link is packed for a product.
Operands chain_of_weights(GraphBuilder& b, const Operand& x, int nodes) {
  Operand weights = unit_matrix(b);
  return {repeat(nodes / 2, x, [&](const Operand& y) { return b.matmul(y, weights = b.neg(weights)); })};
}

// Each size is computed from the one before.
Operands chain_of_free_sizes(GraphBuilder& b, const Operand& x, int nodes) {
  const auto layer = [&](const Operand& y) {
    return b.max_pool2d(b.pad(y, {0, 0, 1, 0}, {0, 0, 0, 0}), {.window_dimensions = {{2, 1}}});
  };
  const Operand y = repeat(nodes / 2, b.reshape(x, {1, 1, x.shape()[0], 2}), layer);
  return {b.reshape(y, x.shape())};
}

Operands fan_of_outputs(GraphBuilder& b, const Operand& x, int nodes) {
  Operands outputs(nodes);
  for (Operand& output : outputs) output = b.abs(x);
  return outputs;
}

Operands fan_of_inputs(GraphBuilder& b, const Operand& x, int nodes) {
  int count = 0;
  const auto take_in = [&](const Operand& y) { return b.add(y, b.input(format("x{}", count++), {float32, {2, 2}})); };
  return {b.sub(repeat(nodes / 2, x, take_in), b.mul(x, number(b, nodes / 2)))};
}

// One long computation of a constant, and many short ones from that.
Operands fan_of_constants(GraphBuilder& b, const Operand& x, int nodes) {
  const Operand stem = count_up_and_back(b, unit_matrix(b), nodes / 2);
  return {repeat(nodes / 4, x, [&](const Operand& y) { return b.matmul(y, b.neg(stem)); })};
}

// Every other branch ends early, which leaves gaps in the arena that are too small for what comes next.
Operands fan_out_and_in(GraphBuilder& b, const Operand& x, int nodes) {
  Operands brief(nodes / 5);
  Operands lasting;
  for (Operand& branch : brief) lasting.push_back(b.abs(branch = b.abs(x)));
  const Operand joined = greatest(b, {greatest(b, lasting), greatest(b, brief)});
  const Operand y = repeat(nodes / 10, joined, [&](const Operand& part) { return greatest(b, Operands(5, part)); });
  return {b.min(y, greatest(b, lasting))};
}

Model build_model(const LargeGraph& graph, int nodes) {
  GraphBuilder builder(Context({.threads = 1}));
  const Operand x = builder.input("x", {float32, {graph.has_dynamic_size ? Dimension::free("rows") : 2, 2}});
  std::vector<NamedOperand> outputs;
  for (const Operand& y : graph.build(builder, x, nodes)) outputs.push_back({format("y{}", outputs.size()), y});
  return builder.build_model(outputs);
}

void compile_and_check(const Model& model, const std::string& backend) {
  const Context context({.backend = backend, .threads = 1});
  const Graph graph = context.compile(model);
  const auto tensors_for = [&](const std::vector<Port>& ports) {
    std::vector<NamedTensor> tensors;  // Not in the model's order.
    for (size_t position = ports.size(); position-- > 0;) {
      tensors.push_back({ports[position].name, context.create_tensor({float32, {2, 2}}, {true, true})});
    }
    return tensors;
  };
  const std::vector<NamedTensor> inputs = tensors_for(graph.inputs());
  const std::vector<NamedTensor> outputs = tensors_for(graph.outputs());
  for (const NamedTensor& input : inputs) context.write_tensor(input.tensor, std::as_bytes(std::span(example)));
  context.dispatch(graph, inputs, outputs);
  for (const NamedTensor& output : outputs) {
    std::array<float, 4> result{};
    context.read_tensor(output.tensor, std::as_writable_bytes(std::span(result)));
    if (result != example) fail(ErrorKind::internal, "{} is {} on {}", output.name, join(result, ", "), backend);
  }
}

}  // namespace

std::span<const LargeGraph> large_graphs() {
  static constexpr auto graphs = std::to_array<LargeGraph>({{"chain_of_maps", chain_of_maps},
                                                            {"chain_of_views", chain_of_views},
                                                            {"chain_of_copies", chain_of_copies},
                                                            {"chain_of_products", chain_of_products},
                                                            {"chain_that_products_join", chain_that_products_join},
                                                            {"chain_of_constants", chain_of_constants},
                                                            {"chain_of_weights", chain_of_weights},
                                                            {"chain_of_free_sizes", chain_of_free_sizes, true},
                                                            {"fan_of_outputs", fan_of_outputs},
                                                            {"fan_of_inputs", fan_of_inputs},
                                                            {"fan_of_constants", fan_of_constants},
                                                            {"fan_out_and_in", fan_out_and_in}});
  return graphs;
}

void go_through(const LargeGraph& graph, int nodes, const std::filesystem::path& folder, Perform perform) {
  std::optional<Model> built;
  perform("build", [&] { built = build_model(graph, nodes); });
  perform("run", [&] { compile_and_check(built.value(), "cpu"); });
  perform("run on reference", [&] { compile_and_check(built.value(), "reference"); });
  for (const std::string format : {".webnn", ".json", ".onnx", ".tosa", ".tflite", ".mlir"}) {
    if (graph.has_dynamic_size && (format == ".tosa" || format == ".tflite")) continue;
    const std::filesystem::path path = folder / ("graph" + format);
    perform("save " + format, [&] { built.value().save(path); });
    if (format == ".tflite" || format == ".mlir") continue;
    std::optional<Model> loaded;
    // In ONNX, padding by dynamic sizes takes some twenty nodes.
    perform("load " + format, [&] { loaded = Model::load(path, {.nodes = 1 << 24}); });
    perform("run " + format, [&] { compile_and_check(loaded.value(), "cpu"); });
    if (format == ".onnx" || format == ".tosa") {
      perform("copy " + format, [&] { loaded.value().save(path); });
      if (!graph.has_dynamic_size) perform("raise " + format, [&] { loaded.value().save(folder / "raised.webnn"); });
    }
    perform("destroy " + format, [&] { loaded.reset(); });
  }
  perform("destroy", [&] { built.reset(); });
}

}  // namespace weft::stress
