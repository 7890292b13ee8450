#include "tools/inputs.h"

#include <algorithm>
#include <array>
#include <optional>
#include <random>
#include <set>

#include "base/error.h"
#include "tools/text.h"

namespace weft::tools {
namespace {

using exporter::has_own_name;
using exporter::SettledInput;

// For dynamic dimensions. The first of several is taken for a batch, of 1.
struct Guess {
  int64_t middle;
  int64_t last;
};

// Tried in turn: a small image or a text, one element, an image of the commonest size, and two lengths of sound.
constexpr auto quick_guesses = std::to_array<Guess>({{64, 64}, {1, 1}, {224, 224}, {1, 1024}, {1, 256}});

// What such a port is usually timed at: 128 tokens or frames, an image, or a second of sound.
Guess usual_sizes(const Port& port) {
  const size_t rank = port.shape.value().size();
  if (rank >= 4) return {224, 224};
  return is_float(port.data_type) && rank <= 2 ? Guess{1, 16000} : Guess{128, 128};
}

bool is_batch(const Port& port, size_t axis) { return axis == 0 && port.shape.value().size() > 1; }

Constant made_up_array(const OperandDescriptor& descriptor, std::optional<Scalar> value, std::mt19937& random) {
  constexpr int64_t max_elements = int64_t{1} << 28;
  if (descriptor.element_count() > max_elements)
    fail(ErrorKind::unsupported, "{} is too large to be made up; the limit is {} elements", descriptor, max_elements);
  Memory memory(descriptor.byte_length());
  // 4-bit elements lie two to a byte, and the byte 0 or 1 is a random pair that will do.
  const bool is_packed = bit_width(descriptor.data_type) == 4;
  const DataType type = is_packed ? uint8 : descriptor.data_type;
  if (value && is_packed) value = Scalar::from_integer(uint8, (value->integer() & 15) * 0x11);
  const auto draw = [&] {
    const auto bits = static_cast<int64_t>(random());
    return Scalar::from_real(type, is_float(type) ? bits * 0x1p-31 - 1 : bits % 2);
  };
  const auto count = static_cast<int64_t>(memory.size() / element_size(type));
  for (int64_t index = 0; index < count; ++index) (value ? *value : draw()).store(memory.data(), index);
  return {descriptor, std::move(memory)};
}

class Guesser {
 public:
  Guesser(const Model& model, const GivenInputs& given, Guessing guessing) : model_(model), given_(given) {
    const auto is_wanted = [&](const Port& port) {
      return !given.arrays.contains(port.name) &&
             (guessing != Guessing::sizes_of_values || given.fixed.values.contains(port.name));
    };
    if (given.fixed.shapes.empty() && std::ranges::none_of(model.inputs(), is_wanted)) return;
    exporter::FixedInputs known{given.fixed.shapes};
    for (const auto& [name, array] : given.arrays) known.shapes.emplace(name, array.descriptor().shape);
    for (SettledInput& input : settle(model.inputs(), known)) {
      Port& port = input.port;
      if (!is_wanted(port)) continue;
      if (!port.shape && given.fixed.values.contains(port.name)) port.shape.emplace();
      if (const auto value = given.fixed.values.find(port.name); value != given.fixed.values.end())
        exporter::settle({{port.name, port.data_type}}, {.values = {*value}});  // Whether its type can hold it.
      if (!port.shape) ask_for_sizes(port, {{port.name, {1, 128}}});
      wanted_.push_back(std::move(port));
    }
  }

