// Times a model of one small input and output from C++, on weft and through ONNX Runtime's C API.
// Usage: two_nodes two_nodes.onnx
#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <vector>

#include "backends/onnxruntime/api.h"
#include "base/file.h"
#include "base/format.h"
#include "weft/weft.hpp"

namespace weft {
namespace {

constexpr std::array<int64_t, 2> shape{1, 16};
using Row = std::array<float, 16>;

template <class Run>
double seconds_each(const Run& run) {
  constexpr int repeats = 20000;
  const auto start = std::chrono::steady_clock::now();
  for (int repeat = 0; repeat < repeats; ++repeat) run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void race(const char* path) {
  Row input{1, -2, 3};
  Row ours{};
  Row theirs{};

  const Context context({.threads = 1});
  const Graph graph = context.compile(Model::load(path));
  const auto wrap = [&](const Port& port, Row& row) {
    const OperandDescriptor descriptor{float32, {shape.begin(), shape.end()}};
    return std::vector<NamedTensor>{{port.name, context.wrap_tensor(descriptor, as_writable_bytes(std::span(row)))}};
  };
  const std::vector<NamedTensor> inputs = wrap(graph.inputs().at(0), input);
  const std::vector<NamedTensor> outputs = wrap(graph.outputs().at(0), ours);

  const onnxruntime::Api& api = onnxruntime::open_api("");
  const FileSnapshot file(path);
  const auto options = api.create("make options", api.ReleaseSessionOptions, api.CreateSessionOptions);
  api.check(api.SetIntraOpNumThreads(options.get(), 1), "set its threads");
  const auto session = api.create("load the model", api.ReleaseSession, api.CreateSessionFromArray, api.environment,
                                  file.bytes().data(), file.bytes().size(), options.get());
  const auto value_of = [&](Row& row) {
    constexpr int onnx_float = 1;
    return api.create("wrap a tensor", api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, api.host_memory,
                      row.data(), sizeof(row), shape.data(), shape.size(), onnx_float);
  };
  const auto given = value_of(input);
  const auto taken = value_of(theirs);
  std::array handles{given.get(), taken.get()};
  const std::array names{graph.inputs()[0].name.c_str(), graph.outputs()[0].name.c_str()};

  std::vector<double> own;
  std::vector<double> peer;
  std::vector<double> speeds;
  for (int round = 0; round < 31; ++round) {
    own.push_back(seconds_each([&] { context.dispatch(graph, inputs, outputs); }));
    peer.push_back(seconds_each([&] {
      api.check(api.Run(session.get(), nullptr, names.data(), handles.data(), 1, &names[1], 1, &handles[1]), "run");
    }));
    speeds.push_back(peer.back() / own.back());
  }
  if (ours != theirs) throw std::runtime_error("the outputs differ");
  std::cout << format("\nTwo nodes, from C++: weft {:.0f} ns, ONNX Runtime {:.0f} ns, speed {:.2f}\n",
                      median(own) * 1e9, median(peer) * 1e9, median(speeds));
}

}  // namespace
}  // namespace weft

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("give the model's file");
  weft::race(arguments[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
