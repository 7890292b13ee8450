// Prints how many float32 operations a second some threads do together, when they do nothing but multiply and add in
// the widest registers. Where adders are spare, the paired gemm does the work of three multiply-adds with two, and so
// does this figure. Threads are measured at once because two of them may share a core.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "base/cpu_info.h"

namespace {

// Enough independent sums to fill the pipelines, and few enough to stay in registers.
#ifdef __AVX512F__
constexpr int lanes = 16, chains = 24;
#elif defined(__AVX__)
constexpr int lanes = 8, chains = 12;
#elif defined(__aarch64__)
constexpr int lanes = 4, chains = 24;
#else
constexpr int lanes = 4, chains = 12;
#endif
constexpr int steps = 2'000'000;
constexpr int trials = 15;

using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

void multiply_and_add() {
  volatile float unknown = 0.5F;  // So that the compiler can neither foresee the sums nor drop them.
  const Vector half = Vector{} + unknown;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * half + half;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  for (int lane = 0; lane < lanes; ++lane) unknown = total[lane];
}

double operations_per_second(long threads) {
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> others;
    for (long thread = 1; thread < threads; ++thread) others.emplace_back(multiply_and_add);
    multiply_and_add();
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return 2.0 * lanes * chains * steps * threads / elapsed.count();
}

}  // namespace

int main(int argc, char** argv) {
  const long threads = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1) {
    std::fputs("usage: peak THREADS\n", stderr);
    return 2;
  }
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) best = std::max(best, operations_per_second(threads));
  std::printf("%.0f\n", best * (weft::host_cpu().has(weft::feature::spare_adders) ? 1.5 : 1));
}