  Inputs complete(Guessing guessing) const {
    const auto is_dynamic = [](const Port& port) { return exporter::has_dynamic_size(port.shape.value()); };
    if (std::ranges::none_of(wanted_, is_dynamic)) return at(shapes_for({}));
    const auto unsettled = std::ranges::find_if(wanted_, [](const Port& port) { return !asked_axes(port).empty(); });
    const bool asks = guessing == Guessing::batches && unsettled != wanted_.end();
    std::vector<std::optional<Guess>> guesses(quick_guesses.begin(), quick_guesses.end());
    if (asks) guesses.insert(guesses.begin(), std::nullopt);

    std::string first_refusal;
    std::set<Shapes> refused;
    for (const std::optional<Guess> guess : guesses) {
      const Shapes shapes = shapes_for(guess);
      if (!refused.insert(shapes).second) continue;
      std::optional<Inputs> inputs;
      try {
        Inputs tried = at(shapes);
        const double flops = total_flops(inspect::outline_of(Context({.threads = 1}), model_, tried.arrays));
        inputs =
            guessing == Guessing::cheap_sizes && guess ? cheapened(std::move(tried), *guess, flops) : std::move(tried);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::cancelled || error.kind() == ErrorKind::internal) throw;
        if (first_refusal.empty()) first_refusal = error.what();
        continue;
      }
      if (asks) ask_for_sizes(*unsettled, example_of(shapes));
      inputs->has_guessed_sizes = true;
      return std::move(*inputs);
    }
    if (asks) ask_for_sizes(*unsettled, example_of(shapes_for({})));
    fail(ErrorKind::invalid_argument,
         "the model fails at every size that was guessed for its dynamic dimensions, at the first with: {}",
         first_refusal);
  }

 private:
  [[noreturn]] void ask_for_sizes(const Port& port, const Shapes& example) const {
    fail(ErrorKind::invalid_argument, "input {} is {}; give its sizes, as in {}", quote(port.name), port,
         given_.spell(example));
  }

  // Shrinks the guess for as long as the model is costly and accepts that.
  Inputs cheapened(Inputs inputs, Guess guess, double flops) const {
    constexpr double affordable = 5e10;
    while (flops > affordable && std::max(guess.middle, guess.last) > 1) {
      guess = {std::max<int64_t>(guess.middle / 2, 1), std::max<int64_t>(guess.last / 2, 1)};
      try {
        Inputs smaller = at(shapes_for(guess));
        flops = total_flops(inspect::outline_of(Context({.threads = 1}), model_, smaller.arrays));
        inputs = std::move(smaller);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::cancelled || error.kind() == ErrorKind::internal) throw;
        break;
      }
    }
    return inputs;
  }

  static std::vector<size_t> asked_axes(const Port& port) {
    std::vector<size_t> axes;
    for (size_t axis = 0; axis < port.shape.value().size(); ++axis) {
      if (!port.shape.value()[axis].size && !is_batch(port, axis)) axes.push_back(axis);
    }
    return axes;
  }

  // By the dimensions' names, where they have them.
  Shapes example_of(const Shapes& shapes) const {
    Shapes example;
    for (const Port& port : wanted_) {
      const std::vector<int64_t>& sizes = shapes.at(port.name);
      for (const size_t axis : asked_axes(port)) {
        const Dimension& dimension = port.shape.value()[axis];
        const bool goes_by_name = has_own_name(dimension) && exporter::names_dimension(model_.inputs(), dimension.name);
        example.emplace(goes_by_name ? dimension.name : port.name, goes_by_name ? std::vector{sizes[axis]} : sizes);
      }
    }
    return example;
  }

  // With no guess, at each port's usual sizes.
  Shapes shapes_for(std::optional<Guess> guess) const {
    Shapes shapes;
    std::map<std::string, int64_t> by_name;
    for (const Port& port : wanted_) {
      const auto [middle, last] = guess.value_or(usual_sizes(port));
      std::vector<int64_t>& sizes = shapes[port.name];
      for (const Dimension& dimension : port.shape.value()) {
        int64_t size = is_batch(port, sizes.size()) ? 1 : (&dimension == &port.shape->back() ? last : middle);
        size = dimension.size.value_or(std::min(size, dimension.maximum.value_or(size)));
        sizes.push_back(has_own_name(dimension) ? by_name.emplace(dimension.name, size).first->second : size);
      }
    }
    return shapes;
  }

