#include "formats/onnx/routines/sorting.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/interruption.h"
#include "ir/build.h"
#include "ir/routine.h"

namespace weft::onnx::routines {
namespace {

// One of the four types that `read_keys` takes.
ir::Value as_sortable(ir::Value x) {
  if (x.type() == float64 || x.type() == uint64) return x;
  return cast(x, is_float(x.type()) ? float32 : int64);
}

// Unsigned integers in the order of the elements, so that each algorithm below is needed for one type alone.
void read_keys(TensorView tensor, int64_t first, std::span<uint64_t> keys) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  const auto of_real = [](double x) {
    const auto bits = std::bit_cast<uint64_t>(x + 0.0);  // The sum is never -0.
    return std::isnan(x) ? ~uint64_t{0} : ((bits & sign) != 0 ? ~bits : bits | sign);
  };
  const auto read = [&](auto elements, auto key_of) {
    std::ranges::transform(elements.subspan(first, keys.size()), keys.begin(), key_of);
  };
  const DataType type = tensor.descriptor->data_type;
  if (type == float32) return read(tensor.elements<float>(), of_real);
  if (type == float64) return read(tensor.elements<double>(), of_real);
  read(tensor.elements<uint64_t>(), [&](uint64_t x) { return type == int64 ? x ^ sign : x; });
}

struct TopPositions {
  static const ir::Definition definition;
  ir::Dim count;
  bool largest;

  std::vector<ir::TensorType> infer(ir::Operands operands) const {
    ir::Shape shape = operands[0].shape();
    shape.back() = count;
    return {{int64, std::move(shape)}};
  }

  void run(ir::Invocation& call) const {
    const std::span<int64_t> results = call.results()[0].elements<int64_t>();
    const int64_t kept = call.results()[0].descriptor().shape.back();
    if (results.empty()) return;
    std::vector<uint64_t> keys(call.operands()[0].descriptor->shape.back());
    std::vector<std::pair<uint64_t, int64_t>> ranked(keys.size());
    for (int64_t row = 0; row * kept < std::ssize(results); ++row) {
      Interruptible::poll();
      read_keys(call.operands()[0], row * std::ssize(keys), keys);
      for (size_t index = 0; index < keys.size(); ++index)
        ranked[index] = {largest ? ~keys[index] : keys[index], index};
      std::partial_sort(ranked.begin(), ranked.begin() + kept, ranked.end());
      for (int64_t index = 0; index < kept; ++index) results[row * kept + index] = ranked[index].second;
    }
  }
};
constinit const ir::Definition TopPositions::definition = ir::define_routine<TopPositions>("TopK");

struct TruePositions {
  static const ir::Definition definition;

  static void run(ir::Invocation& call) {
    const std::span<const uint8_t> truths = call.operands()[0].elements<uint8_t>();
    call.results().resize(1);
    call.results()[0].resize({int64, {std::ssize(truths) - std::ranges::count(truths, 0)}});
    int64_t* next = call.results()[0].elements<int64_t>().data();
    for (int64_t position = 0; position < std::ssize(truths); ++position) {
      if (truths[position] != 0) *next++ = position;
    }
  }
};
constinit const ir::Definition TruePositions::definition = ir::define_routine<TruePositions>("NonZero");

struct DistinctRows {
  static const ir::Definition definition;
  bool sorted;

  void run(ir::Invocation& call) const {
    const int64_t rows = call.operands()[0].descriptor->shape[0];
    const int64_t width = call.operands()[0].descriptor->shape[1];
    std::vector<uint64_t> keys(rows * width);
    read_keys(call.operands()[0], 0, keys);
    const auto precedes = [&](int64_t a, int64_t b) {
      return std::ranges::lexicographical_compare(std::span(keys).subspan(a * width, width),
                                                  std::span(keys).subspan(b * width, width));
    };
    std::vector<int64_t> order(rows);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, precedes);

    std::vector<std::span<const int64_t>> groups;
    for (auto first = order.begin(); first != order.end(); first += std::ssize(groups.back())) {
      groups.emplace_back(first, std::find_if(first, order.end(), [&](int64_t row) { return precedes(*first, row); }));
    }
    if (!sorted) std::ranges::sort(groups, {}, [](std::span<const int64_t> group) { return group[0]; });

    call.results().resize(3);
    const auto result = [&](int position, int64_t length) {
      call.results()[position].resize({int64, {length}});
      return call.results()[position].elements<int64_t>();
    };
    const std::span firsts = result(0, std::ssize(groups));
    const std::span inverse = result(1, rows);
    const std::span counts = result(2, std::ssize(groups));
    for (int64_t number = 0; number < std::ssize(groups); ++number) {
      firsts[number] = groups[number][0];
      counts[number] = std::ssize(groups[number]);
      for (const int64_t row : groups[number]) inverse[row] = number;
    }
  }
};
constinit const ir::Definition DistinctRows::definition = ir::define_routine<DistinctRows>("Unique");

}  // namespace

ir::Value top_positions(ir::Value x, ir::Dim count, bool largest) {
  return ir::apply(TopPositions{count, largest}, {as_sortable(x)});
}

ir::Value true_positions(ir::Value truths) { return ir::apply(TruePositions{}, {truths}); }

Distinct distinct_rows(ir::Value matrix, bool sorted) {
  const std::vector<ir::Value> results = matrix.graph().add(DistinctRows{sorted}, {as_sortable(matrix)}).values();
  return {results[0], results[1], results[2]};
}

}  // namespace weft::onnx::routines
