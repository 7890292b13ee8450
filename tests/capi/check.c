#include "check.h"

#include <stdio.h>

static const char* current_case = "";
static int checks;
static int failures;

bool check_that(bool holds, const char* text, const char* file, int line) {
  ++checks;
  failures += !holds;
  if (!holds) printf("%s:%d: %s: expected %s\n", file, line, current_case, text);
  fflush(stdout);
  return holds;
}

void start_case(const char* name) { current_case = name; }

int finish_checks(void) {
  printf("%d checks, %d failed\n", checks, failures);
  return failures > 0;
}
