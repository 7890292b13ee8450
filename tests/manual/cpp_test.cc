// Runs the examples of docs/cpp.md, which the build copies into cpp_examples.inc.
#include <gtest/gtest.h>
#include <weft/weft.hpp>

#undef assert
#define assert(condition) EXPECT_TRUE(condition)

namespace {

TEST(CppManual, ExamplesRun) {
#include "cpp_examples.inc"
}

}  // namespace
