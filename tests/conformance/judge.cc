#include "conformance/judge.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "ops/fields.h"

namespace weft::conformance {
namespace {

using harness::Array;
using harness::Feed;

bool passes(const Case& test, Scalar actual, Scalar expected) {
  const double a = actual.real();
  const double b = expected.real();
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  const bool signs_differ = std::signbit(a) != std::signbit(b);
  if (a == 0 && b == 0) return !(signs_differ && test.checks_sign_of_zero);
  if (test.tolerance_is_absolute) return a == b || std::abs(a - b) <= test.tolerance;
  // The suite compares float16 by its raw bits, so values of opposite sign are far apart.
  if (signs_differ && actual.type() == float16) return false;
  return harness::ulp_distance(actual, expected.cast(actual.type())) <= test.tolerance;
}

std::string compare(const Case& test, const Array& actual, const CaseTensor& expected) {
  if (actual.descriptor != expected.descriptor)
    return format("{} is {}, but must be {}", expected.name, actual.descriptor, expected.descriptor);
  const bool is_filled = expected.elements.size() == 1;
  if (is_filled && std::memcmp(actual.bytes.data(), to_array(expected).bytes.data(), actual.bytes.size()) == 0)
    return "";
  for (int64_t index = 0, size = actual.size(); index < size; ++index) {
    const Scalar wanted = ops::to_scalar(expected.elements[is_filled ? 0 : index]);
    if (passes(test, actual[index], wanted)) continue;
    return format("{}[{}] is {}, but must be {} within {}{}", expected.name, index, actual[index], wanted,
                  test.tolerance, test.tolerance_is_absolute ? "" : " ULP");
  }
  return "";
}

}  // namespace

std::vector<Array> run(const Case& test, const std::string& backend, Feed feed) {
  harness::Trial trial(backend, feed);
  OperandsByName operands;
  // A mixed feed follows the case, unless that would only repeat the feed of constants.
  const bool all_constant = std::ranges::all_of(test.inputs, &CaseTensor::is_constant);
  for (const CaseTensor& input : test.inputs) {
    const bool is_weight = input.is_constant && !(all_constant && operands.empty());
    operands[input.name] = trial.add(input.name, to_array(input), is_weight);
  }
  for (const CaseCall& call : test.calls) {
    const std::vector<Operand> results = make_call(trial.builder, call, operands);
    ensure(results.size() == call.results.size(), "a call gives as many results as its case names");
    for (size_t index = 0; index < results.size(); ++index) operands[call.results.at(index)] = results[index];
  }
  std::vector<NamedOperand> outputs;
  outputs.reserve(test.outputs.size());
  for (const CaseTensor& output : test.outputs) outputs.push_back({output.name, operands.at(output.name)});
  return trial.run(outputs);
}

std::string find_fault(const Case& test, const std::vector<Array>& results) {
  for (size_t index = 0; index < test.outputs.size(); ++index) {
    if (std::string fault = compare(test, results.at(index), test.outputs[index]); !fault.empty()) return fault;
  }
  return "";
}

}  // namespace weft::conformance
