#include "conformance/cases.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>

#include "base/data_type.h"
#include "base/paths.h"

namespace weft::conformance {
namespace {

using nlohmann::json;

template <class T>
bool parse(const std::string& text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

// Strings spell what JSON's numbers cannot: wide integers, "-0", "NaN" and the infinities.
std::optional<Number> to_number(const json& value) {
  if (value.is_number()) return value.get<double>();
  const auto& text = value.get_ref<const std::string&>();
  if (int64_t integer = 0; text != "-0" && parse(text, integer)) return integer;
  if (uint64_t integer = 0; parse(text, integer)) return integer;
  if (double real = 0; parse(text, real)) return real;
  return std::nullopt;
}

OptionValue to_option(const json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_array()) {
    std::vector<OptionValue> entries;
    for (const json& entry : value) entries.push_back(to_option(entry));
    return entries;
  }
  if (const std::optional<Number> number = to_number(value)) return *number;
  return value.get<std::string>();
}

CaseTensor to_tensor(const json& tensor) {
  CaseTensor result{tensor.at("name"),
                    {parse_data_type(tensor.at("dataType").get<std::string>()).value(), tensor.at("shape")},
                    {},
                    tensor.value("constant", false),
                    tensor.value("otherBuilder", false)};
  if (tensor.contains("fill")) result.elements.push_back(to_number(tensor["fill"]).value());
  if (tensor.contains("data")) {
    for (const json& element : tensor["data"]) result.elements.push_back(to_number(element).value());
  }
  return result;
}

CaseCall to_call(const json& call) {
  CaseCall result{call.at("name"), {}, {}, {}, call.at("outputs")};
  for (const json& argument : call.at("arguments")) {
    const std::string name = argument.at("name");
    if (argument.contains("value")) {
      result.options.push_back({name, to_option(argument["value"])});
    } else if (argument.contains("operand")) {
      result.operands.emplace_back(name, argument["operand"]);
    } else {
      for (const json& operand : argument.at("operands")) result.operands.emplace_back(name, operand);
    }
  }
  for (const auto& [name, value] : call.at("options").items()) {
    if (name == "label") {
      result.label = value;
    } else if (value.is_object()) {
      result.operands.emplace_back(name, value.at("operand"));
    } else {
      result.options.push_back({name, to_option(value)});
    }
  }
  return result;
}

Case to_case(const json& entry) {
  const auto tags = entry.value("tags", std::vector<std::string>());
  const json tolerance = entry.value("tolerance", json::object());
  Case result{entry.at("name"),
              {},
              {},
              {},
              entry.contains("expectedError"),
              std::ranges::count(tags, "required") > 0,
              std::ranges::count(tags, "disputed") > 0,
              std::ranges::count(tags, "signed-zero") > 0,
              tolerance.value("metric", "") == "ATOL",
              tolerance.value("value", 0.0)};
  for (const json& input : entry.at("inputs")) result.inputs.push_back(to_tensor(input));
  for (const json& call : entry.at("operators")) result.calls.push_back(to_call(call));
  if (!result.is_refused) {
    for (const json& output : entry.at("expectedOutputs")) result.outputs.push_back(to_tensor(output));
  }
  return result;
}

}  // namespace

std::filesystem::path numeric_folder() {
  const char* shared = std::getenv("WEFT_SHARED");
  return std::filesystem::path(shared != nullptr ? shared : WEFT_SOURCE_DIR "/../shared") / "conformance/webnn";
}

std::filesystem::path validation_folder() { return numeric_folder() / "validation"; }

std::vector<std::filesystem::path> case_files(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  if (!exists(folder)) return files;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    if (path.extension() == ".json") files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

const std::vector<Case>& read_cases(const std::filesystem::path& file) {
  static std::map<std::filesystem::path, std::vector<Case>> parsed;
  if (parsed.contains(file)) return parsed[file];
  const json document = json::parse(std::ifstream(file));
  std::vector<Case> cases;
  for (const json& entry : document.at("cases")) cases.push_back(to_case(entry));
  return parsed[file] = std::move(cases);
}

std::string test_name(const std::filesystem::path& file) {
  std::string name = utf8_of(file.stem());
  std::ranges::replace(name, '-', '_');
  return name;
}

std::vector<Operand> make_call(GraphBuilder& builder, const CaseCall& call, const OperandsByName& operands) {
  std::vector<NamedOperand> named;
  named.reserve(call.operands.size());
  for (const auto& [parameter, name] : call.operands) named.push_back({parameter, operands.at(name)});
  return builder.apply(call.name, named, call.options, call.label);
}

}  // namespace weft::conformance
