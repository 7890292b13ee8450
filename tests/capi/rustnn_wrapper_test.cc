// rustnn.hpp, as C++17 against the static library.
#include <rustnn/rustnn.hpp>

#include "check.h"

#undef assert
#define assert CHECK

namespace {

using namespace rustnn;
using Shape = std::vector<uint64_t>;
using Type = MLOperandDataType;

static_assert(!std::is_copy_constructible_v<MLOperand> && std::is_nothrow_move_constructible_v<MLOperand>);
static_assert(!std::is_copy_assignable_v<MLContext> && std::is_move_assignable_v<MLContext>);
static_assert(static_cast<int>(Type::Float8e4m3) == RustnnDataType_Float8e4m3 &&
              static_cast<int>(Backend::Cann) == RustnnBackend_Cann);

template <class Body>
bool throws(const std::string& message, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return std::string(error.what()).find(message) != std::string::npos;
  }
  return false;
}

void test_manual() {
#include "rustnn_cpp_examples.inc"
}

void test_methods() {
  MLGraphBuilder builder;
  const auto ones = [&](const Shape& shape) {
    size_t count = 1;
    for (const uint64_t size : shape) count *= size;
    return builder.constant({Type::Float32, shape}, std::vector<float>(count, 1));
  };
  const auto is = [&](const MLOperand& operand, const Shape& shape, Type type = Type::Float32) {
    return builder.operandShape(operand) == shape && builder.dataType(operand) == type;
  };
  const MLOperand x = builder.input("x", {Type::Float32, {4, 3}});
  const MLOperand zero = builder.cast(ones({1, 1}), Type::Int8);
  CHECK(is(builder.reduceSum(x), {}));
  CHECK(is(builder.matmul(x, builder.transpose(x)), {4, 4}));
  CHECK(is(builder.where(builder.isNaN(x), x, x), {4, 3}));
  CHECK(is(builder.argMin(x, 0), {3}, Type::Int32) && is(builder.argMax(x, 1), {4}, Type::Int32));
  CHECK(is(builder.expand(x, {2, 4, 3}), {2, 4, 3}) && is(builder.reshape(x, {12}), {12}));
  CHECK(is(builder.tile(x, {1, 2}), {4, 6}) && is(builder.concat({&x, &x}, 0), {8, 3}));
  CHECK(is(builder.pad(x, {1, 0}, {0, 2}), {5, 5}) && is(builder.slice(x, {1, 0}, {2, 3}), {2, 3}));
  CHECK(is(builder.quantizeLinear(x, ones({1, 1})), {4, 3}, Type::Uint8));
  CHECK(is(builder.dequantizeLinear(builder.quantizeLinear(x, ones({1, 1}), zero), ones({1, 1}), zero), {4, 3}));
  CHECK(is(builder.split(x, 2).at(1), {2, 3}) && is(builder.split(x, {1, 3}).at(1), {3, 3}));
  CHECK(is(builder.gru(ones({5, 4, 3}), ones({1, 6, 3}), ones({1, 6, 2}), 5, 2).at(0), {1, 4, 2}));
  CHECK(is(builder.lstm(ones({5, 4, 3}), ones({1, 8, 3}), ones({1, 8, 2}), 5, 2).at(1), {1, 4, 2}));
  CHECK(is(builder.gruCell(x, ones({6, 3}), ones({6, 2}), ones({4, 2}), 2), {4, 2}));
  CHECK(is(builder.lstmCell(x, ones({8, 3}), ones({8, 2}), ones({4, 2}), ones({4, 2}), 2).at(1), {4, 2}));
  CHECK(throws("sub \"gap\"", [&] { builder.subtract(x, ones({2}), {"gap"}); }));

  const MLOperand y = builder.cumulativeSum(builder.softmax(x, 1), 0);
  const std::string text = builder.webnnText({{"y", &y}});
  CHECK(text.find("= softmax(x, axis=1") != std::string::npos &&
        text.find("[y] = cumulativeSum(") != std::string::npos);
  CHECK(builder.webnnText({{"y", &y}, {"z", &y}}).find("outputs { y; z; }") != std::string::npos);
  CHECK(builder.webnnText({{"two words", &y}}).find("two_words \"two words\"") != std::string::npos);
  CHECK(throws("operand must not be null", [&] { builder.webnnText({{"y", nullptr}}); }));
  CHECK(throws("uncompiled", [&] { builder.build({{"y", &y}}); }));
  CHECK(throws("builder must not be null", [&] { builder.relu(x); }));
}

void test_context_options() {
  MLContextOptions options;
  options.backend_hint = Backend::Trtx;
  options.accelerated = false;
  CHECK(throws("it runs only on gpu", [&] { MLContext{options}; }));
  options.device_hint = BackendDevice{Backend::Litert, DeviceType::Npu, 1};
  CHECK(throws("Litert takes only the device_index 0", [&] { MLContext{options}; }));
}

}  // namespace

int main() try {
  test_manual();
  test_methods();
  test_context_options();
  return finish_checks();
} catch (const std::exception& error) {
  check_that(false, error.what(), __FILE__, __LINE__);
  return finish_checks();
}
