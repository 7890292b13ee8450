// Builds and runs small graphs through rustnn.h. An array is written as text: "f32[2,2] 1 2 3 4".
#pragma once

#include <rustnn/rustnn.h>

#include "check.h"

#define OK(call) CHECK((call) == RustnnStatus_Success)
#define FAILS(status, call) CHECK((call) == RustnnStatus_##status)
#define NULL_POINTER(call) FAILS(NullPointer, call)

// Makes `call` once for each of its `count` pointers with that one null, and then with none null.
#define P(position, pointer) (missing == (position) ? NULL : (pointer))
#define EACH_NULL_THEN_OK(count, call)                 \
  for (int missing = 0; missing <= (count); ++missing) \
  CHECK((call) == (missing < (count) ? RustnnStatus_NullPointer : RustnnStatus_Success))

extern RustnnContext* context;
extern RustnnGraphBuilder* builder;

// Starts a case, with a new builder.
void begin(const char* name);
// An input of the builder, which will be given these values.
const RustnnOperand* input(const char* array);
// A readable, writable tensor of these values, which lasts until the case ends.
RustnnTensor* tensor(const char* array);
void expect_tensor(const RustnnTensor* actual, const char* array);
// Builds the graph, runs it, compares its results, destroys them and ends the case.
void expect_all(uintptr_t count, RustnnOperand* const* results, const char* const* arrays);
void expect(RustnnOperand* result, const char* array);
void end(void);

bool error_has(const char* text);

void test_abi(void);
void test_operations(void);
