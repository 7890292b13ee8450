// Times seeded random layers in many tilings on the first CUDA device, and prints a CSV for `bench.gpu.fit`.
// Usage: tilings LAYERS [SEED]
#include <algorithm>
#include <iostream>
#include <random>

#include "backends/gpu/cuda/device.h"
#include "backends/gpu/planner.h"
#include "backends/gpu/runner.h"
#include "base/format.h"
#include "base/os/processors.h"
#include "ir/build.h"
#include "ops/convolution.h"

namespace weft::gpu {
namespace {

constexpr size_t largest_tensor = 128 << 20;

// relu(conv(x) + bias + residual). With one tap it is any matmul.
struct Layer {
  DataType type;
  int64_t batch;
  int64_t side;
  int64_t inputs;
  int64_t outputs;
  int64_t taps;  // Each way.
  bool has_residual;

  int64_t rows() const { return batch * side * side; }
  int64_t depth() const { return taps * taps * inputs; }
};

// As many of each order of magnitude of work.
Layer random_layer(int number, std::mt19937& random) {
  const auto pick = [&](std::initializer_list<int64_t> choices) { return choices.begin()[random() % choices.size()]; };
  const auto channels = [&] {
    return pick({16, 24, 32, 64, 96, 128, 192, 256, 384, 512, 576, 768, 1024, 1536, 2048, 3072});
  };
  const double least_work = std::array{2e7, 1e8, 5e8, 2e9}[number / 2 % 4];
  while (true) {
    Layer layer{number % 2 == 0 ? float32 : float16,
                pick({1, 1, 2, 8, 32}),
                pick({1, 4, 7, 8, 14, 16, 28, 56, 112}),
                channels(),
                channels(),
                pick({1, 1, 3}),
                random() % 3 == 0};
    if (layer.taps > 1) layer.outputs = layer.inputs;
    const auto work = static_cast<double>(layer.rows() * layer.depth() * layer.outputs);
    const auto elements = static_cast<size_t>(
        std::max({layer.rows() * layer.inputs, layer.rows() * layer.outputs, layer.depth() * layer.outputs}));
    if (work >= least_work && work < 3 * least_work && layer.rows() >= 16 && 4 * elements <= largest_tensor &&
        layer.side >= layer.taps)
      return layer;
  }
}

Plan plan_of(const Layer& layer, const Traits& traits) {
  ir::Graph graph;
  const auto image = [&](int64_t channels) {
    return graph.add_input({layer.type, {layer.batch, layer.side, layer.side, channels}});
  };
  const auto weights = [&](const std::vector<int64_t>& shape) {
    const OperandDescriptor descriptor{layer.type, shape};
    return ir::literal(graph, Constant(descriptor, Memory(descriptor.byte_length())));
  };
  const ops::Conv2d convolution{.padding = ir::Shape(4, layer.taps / 2),
                                .input_layout = InputLayout::nhwc,
                                .filter_layout = Conv2dFilterLayout::ohwi};
  ir::Value y = ir::apply(
      convolution,
      {image(layer.inputs), weights({layer.outputs, layer.taps, layer.taps, layer.inputs}), weights({layer.outputs})});
  y = cast(y, float32);
  if (layer.has_residual) y = y + cast(image(layer.outputs), float32);
  graph.set_outputs({cast(max(y, 0.0), layer.type)});
  prepare(graph, traits, Precision::standard);
  return make_plan(graph, Precision::standard, Rounding::as_declared);
}

struct Trial {
  MatmulChoice choice;
  std::vector<Variant> variants;  // The matmul's, and the join's if it is split.
  std::vector<int64_t> groups;
};

// Those that the estimate likes best, and some that it is less sure of.
std::vector<Trial> trials_of(const Plan& plan, const Traits& device, std::mt19937& random) {
  constexpr size_t best = 10;
  constexpr size_t others = 6;
  const Step& step = plan.steps.back();
  std::vector<LaunchConfig> configs;
  for (const int splits : {1, 2, 4, 8, 16}) {
    for (int tiling = 0; tiling < 32; ++tiling) {
      Traits traits = device;
      traits.tiling = tiling;
      traits.splits = splits;
      const LaunchConfig config = choose_launch(step, {}, traits, 0, false);
      const bool is_new = std::ranges::count(configs, config.schedule, &LaunchConfig::schedule) == 0;
      if (is_new && (splits == 1 || config.groups <= 8 * device.units)) configs.push_back(config);
    }
  }
  std::ranges::sort(configs, {}, [](const LaunchConfig& config) { return config.matmul.value().microseconds; });
  configs.resize(std::min(configs.size(), 3 * best));
  std::shuffle(configs.begin() + std::min<int>(best, std::ssize(configs)), configs.end(), random);
  configs.resize(std::min(configs.size(), best + others));

  std::vector<Trial> trials;
  for (const LaunchConfig& config : configs) {
    Trial& trial = trials.emplace_back(Trial{config.matmul.value(), {}, {}});
    const auto add = [&](const Step& part, const LaunchConfig& launch) {
      trial.variants.push_back({launch.schedule, write_kernel({plan, part, launch.schedule, {}, device}), {}});
      trial.groups.push_back(launch.groups);
    };
    add(step, config);
    if (config.schedule.splits == 1) continue;
    const Step join = joining_step(step, config.schedule.splits);
    add(join, choose_launch(join, {}, device, 0, false));
  }
  return trials;
}

// A block for each storage. Its floats of either type are small, and of both signs: zeros would take less power.
std::vector<std::unique_ptr<Allocation>> filled_blocks(Device& device, std::mt19937& random) {
  std::vector<uint16_t> bits(largest_tensor / 2);
  for (uint16_t& half : bits) half = (random() & 0x83ffU) | 0x2800U;
  std::vector<std::unique_ptr<Allocation>> blocks(12);
  for (std::unique_ptr<Allocation>& block : blocks) {
    block = device.allocate(largest_tensor, Placement::device);
    device.write(block->address(), as_bytes(std::span(bits)));
  }
  device.finish();
  return blocks;
}

void sweep(int count, unsigned seed) {
  Device& device = cuda::open_device(0);
  KernelCache kernels(device, os::allowed_processors());
  std::mt19937 random(seed);
  const std::vector<std::unique_ptr<Allocation>> blocks = filled_blocks(device, random);
  std::vector<Address> storages;
  for (const std::unique_ptr<Allocation>& block : blocks) storages.push_back(block->address());

  for (int first = 0; first < count; first += 8) {  // Enough at a time to keep the compilers busy.
    std::vector<std::pair<Layer, std::vector<Trial>>> layers;
    std::vector<std::string> sources;
    for (int number = first; number < std::min(first + 8, count); ++number) {
      const Layer layer = random_layer(number, random);
      for (const Trial& trial :
           layers.emplace_back(layer, trials_of(plan_of(layer, device.traits()), device.traits(), random)).second) {
        for (const Variant& variant : trial.variants) sources.push_back(variant.source.text);
      }
    }
    const std::vector<std::shared_ptr<const Kernel>> compiled = kernels.get(sources);
    auto kernel = compiled.begin();
    for (auto& [layer, trials] : layers) {
      for (auto& [choice, variants, groups] : trials) {
        std::vector<Launch> launches;
        for (Variant& variant : variants) {
          variant.kernel = *kernel++;
          launches.push_back(BoundStep{nullptr, &variant, groups[launches.size()]}.launch({}, storages));
        }
        const Tiling& t = choice.tiling;
        std::cout << format(
            "{},{}x{}x{} taps {} residual {:d},{},{},{:.3f},{:.3f},{}\n", layer.type, layer.rows(), layer.outputs,
            layer.depth(), layer.taps, layer.has_residual,
            join(std::array{t.rows, t.columns, t.warp_rows, t.warp_columns, t.slices, t.depth, t.stages}, " "),
            choice.splits, 1e6 * time_in_a_burst(device, launches), choice.microseconds, join(choice.costs, ","));
      }
    }
    std::cout.flush();
  }
}

}  // namespace
}  // namespace weft::gpu

int main(int count, char** arguments) try {
  if (count < 2) throw std::invalid_argument("give the number of layers");
  weft::gpu::sweep(std::stoi(arguments[1]), count > 2 ? std::stoi(arguments[2]) : 0);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
