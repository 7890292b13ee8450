// Times every product of some models in each of some tilings. The scheduler's estimate can be fitted to it.
// Usage: tilings "ROWS COLUMNS THREAD_ROWS THREAD_COLUMNS SLICES DEPTH ..." MODEL...
#include <iostream>
#include <sstream>

#include "api/state.h"
#include "backends/gpu/backend.h"
#include "backends/gpu/cuda/device.h"
#include "harness/altered_device.h"
#include "weft/weft.hpp"

namespace weft {
namespace {

// Runs on zeros, since no kernel's speed depends on its data.
std::vector<StepProfile> profile(const char* path, gpu::Device& device) {
  const Context context;
  Access::state(context)->backend = gpu::make_backend(device, context.threads());
  const Graph graph = context.compile(Model::load(path));
  std::vector<NamedTensor> inputs;
  for (const Port& port : graph.inputs()) {
    OperandDescriptor descriptor{port.data_type, {}};
    for (const Dimension& dimension : port.shape.value()) descriptor.shape.push_back(dimension.size.value());
    inputs.push_back({port.name, context.create_tensor(descriptor, {})});
  }
  std::vector<NamedTensor> outputs;
  for (const Tensor& tensor : context.run(graph, inputs))
    outputs.push_back({graph.outputs()[outputs.size()].name, tensor});
  return start_run(context, graph, inputs, outputs)->profile();
}

void sweep(const char* tilings, std::span<char*> models) {
  harness::AlteredDevice device(gpu::cuda::open_device(0));
  std::istringstream numbers(tilings);
  for (gpu::Tiling t; numbers >> t.rows >> t.columns >> t.thread_rows >> t.thread_columns >> t.slices >> t.depth;) {
    device.altered.tilings = {t};
    for (const char* model : models) {
      for (const StepProfile& step : profile(model, device)) {
        std::cout << model << ',' << step.label << ',' << step.kernel << ',' << t.thread_rows << ',' << t.thread_columns
                  << ',' << t.slices << ',' << step.seconds * 1e6 << '\n';
      }
    }
  }
}

}  // namespace
}  // namespace weft

int main(int count, char** arguments) try {
  if (count < 3) throw std::invalid_argument("give the tilings and at least one model");
  weft::sweep(arguments[1], {arguments + 2, arguments + count});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
