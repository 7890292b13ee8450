#include "base/error.h"

#include <gtest/gtest.h>

#include "harness/refusal.h"

namespace weft {
namespace {

TEST(ErrorContexts, AreComparedByStructureAndNotByText) {
  const auto file = [] { return "a.onnx"; };
  const auto refuse = [] { fail(ErrorKind::invalid_argument, "a.onnx: is no axis"); };
  const auto in_node = [&] { with_context([] { return ErrorContext("relu", "stem"); }, refuse); };
  EXPECT_EQ(harness::refusal([&] { with_context_once(file, [&] { with_context(file, in_node); }); }),
            R"(a.onnx: relu "stem": a.onnx: is no axis)");
  EXPECT_EQ(harness::refusal([&] { with_context_once(file, refuse); }), "a.onnx: a.onnx: is no axis");
}

}  // namespace
}  // namespace weft
