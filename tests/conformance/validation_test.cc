// Makes the calls that the builder must accept or refuse. Nothing is compiled, so the backend plays no part.
#include <gtest/gtest.h>

#include "base/error.h"
#include "conformance/cases.h"

namespace weft::conformance {
namespace {

std::vector<Operand> attempt(const Context& context, const Case& test) {
  GraphBuilder builder(context);
  GraphBuilder other(context);
  OperandsByName operands;
  for (const CaseTensor& input : test.inputs) {
    operands[input.name] = (input.is_of_other_builder ? other : builder).input(input.name, input.descriptor);
  }
  return test.calls.empty() ? std::vector{operands.begin()->second} : make_call(builder, test.calls[0], operands);
}

void check_acceptance(const Case& test, const std::vector<Operand>& results) {
  ASSERT_FALSE(test.is_refused) << "the call was accepted";
  ASSERT_EQ(results.size(), test.outputs.size());
  for (size_t index = 0; index < results.size(); ++index) {
    EXPECT_EQ(to_string(Port{"", results[index].data_type(), results[index].shape()}),
              to_string(test.outputs[index].descriptor));
  }
}

// The refusal must come from the call under test, and name it.
void check_refusal(const Case& test, const Error& error) {
  ASSERT_TRUE(test.is_refused) << error.what();
  EXPECT_EQ(error.kind(), ErrorKind::invalid_argument) << error.what();
  std::string call = test.calls.empty() ? "input" : test.calls[0].name;
  if (!test.calls.empty() && !test.calls[0].label.empty()) call += " " + quote(test.calls[0].label);
  EXPECT_TRUE(std::string_view(error.what()).starts_with(call)) << error.what();
}

class ValidationConformance : public testing::TestWithParam<std::filesystem::path> {};

TEST_P(ValidationConformance, Passes) {
  const Context context({.backend = "reference"});
  for (const Case& test : read_cases(GetParam())) {
    SCOPED_TRACE(test.name);
    try {
      check_acceptance(test, attempt(context, test));
    } catch (const Error& error) {
      check_refusal(test, error);
    }
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(ValidationConformance);
INSTANTIATE_TEST_SUITE_P(, ValidationConformance, testing::ValuesIn(case_files(validation_folder())),
                         [](const auto& info) { return test_name(info.param); });

TEST(ConformanceData, HasEveryValidationCase) {
  if (!exists(validation_folder())) GTEST_SKIP() << "skipped the validation cases: there is no " << validation_folder();
  size_t count = 0;
  for (const std::filesystem::path& file : case_files(validation_folder())) count += read_cases(file).size();
  EXPECT_EQ(count, 5033);
}

}  // namespace
}  // namespace weft::conformance
