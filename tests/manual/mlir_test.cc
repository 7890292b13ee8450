// Runs the C++ examples of docs/mlir.md, which the build copies into mlir_examples.inc.
#include <gtest/gtest.h>
#include <weft/linalg.h>

#undef assert
#define assert(condition) EXPECT_TRUE(condition)

namespace {

TEST(MlirManual, ExamplesRun) {
#include "mlir_examples.inc"
}

}  // namespace
