// Lets the benchmark, whatever its Python, run a model of fixed sizes on tensors that stay on the GPU.
#include <algorithm>
#include <iostream>
#include <optional>
#include <span>
#include <vector>

#include "weft/weft.hpp"

namespace {

struct Loaded {
  weft::Context context;
  weft::Graph graph;
  std::vector<weft::NamedTensor> inputs{};
  std::vector<weft::NamedTensor> outputs{};
};

}  // namespace

extern "C" {

// Runs it once, as a stream if it has outputs beside its result. Null, after a message, if that fails.
[[gnu::visibility("default")]] void* bench_load(const char* backend, const char* path,
                                                const std::byte* const* inputs) try {
  const weft::Context context({.backend = backend});
  const weft::Graph graph = context.compile(weft::Model::load(path));
  std::optional<weft::Stream> stream;
  if (graph.outputs().size() > 1) stream.emplace(graph);
  Loaded loaded{context, stream ? *stream : graph};
  for (const weft::Port& port : graph.inputs()) {
    weft::OperandDescriptor descriptor{port.data_type, {}};
    for (const weft::Dimension& dimension : port.shape.value()) descriptor.shape.push_back(dimension.size.value());
    const weft::Tensor tensor = context.create_tensor(descriptor, {.readable = true, .writable = true});
    context.write_tensor(tensor, {*inputs++, descriptor.byte_length()});
    const auto given = std::ranges::find(loaded.graph.inputs(), port.name, &weft::Port::name);
    if (given != loaded.graph.inputs().end()) {
      loaded.inputs.push_back({given->name, tensor});
    } else {
      stream.value().set_state(port.name, tensor);
    }
  }
  for (const weft::Tensor& tensor : context.run(loaded.graph, loaded.inputs)) {
    loaded.outputs.push_back({loaded.graph.outputs()[loaded.outputs.size()].name, tensor});
  }
  return new Loaded(std::move(loaded));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return nullptr;
}

[[gnu::visibility("default")]] void bench_run(const Loaded* loaded) {
  loaded->context.dispatch(loaded->graph, loaded->inputs, loaded->outputs);
}

[[gnu::visibility("default")]] void bench_read(const Loaded* loaded, std::byte* output, size_t bytes) {
  loaded->context.read_tensor(loaded->outputs.front().tensor, {output, bytes});
}

[[gnu::visibility("default")]] void bench_free(const Loaded* loaded) { delete loaded; }

}  // extern "C"