  Inputs at(const Shapes& shapes) const {
    Inputs inputs{given_.arrays};
    std::mt19937 random;
    for (const Port& port : wanted_) {
      exporter::FixedInputs fixed{{{port.name, shapes.at(port.name)}}};
      if (given_.fixed.values.contains(port.name)) {
        fixed.values.emplace(port.name, given_.fixed.values.at(port.name));
      } else {
        inputs.random.push_back(port.name);
        if (port.shape->empty() || *port.shape == std::vector<Dimension>{1}) fixed.values.emplace(port.name, 1);
      }
      const std::optional<Scalar> value = settle({port}, fixed).front().value;
      const auto make = [&] { return made_up_array({port.data_type, shapes.at(port.name)}, value, random); };
      inputs.arrays.emplace(port.name, with_context([&] { return "input " + quote(port.name); }, make));
    }
    return inputs;
  }

  const Model& model_;
  const GivenInputs& given_;
  std::vector<Port> wanted_;  // With the sizes that are known.
};

[[noreturn]] void refuse_name(const Model& model, const std::string& name, bool takes_dimensions) {
  std::vector<std::string> names;
  for (const Port& port : model.inputs()) names.push_back(port.name);
  std::vector<std::string> quoted;
  for (const std::string& each : names) quoted.push_back(quote(each));
  std::string known = names.empty() ? "none" : format("{}", join(quoted, ", "));
  quoted.clear();
  for (const Port& port : model.inputs()) {
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
      if (takes_dimensions && has_own_name(dimension) && std::ranges::count(names, dimension.name) == 0)
        quoted.push_back(quote(names.emplace_back(dimension.name)));
    }
  }
  if (!quoted.empty()) known += format(", with the dimensions {}", join(quoted, ", "));
  fail(ErrorKind::invalid_argument, "the model has no input {}; it has {}{}", quote(name), known,
       suggestion(name, names));
}

}  // namespace

std::string as_shape_options(const Shapes& shapes) {
  std::vector<std::string> options;
  for (const auto& [name, sizes] : shapes)
    options.push_back("--shape " + quote(format("{}={}", name, join(sizes, "x"))));
  return format("{}", join(options, " "));
}

std::string describe_made_up(const Inputs& inputs) {
  constexpr size_t shown = 8;
  std::vector<std::string> items;
  for (const std::string& name : std::span(inputs.random).first(std::min(shown, inputs.random.size())))
    items.push_back(format("{} {}", quote(name), inputs.arrays.at(name).descriptor()));
  if (inputs.random.size() > shown) items.push_back(format("and {} more", inputs.random.size() - shown));
  return items.empty() ? "" : format("made-up values for {}", join(items, ", "));
}

void check_input_name(const Model& model, const std::string& name) {
  if (std::ranges::count(model.inputs(), name, &Port::name) == 0) refuse_name(model, name, false);
}

void check_names(const Model& model, const exporter::FixedInputs& fixed) {
  for (const auto& [name, value] : fixed.values) check_input_name(model, name);
  for (const auto& [name, shape] : fixed.shapes) {
    if (std::ranges::count(model.inputs(), name, &Port::name) == 0 && !exporter::names_dimension(model.inputs(), name))
      refuse_name(model, name, true);
  }
}

Inputs complete_inputs(const Model& model, const GivenInputs& given, Guessing guessing) {
  check_names(model, given.fixed);
  for (const auto& [name, array] : given.arrays) {
    check_input_name(model, name);
    const auto shape = given.fixed.shapes.find(name);
    if (given.fixed.values.contains(name) ||
        (shape != given.fixed.shapes.end() && shape->second != array.descriptor().shape))
      fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
  }
  return Guesser(model, given, guessing).complete(guessing);
}

double total_flops(const Outline& outline) {
  double flops = 0;
  for (const Outline::Node& node : outline.nodes) flops += node.flops;
  return flops;
}

std::vector<NamedTensor> named(const std::vector<Port>& ports, const std::vector<Tensor>& tensors) {
  std::vector<NamedTensor> list;
  list.reserve(ports.size());
  for (const Port& port : ports) list.push_back({port.name, tensors[list.size()]});
  return list;
}

}  // namespace weft::tools
