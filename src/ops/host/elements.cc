#include "ops/host/elements.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "ir/host_op.h"

namespace weft::ops::host {
namespace {

struct Reinterpret {
  static const ir::Definition definition;
  DataType type;

  std::vector<ir::TensorType> infer(ir::Operands operands) const { return {{type, operands[0].shape()}}; }
  static void run(ir::Invocation& call) {
    const std::span<const std::byte> bits = call.operands()[0].elements<std::byte>();
    std::copy_n(bits.data(), bits.size(), call.results()[0].data());
  }
};
constinit const ir::Definition Reinterpret::definition = ir::define_host_op<Reinterpret>("BitCast");

// Gaussian elimination with partial pivoting, in place.
double eliminate(std::span<double> matrix, int64_t order) {
  const auto row = [&](int64_t number) { return matrix.subspan(number * order, order); };
  double result = 1;
  for (int64_t step = 0; step < order; ++step) {
    Interruptible::poll();
    int64_t best = step;
    for (int64_t other = step + 1; other < order; ++other) {
      if (!(std::abs(row(other)[step]) <= std::abs(row(best)[step]))) best = other;
    }
    if (best != step) std::ranges::swap_ranges(row(best), row(step));
    const double pivot = row(step)[step];
    if (pivot == 0) return 0;
    result *= best == step ? pivot : -pivot;
    for (int64_t other = step + 1; other < order; ++other) {
      const double factor = row(other)[step] / pivot;
      for (int64_t column = step; column < order; ++column) row(other)[column] -= factor * row(step)[column];
    }
  }
  return result;
}

struct Determinant {
  static const ir::Definition definition;

  static std::vector<ir::TensorType> infer(ir::Operands operands) {
    const ir::Shape& shape = operands[0].shape();
    return {{float64, {shape.begin(), shape.end() - 2}}};
  }

  static void run(ir::Invocation& call) {
    const int64_t order = call.operands()[0].descriptor->shape.back();
    const double* next = call.operands()[0].elements<double>().data();
    auto& matrix = call.workspace().as<std::vector<double>>();
    for (double& result : call.results()[0].elements<double>()) {
      matrix.assign(next, next + order * order);
      next += order * order;
      result = eliminate(matrix, order);
    }
  }
};
constinit const ir::Definition Determinant::definition = ir::define_host_op<Determinant>("Det");

}  // namespace

ir::Value reinterpret(ir::Value x, DataType type) { return ir::apply(Reinterpret{type}, {x}); }
ir::Value determinant(ir::Value matrices) { return ir::apply(Determinant{}, {matrices}); }

}  // namespace weft::ops::host
