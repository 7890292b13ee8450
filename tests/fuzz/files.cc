// The targets that parse a file, and then build and run what it holds.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "base/constant.h"
#include "edges.h"
#include "formats/tosa/document.h"
#include "npy.h"
#include "npz.h"
#include "picture.h"
#include "targets.h"
#include "verdict.h"
#include "weft/context.h"
#include "weft/graph_builder.h"
#include "weft/linalg.h"
#include "weft/safetensors.h"
#include "weft/tflite.h"
#include "weft/tosa/file.h"
#include "weft/tosa/load.h"

namespace weft::fuzz {
namespace {

std::string_view text_of(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

// For the readers that take only a path. run.sh gives each run a temporary folder of its own.
std::filesystem::path write(const char* name, std::string_view contents) {
  const std::filesystem::path path = std::filesystem::temp_directory_path() / name;
  std::filesystem::remove(path);
  require(!(std::ofstream(path, std::ios::binary) << contents << std::flush).fail(), "cannot write a temporary file");
  return path;
}

// An input's elements may be indices, counts or sizes, so they run through the edges from the `first`.
Tensor make_input(const Context& context, const Port& port, int64_t dynamic_size, size_t first) {
  OperandDescriptor descriptor{port.data_type};
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>(2))) {
    descriptor.shape.push_back(dimension.size.value_or(dynamic_size));
  }
  std::vector<std::byte> bytes(descriptor.byte_length());
  const size_t count = std::min(bytes.size() / element_size(port.data_type), 2 * edges.size());
  for (size_t index = 0; index < count; ++index) {
    Scalar::from_integer(port.data_type, edges[(first + index) % edges.size()]).store(bytes.data(), index);
  }
  const Tensor tensor = context.create_tensor(descriptor, {.writable = true});
  context.write_tensor(tensor, bytes);
  return tensor;
}

bool has_dynamic_size(const Port& port) {
  return !port.shape || std::ranges::any_of(*port.shape, [](const Dimension& dimension) { return !dimension.size; });
}

// `variety` is any number that changes with the input.
void run_on_each_backend(const Model& model, size_t variety) {
  std::vector<int64_t> dynamic_sizes{3};
  if (std::ranges::any_of(model.inputs(), has_dynamic_size)) dynamic_sizes.push_back(static_cast<int64_t>(variety % 6));
  for (const char* backend : {"cpu", "reference"}) {
    const Context context({.backend = backend, .threads = 1});
    const Graph graph = context.compile(model);
    for (const int64_t dynamic_size : dynamic_sizes) {
      std::vector<NamedTensor> inputs;
      for (const Port& port : graph.inputs())
        inputs.push_back({port.name, make_input(context, port, dynamic_size, variety)});
      context.run(graph, inputs);
    }
  }
}

// Reads every element, as a graph's constant.
void run_on(const Context& context, const Tensor& constant) {
  attempt([&] {
    GraphBuilder builder(context);
    context.run(builder.build({{"y", builder.cast(builder.constant(constant), float32)}}), {});
  });
}

void run_on(const Constant& array) {
  const Context context({.threads = 1});
  run_on(context, context.create_constant_tensor(array.descriptor(), array.bytes()));
  for (const DataType type : {int4, uint4, float8_e5m2}) attempt([&] { cli::restore_type(array, type); });
}

}  // namespace

void run_model(Bytes input) { run_on_each_backend(Model::load(input), input.size()); }

void run_tosa(Bytes input) {
  tosa::parse(input);  // In place, where AddressSanitizer knows the input's end.
  run_model(input);
}

void run_tosa_text(Bytes input) {
  const tosa::Document document(input, "the text", {});  // In place, as above.
  run_on_each_backend(tosa::load(input), input.size());
}

void run_tflite(Bytes input) { run_on_each_backend(tflite::load(input), input.size()); }

void run_manifest(Bytes input) {
  const std::string_view text = text_of(input);
  const size_t zero = text.find('\0');
  write("net.weights", std::string(256, '\1'));
  write("net.manifest.json", text.substr(zero + 1));
  run_on_each_backend(Model::load(write("net.webnn", text.substr(0, zero))), input.size());
}

void run_safetensors(Bytes input) {
  const Context context({.threads = 1});
  for (const auto& [name, tensor] : load_safetensors(context, write("weights.safetensors", text_of(input)))) {
    run_on(context, tensor);
  }
}

void run_npy(Bytes input) { run_on(cli::parse_npy(input)); }

void run_picture(Bytes input) {
  if (cli::is_picture(text_of(input))) cli::fit_picture(input, {"image", float32, {{1, 3, 5, Dimension()}}}, {}, {});
}

void run_npz(Bytes input) {
  for (const auto& [name, array] : cli::read_npz(write("arrays.npz", text_of(input)))) run_on(array);
}

void run_affine_maps(Bytes input) {
  std::vector<linalg::AffineMap> maps;
  std::vector<linalg::IteratorType> types;
  std::istringstream lines{std::string(text_of(input))};
  lines.exceptions(std::ios::badbit);
  for (std::string line; std::getline(lines, line);) {
    if (maps.size() < 3) {
      to_string(maps.emplace_back(linalg::AffineMap::parse(line)));
    } else {
      types.push_back(linalg::parse_iterator_type(line));
    }
  }
  attempt([&] { linalg::infer_contraction_dimensions(maps); });
  attempt([&] { linalg::infer_contraction_dimensions(maps, types); });
  linalg::infer_convolution_dimensions(maps, types);
}

}  // namespace weft::fuzz
