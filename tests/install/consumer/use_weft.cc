// Runs a graph and catches an error, across the library's boundary.
#include <weft/weft.hpp>

#include <cstdio>
#include <vector>

int main() {
  const weft::Context context;
  weft::GraphBuilder builder(context);
  const weft::OperandDescriptor pair{weft::float32, {2}};
  const weft::Operand x = builder.input("x", pair);
  const weft::Graph graph = builder.build({{"y", builder.add(x, x)}});

  std::vector<float> values{1, -2};
  const weft::Tensor input = context.wrap_tensor(pair, std::as_writable_bytes(std::span(values)));
  context.read_tensor(context.run(graph, {{"x", input}})[0], std::as_writable_bytes(std::span(values)));
  try {
    context.run(graph, {{"z", input}});
  } catch (const weft::Error&) {
    std::printf("%g %g\n", values[0], values[1]);
  }
}
