// Runs random graphs on the CPU engine, with every instruction set that the machine has. Inputs and outputs end at a
// page that may not be touched. A failure prints the seed and the graph; WEFT_TRIALS multiplies the number of seeds.
// WEFT_TEST_BACKEND=cuda or opencl runs them there instead.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "differential/maker.h"
#include "weft/precision.h"

namespace weft::differential {

// An element passes if it is within either bound.
struct Tolerance {
  double ulps = 0;
  double absolute = 0;
  Precision precision = Precision::strict;  // That the engine is given.
  std::vector<std::string> skipped{};       // Rewrites that it may not use.
  const cpu::Kernels* kernels = nullptr;    // The one table to try, in place of every instruction set's.
};

// One compilation must agree with the reference backend at the example's sizes, and at others that its guards allow.
void expect_like_reference(int seeds, const Recipe& recipe, Data data = Data::integers,
                           const Tolerance& tolerance = {});

struct Engine {
  Precision precision = Precision::standard;
  std::vector<std::string> skipped{};
  const cpu::Kernels* kernels = cpu::supported_kernels().front();
};

// The steps of one graph at the example's sizes, as Instance::describe() gives them.
std::string plan_of(const Recipe& recipe, const Engine& engine = {}, uint64_t seed = 0, Data data = Data::integers);
size_t arena_bytes_of(const Recipe& recipe, const Engine& engine = {}, int threads = 1, uint64_t seed = 0);

// On data whose sums round, one thread and several must give the same bits. With no `kernels`, in every table.
void expect_same_at_any_thread_count(int seeds, const Recipe& recipe, const cpu::Kernels* kernels = nullptr);
// Through enough runs that a short plan for two threads is also tried on one.
void expect_same_at_every_run(int seeds, const Recipe& recipe);

}  // namespace weft::differential
