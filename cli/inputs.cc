#include "inputs.h"

#include <algorithm>
#include <charconv>

#include "api/model_files.h"
#include "base/budget.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "npy.h"
#include "npz.h"
#include "text.h"
#include "weft/tflite.h"

namespace weft::cli {
namespace {

// Names and paths may both hold '=', so the longest input name that fits decides where one ends.
size_t name_length(const std::string& assignment, const Model& model) {
  size_t length = assignment.find('=');
  for (const Port& port : model.inputs()) {
    if (assignment.starts_with(port.name + '=')) length = std::max(length, port.name.size());
  }
  return length;
}

}  // namespace

Model ModelFile::load() const {
  return signature.empty() ? Model::load(path, limits_in_force()) : tflite::load(path, {signature, limits_in_force()});
}

void check_input_name(const Model& model, const std::string& name) {
  if (std::ranges::count(model.inputs(), name, &Port::name) > 0) return;
  std::vector<std::string> names;
  std::vector<std::string> quoted;
  for (const Port& port : model.inputs()) quoted.push_back(quote(names.emplace_back(port.name)));
  fail(ErrorKind::invalid_argument, "the model has no input {}; it has {}{}", quote(name),
       names.empty() ? "none" : join(quoted, ", "), suggestion(name, names));
}

void protect_sources(const ModelOptions& options, const std::filesystem::path& path, std::string_view what,
                     std::string_view extension) {
  const auto protect = [&](const std::filesystem::path& source, std::string_view role) {
    if (std::error_code absent; equivalent(path, source, absent))
      fail(ErrorKind::invalid_argument, "{}: {} would overwrite {}", path, what, role);
  };
  protect(options.model.path, "the model");
  protect(options.archive, "the inputs");
  for (const std::string& text : options.arrays) {
    for (size_t sign = text.find('='); sign != std::string::npos; sign = text.find('=', sign + 1))
      protect(path_of(text.substr(sign + 1)), "an input");
  }
  std::error_code absent;
  const std::filesystem::path inside =
      std::filesystem::relative(path, std::filesystem::absolute(options.model.path, absent).parent_path(), absent);
  const bool is_usual = extension_of(path) == extension && !utf8_of(path).ends_with("manifest.json");
  if (!is_usual && is_regular_file(path, absent) && !inside.empty() && *inside.begin() != "..") {
    fail(ErrorKind::invalid_argument,
         "{}: {} would overwrite what may be the model's weights; choose another name that ends in {}", path, what,
         extension);
  }
}

Arrays read_inputs(const Model& model, const ModelOptions& options) {
  Arrays arrays;
  for (const std::string& assignment : options.arrays) {
    const std::string name = assignment.substr(0, name_length(assignment, model));
    if (!arrays.emplace(name, read_npy(path_of(assignment.substr(name.size() + 1)))).second) {
      fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
    }
  }
  if (!options.archive.empty()) arrays.merge(read_npz(options.archive));
  for (const Port& port : model.inputs()) {
    const auto array = arrays.find(port.name);
    if (array == arrays.end()) continue;
    with_context([&] { return "input " + quote(port.name); },
                 [&] { array->second = restore_type(array->second, port.data_type); });
  }
  for (const auto& [name, array] : arrays) check_input_name(model, name);
  return arrays;
}

std::vector<NamedTensor> named(const std::vector<Port>& ports, const std::vector<Tensor>& tensors) {
  std::vector<NamedTensor> list;
  list.reserve(ports.size());
  for (const Port& port : ports) list.push_back({port.name, tensors[list.size()]});
  return list;
}

std::optional<NamedShape> parse_shape(std::string_view text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos) return std::nullopt;
  NamedShape shape{std::string(text.substr(0, sign)), {}};
  for (text.remove_prefix(sign + 1); !text.empty();) {
    if (!shape.sizes.empty()) {
      if (text[0] != 'x' && text[0] != 'X') return std::nullopt;
      text.remove_prefix(1);
    }
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.sizes.emplace_back());
    if (error != std::errc() || shape.sizes.back() < 0) return std::nullopt;
    text.remove_prefix(end - text.data());
  }
  return shape;
}

std::optional<NamedValue> parse_value(std::string_view text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos) return std::nullopt;
  const std::string name(text.substr(0, sign));
  if (int64_t integer = 0; parse_number(text.substr(sign + 1), integer)) return NamedValue{name, integer};
  if (double real = 0; parse_number(text.substr(sign + 1), real)) return NamedValue{name, real};
  return std::nullopt;
}

exporter::FixedInputs fixed_inputs(const Model& model, const std::vector<std::string>& shapes,
                                   const std::vector<std::string>& values) {
  const auto add = [&](auto& settings, const auto& parsed) {
    const auto& [name, setting] = parsed.value();
    check_input_name(model, name);
    if (!settings.emplace(name, setting).second)
      fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
  };
  exporter::FixedInputs fixed;
  for (const std::string& text : shapes) add(fixed.shapes, parse_shape(text));
  for (const std::string& text : values) add(fixed.values, parse_value(text));
  return fixed;
}

}  // namespace weft::cli
