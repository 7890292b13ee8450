// Runs the examples of docs/tosa.md, which the build copies into tosa_examples.inc.
#include <gtest/gtest.h>
#include <weft/context.h>
#include <weft/tosa.hpp>

#include <algorithm>

#undef assert
#define assert(condition) EXPECT_TRUE(condition)

namespace {

TEST(TosaManual, ExamplesRun) {
#include "tosa_examples.inc"
}

}  // namespace
