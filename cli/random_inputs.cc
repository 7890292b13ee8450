#include "random_inputs.h"

#include <algorithm>
#include <array>
#include <random>

#include "base/error.h"
#include "inspect/outline.h"
#include "text.h"

namespace weft::cli {
namespace {

using Shapes = std::map<std::string, std::vector<int64_t>>;

// For dynamic axes. The first of several is taken for a batch, of 1.
struct Guess {
  int64_t middle;
  int64_t last;
};

// Tried in turn: a small image or a text, one element, an image of the commonest size, and two lengths of sound.
constexpr auto guesses = std::to_array<Guess>({{64, 64}, {1, 1}, {224, 224}, {1, 1024}, {1, 256}});

Constant random_array(const OperandDescriptor& descriptor, std::mt19937& random) {
  constexpr int64_t max_random_elements = int64_t{1} << 28;
  if (descriptor.element_count() > max_random_elements) {
    fail(ErrorKind::unsupported, "{} is too large to be made up; the limit is {} elements", descriptor,
         max_random_elements);
  }
  Memory memory(descriptor.byte_length());
  // 4-bit elements lie two to a byte, and the byte 0 or 1 is a pair that will do.
  const DataType type = bit_width(descriptor.data_type) == 4 ? uint8 : descriptor.data_type;
  const auto count = static_cast<int64_t>(memory.size() / element_size(type));
  for (int64_t index = 0; index < count; ++index) {
    const auto bits = static_cast<int64_t>(random());
    Scalar::from_real(type, is_float(type) ? bits * 0x1p-31 - 1 : bits % 2).store(memory.data(), index);
  }
  return {descriptor, std::move(memory)};
}

std::optional<int64_t> size_called(const std::string& name, const Model& model, const Shapes& known) {
  for (const Port& port : model.inputs()) {
    const auto shape = known.find(port.name);
    if (name.empty() || shape == known.end() || !port.shape || port.shape->size() != shape->second.size()) continue;
    const auto dimension = std::ranges::find(*port.shape, name, &Dimension::name);
    if (dimension != port.shape->end()) return shape->second[dimension - port.shape->begin()];
  }
  return std::nullopt;
}

[[noreturn]] void ask_for_sizes(const Port& port) {
  std::vector<int64_t> example;
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>{1, 128}))
    example.push_back(dimension.size.value_or(1));
  fail(ErrorKind::invalid_argument, "input {} is {}; give its sizes, as in --shape {}", quote(port.name), port,
       quote(port.name + '=' + join(example, "x")));
}

Shapes given_shapes(const Model& model, const Arrays& given, const std::vector<std::string>& assignments) {
  Shapes known;
  for (const auto& [name, array] : given) known.emplace(name, array.descriptor().shape);
  for (const std::string& text : assignments) {
    const auto [name, sizes] = parse_shape(text).value();
    check_input_name(model, name);
    if (!known.emplace(name, sizes).second) fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
  }
  return known;
}

// Adds to `known` the shape of every other input. Gives whether any size was guessed.
bool settle_shapes(const Model& model, Guessing guessing, Guess guess, Shapes& known) {
  bool has_guessed = false;
  for (const Port& port : model.inputs()) {
    if (known.contains(port.name)) continue;
    if (!port.shape) ask_for_sizes(port);
    std::vector<int64_t> sizes;
    for (const Dimension& dimension : *port.shape) {
      const std::optional<int64_t> size = dimension.size ? dimension.size : size_called(dimension.name, model, known);
      const bool is_last = &dimension == &port.shape->back();
      const bool is_batch = sizes.empty() && !is_last;
      if (!size && !is_batch && guessing == Guessing::batches) ask_for_sizes(port);
      has_guessed = has_guessed || !size;
      const int64_t wanted = is_batch ? 1 : (is_last ? guess.last : guess.middle);
      sizes.push_back(size.value_or(std::min(wanted, dimension.maximum.value_or(wanted))));
    }
    known.emplace(port.name, std::move(sizes));
  }
  return has_guessed;
}

Inputs with_random(const Model& model, const Arrays& given, const Shapes& shapes) {
  Inputs inputs{given};
  std::mt19937 random;
  for (const Port& port : model.inputs()) {
    if (given.contains(port.name)) continue;
    with_context(
        [&] { return "input " + quote(port.name); },
        [&] { inputs.arrays.emplace(port.name, random_array({port.data_type, shapes.at(port.name)}, random)); });
    inputs.random.push_back(port.name);
  }
  return inputs;
}

}  // namespace

Inputs complete_inputs(const Model& model, const ModelOptions& options, Guessing guessing) {
  const Arrays given = read_inputs(model, options);
  const Shapes known = given_shapes(model, given, options.shapes);
  std::string first_refusal;
  for (const Guess guess : guesses) {
    Shapes shapes = known;
    if (!settle_shapes(model, guessing, guess, shapes)) return with_random(model, given, shapes);
    try {
      Inputs inputs = with_random(model, given, shapes);
      inputs.has_guessed_sizes = true;
      inspect::outline_of(Context({.threads = 1}), model, inputs.arrays);
      return inputs;
    } catch (const Error& error) {
      if (first_refusal.empty()) first_refusal = error.what();
    }
  }
  fail(ErrorKind::invalid_argument, "the model refuses the sizes that were guessed, so give --shape or --inputs: {}",
       first_refusal);
}

void note_random_inputs(const Inputs& inputs) {
  constexpr size_t shown = 8;
  if (inputs.random.empty()) return;
  std::vector<std::string> items;
  for (const std::string& name : std::span(inputs.random).first(std::min(shown, inputs.random.size())))
    items.push_back(format("{} {}", quote(name), inputs.arrays.at(name).descriptor()));
  if (inputs.random.size() > shown) items.push_back(format("and {} more", inputs.random.size() - shown));
  note(format("using seeded random values for {}{}", join(items, ", "),
              inputs.has_guessed_sizes ? "; --shape sets the free sizes" : ""));
}

}  // namespace weft::cli
