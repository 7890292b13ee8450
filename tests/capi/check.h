// Assertions for the programs in this folder. A failed one is reported, and the program goes on.
#pragma once

#include <stdbool.h>  // NOLINT(modernize-deprecated-headers): C includes this file too.

#ifdef __cplusplus
extern "C" {
#endif

#define CHECK(...) check_that((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

bool check_that(bool holds, const char* text, const char* file, int line);
// Names the case that later failures belong to.
void start_case(const char* name);
// Prints the counts, and gives the program's exit status.
int finish_checks(void);  // NOLINT(modernize-redundant-void-arg)

#ifdef __cplusplus
}
#endif
