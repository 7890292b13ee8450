// The Web Platform Tests for WebNN, read from their JSON form in $WEFT_SHARED/conformance/webnn.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "weft/graph_builder.h"

namespace weft::conformance {

struct CaseTensor {
  std::string name;
  OperandDescriptor descriptor;
  std::vector<Number> elements;  // One stands for all; none in a validation case.
  bool is_constant;
  bool is_of_other_builder;
};

struct CaseCall {
  std::string name;
  std::vector<std::pair<std::string, std::string>> operands;  // The parameter, and the name of its operand.
  std::vector<NamedOption> options;
  std::string label;
  std::vector<std::string> results;
};

struct Case {
  std::string name;
  std::vector<CaseTensor> inputs;
  std::vector<CaseCall> calls;
  std::vector<CaseTensor> outputs;
  bool is_refused;
  bool is_required;
  bool is_disputed;
  bool checks_sign_of_zero;
  bool tolerance_is_absolute;  // Otherwise in ULP.
  double tolerance;
};

std::filesystem::path numeric_folder();
std::filesystem::path validation_folder();

// Sorted; none if the folder is absent.
std::vector<std::filesystem::path> case_files(const std::filesystem::path& folder);
// Each file is parsed once.
const std::vector<Case>& read_cases(const std::filesystem::path& file);
// The file's stem, as a test may be named.
std::string test_name(const std::filesystem::path& file);

using OperandsByName = std::map<std::string, Operand>;

std::vector<Operand> make_call(GraphBuilder& builder, const CaseCall& call, const OperandsByName& operands);

}  // namespace weft::conformance
