// Builds ResNet-50 from its published weights, and names the subject of a photograph. `make demo` runs it.
#include <nlohmann/json.hpp>
#include <weft/weft.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "photograph.h"

namespace {

using weft::Operand;
using Path = std::filesystem::path;

class ResNet50 {
 public:
  ResNet50(const weft::Context& context, const Path& weights)
      : builder_(context), weights_(weft::load_safetensors(context, weights)) {}

  weft::Graph build(const weft::OperandDescriptor& image) {
    Operand x = builder_.relu(convolve(builder_.input("image", image), "resnet.embedder.embedder", 2));
    x = builder_.max_pool2d(x, {.window_dimensions = {{3, 3}}, .padding = {1, 1, 1, 1}, .strides = {2, 2}});
    constexpr std::array depths{3, 4, 6, 3};
    for (size_t stage = 0; stage < depths.size(); ++stage) {
      for (int layer = 0; layer < depths[stage]; ++layer) {
        const auto name = "resnet.encoder.stages." + std::to_string(stage) + ".layers." + std::to_string(layer);
        x = bottleneck(x, name, stage > 0 && layer == 0 ? 2 : 1);
      }
    }
    x = builder_.reduce_mean(x, {.axes = {{2, 3}}});
    x = builder_.gemm(x, weight("classifier.1.weight"), {.c = weight("classifier.1.bias"), .b_transpose = true});
    return builder_.build({{"probabilities", builder_.softmax(x, 1)}});
  }

 private:
  Operand bottleneck(const Operand& x, const std::string& name, int64_t stride) {
    Operand y = builder_.relu(convolve(x, name + ".layer.0", 1));
    y = builder_.relu(convolve(y, name + ".layer.1", stride));
    y = convolve(y, name + ".layer.2", 1);
    const bool projects = weights_.contains(name + ".shortcut.convolution.weight");
    return builder_.relu(builder_.add(y, projects ? convolve(x, name + ".shortcut", stride) : x));
  }

  // A convolution and its batch normalisation.
  Operand convolve(const Operand& x, const std::string& name, int64_t stride) {
    const int64_t pad = weights_.at(name + ".convolution.weight").descriptor().shape[2] / 2;
    const Operand y = builder_.conv2d(x, weight(name + ".convolution.weight"),
                                      {.padding = {pad, pad, pad, pad}, .strides = {stride, stride}});
    const std::string norm = name + ".normalization.";
    return builder_.batch_normalization(y, weight(norm + "running_mean"), weight(norm + "running_var"),
                                        {.scale = weight(norm + "weight"), .bias = weight(norm + "bias")});
  }

  Operand weight(const std::string& name) { return builder_.constant(weights_.at(name)); }

  weft::GraphBuilder builder_;
  std::map<std::string, weft::Tensor> weights_;
};

double milliseconds(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void print_likeliest(std::span<const float> probabilities, const Path& config) {
  const auto labels = nlohmann::json::parse(std::ifstream(config)).at("id2label");
  std::vector<size_t> classes(probabilities.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::sort(classes, std::greater(), [&](size_t index) { return probabilities[index]; });
  for (const size_t index : std::span(classes).first(5)) {
    std::printf("%5.1f%%  %s\n", 100 * probabilities[index], labels.value(std::to_string(index), "?").c_str());
  }
}

void classify(const Path& weights, const Path& config, const Path& photograph) {
  const weft::Context context;
  const weft::Tensor image = load_photograph(context, photograph, 224);
  const weft::Graph graph = ResNet50(context, weights).build(image.descriptor());

  const weft::Tensor output = context.create_tensor({weft::float32, {1, 1000}}, {.readable = true});
  const auto run = [&] { context.dispatch(graph, {{"image", image}}, {{"probabilities", output}}); };
  std::array<double, 11> times{};
  for (double& time : times) time = milliseconds(run);
  std::ranges::sort(times);

  std::vector<float> probabilities(output.descriptor().element_count());
  context.read_tensor(output, std::as_writable_bytes(std::span(probabilities)));
  print_likeliest(probabilities, config);
  std::printf("ResNet-50 took %.1f ms (median of %zu runs, threads: %d)\n", times[times.size() / 2], times.size(),
              context.threads());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: resnet50 model.safetensors config.json PHOTOGRAPH\n", stderr);
    return 2;
  }
  try {
    classify(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "resnet50: %s\n", error.what());
    return 1;
  }
}
