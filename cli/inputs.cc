#include "inputs.h"

#include <algorithm>
#include <charconv>

#include "base/budget.h"
#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/os/process.h"
#include "base/paths.h"
#include "formats/diagnostics.h"
#include "npy.h"
#include "npz.h"
#include "picture.h"
#include "sound.h"
#include "tools/elements.h"
#include "tools/json.h"
#include "tools/overwriting.h"
#include "tools/progress.h"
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

// `port` has any sizes that --shape has fixed.
Constant read_input(const std::filesystem::path& path, const Port& port, const Model& model,
                    const ModelOptions& options, bool& has_picture) {
  const FileSnapshot file(path);
  has_picture = has_picture || is_picture(file.text());
  const auto noted = [&](const Fitted& fitted) {
    note(format("{} is {}: {}", quote(port.name), path, fitted.account));
    return fitted.array;
  };
  return with_context([&] { return utf8_of(path); },
                      [&] {
                        if (is_picture(file.text()))
                          return noted(fit_picture(file.bytes(), port, tools::quantization_of(model, port.name),
                                                   options.normalization));
                        if (is_sound(file.text())) return noted(fit_sound(file.bytes(), port, model.metadata()));
                        if (!file.text().starts_with("\x93NUMPY"))
                          refuse_foreign_file(file.bytes(), "a NumPy array (.npy), or a PNG, JPEG, WAV or FLAC file");
                        return parse_npy(file.bytes());
                      });
}

}  // namespace

std::filesystem::path model_path(const std::string& argument) {
  if (!argument.starts_with("hf://")) return path_of(argument);
  const tools::Json fetched = tools::Json::parse(os::variable("WEFT_FETCHED").value_or("{}"));
  if (fetched.contains(argument)) return path_of(fetched[argument].get<std::string>());
  fail(ErrorKind::unsupported,
       "{}: only the command of the Python package fetches models, after pip install \"weftnn[hub]\"; or download the "
       "file first",
       argument);
}

Model ModelFile::load() const {
  const tools::Progress progress("loading");
  return signature.empty() ? Model::load(path, limits_in_force()) : tflite::load(path, {signature, limits_in_force()});
}

void protect_sources(const ModelOptions& options, const std::filesystem::path& path, std::string_view what,
                     std::string_view extension) {
  const auto protect = [&](const std::filesystem::path& source, std::string_view role) {
    tools::protect_file(source, role, path, what);
  };
  protect(options.archive, "the inputs");
  for (const std::string& text : options.files) {
    for (size_t sign = text.find('='); sign != std::string::npos; sign = text.find('=', sign + 1))
      protect(path_of(text.substr(sign + 1)), "an input");
  }
  tools::protect_model(options.model.path, path, what, extension);
}

tools::GivenInputs read_inputs(const Model& model, const ModelOptions& options) {
  tools::GivenInputs given{.fixed = fixed_inputs(model, options.shapes, options.values)};
  const std::vector<exporter::SettledInput> settled = exporter::settle(model.inputs(), {given.fixed.shapes});
  bool has_picture = false;
  for (const std::string& assignment : options.files) {
    const std::string name = assignment.substr(0, name_length(assignment, model));
    tools::check_input_name(model, name);
    if (given.arrays.contains(name)) fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
    const Port& port = settled[std::ranges::find(model.inputs(), name, &Port::name) - model.inputs().begin()].port;
    given.arrays.emplace(name,
                         read_input(path_of(assignment.substr(name.size() + 1)), port, model, options, has_picture));
  }
  if (!has_picture && !(options.normalization.means.empty() && options.normalization.deviations.empty()))
    fail(ErrorKind::invalid_argument, "--mean and --std are only for a PNG or JPEG file, and -i gives none");
  if (!options.archive.empty()) given.arrays.merge(read_npz(options.archive));
  for (const Port& port : model.inputs()) {
    const auto array = given.arrays.find(port.name);
    if (array == given.arrays.end()) continue;
    with_context([&] { return "input " + quote(port.name); },
                 [&] { array->second = restore_type(array->second, port.data_type); });
  }
  return given;
}

tools::Inputs inputs_for(const Model& model, const ModelOptions& options, tools::Guessing guessing) {
  const tools::GivenInputs given = read_inputs(model, options);
  return tools::with_progress("preparing inputs", [&] { return complete_inputs(model, given, guessing); });
}

void note_random_inputs(const tools::Inputs& inputs) {
  if (inputs.random.empty()) return;
  note(format("using {}{}", describe_made_up(inputs),
              inputs.has_guessed_sizes ? "; --shape sets the dynamic dimensions" : ""));
}

std::optional<NamedShape> parse_shape(std::string_view text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos) return std::nullopt;
  NamedShape shape{std::string(text.substr(0, sign)), {}};
  text.remove_prefix(sign + 1);
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')')))
    text = text.substr(1, text.size() - 2);
  while (!text.empty()) {
    if (!shape.sizes.empty()) {
      if (text[0] != 'x' && text[0] != 'X' && text[0] != ',') return std::nullopt;
      text.remove_prefix(text.starts_with(", ") ? 2 : 1);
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
    if (!settings.emplace(name, setting).second) fail(ErrorKind::invalid_argument, "{} is given twice", quote(name));
    if (name.find('=') != std::string::npos && std::ranges::count(model.inputs(), name, &Port::name) == 0)
      fail(ErrorKind::invalid_argument, "{} has several names; repeat the option for each", quote(name + "=..."));
  };
  exporter::FixedInputs fixed;
  for (const std::string& text : shapes) add(fixed.shapes, parse_shape(text));
  for (const std::string& text : values) add(fixed.values, parse_value(text));
  tools::check_names(model, fixed);
  return fixed;
}

}  // namespace weft::cli
