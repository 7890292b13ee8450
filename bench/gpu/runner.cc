// Lets the benchmark, whatever its Python, run a model of fixed sizes on tensors that stay on the GPU.
#include <iostream>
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

// Runs it once. Null, after a message, if that fails.
[[gnu::visibility("default")]] void* bench_load(const char* backend, const char* path,
                                                const std::byte* const* inputs) try {
  const weft::Context context({.backend = backend});
  Loaded loaded{context, context.compile(weft::Model::load(path))};
  for (const weft::Port& port : loaded.graph.inputs()) {
    weft::OperandDescriptor descriptor{port.data_type, {}};
    for (const weft::Dimension& dimension : port.shape.value()) descriptor.shape.push_back(dimension.size.value());
    const weft::Tensor tensor = context.create_tensor(descriptor, {.writable = true});
    context.write_tensor(tensor, {inputs[loaded.inputs.size()], descriptor.byte_length()});
    loaded.inputs.push_back({port.name, tensor});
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
