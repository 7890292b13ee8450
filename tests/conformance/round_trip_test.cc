// Each numeric case gives the same bytes after it has been saved and loaded, as text and as JSON.
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>

#include "conformance/judge.h"
#include "harness/array.h"
#include "harness/folder.h"

namespace weft::conformance {
namespace {

// A few cases have names that the text form refuses.
std::string spelt(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return "_" + name;
}

Model build(const Context& context, const Case& test) {
  GraphBuilder builder(context);
  OperandsByName operands;
  for (const CaseTensor& input : test.inputs) {
    operands[input.name] = input.is_constant ? builder.constant(input.descriptor, to_array(input).bytes)
                                             : builder.input(spelt(input.name), input.descriptor);
  }
  for (const CaseCall& call : test.calls) {
    const std::vector<Operand> results = make_call(builder, call, operands);
    for (size_t index = 0; index < results.size(); ++index) operands[call.results.at(index)] = results[index];
  }
  std::vector<NamedOperand> outputs;
  outputs.reserve(test.outputs.size());
  for (const CaseTensor& output : test.outputs) outputs.push_back({spelt(output.name), operands.at(output.name)});
  return builder.build_model(outputs);
}

std::vector<NamedTensor> inputs_of(const Context& context, const Case& test, const Model& model) {
  std::vector<NamedTensor> inputs;
  for (const CaseTensor& input : test.inputs) {
    const auto port = std::ranges::find(model.inputs(), spelt(input.name), &Port::name);
    if (port == model.inputs().end()) continue;
    inputs.push_back({port->name, context.create_tensor(input.descriptor, {.writable = true})});
    context.write_tensor(inputs.back().tensor, to_array(input).bytes);
  }
  return inputs;
}

std::string_view bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

void check_round_trips(const Context& context, const Case& test) {
  const harness::Folder folder;
  const Model model = build(context, test);
  const std::vector<NamedTensor> inputs = inputs_of(context, test, model);
  const std::vector<Tensor> expected = context.run(context.compile(model), inputs);
  for (const char* name : {"graph.webnn", "graph.json"}) {
    SCOPED_TRACE(name);
    model.save(folder / name);
    const Model loaded = Model::load(folder / name);
    ASSERT_TRUE(loaded.inputs() == model.inputs());
    ASSERT_TRUE(loaded.outputs() == model.outputs());
    EXPECT_TRUE(std::ranges::equal(context.run(context.compile(loaded), inputs), expected, {}, bytes_of, bytes_of));
  }
}

class RoundTripConformance : public testing::TestWithParam<std::filesystem::path> {};

TEST_P(RoundTripConformance, GivesTheSameResults) {
  const Context context({.threads = 1});
  for (const Case& test : read_cases(GetParam())) {
    if (test.is_disputed) continue;
    SCOPED_TRACE(test.name);
    EXPECT_NO_THROW(check_round_trips(context, test));
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(RoundTripConformance);
INSTANTIATE_TEST_SUITE_P(, RoundTripConformance, testing::ValuesIn(case_files(numeric_folder())),
                         [](const auto& info) { return test_name(info.param); });

}  // namespace
}  // namespace weft::conformance
