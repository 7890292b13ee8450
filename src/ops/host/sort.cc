#include "ops/host/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <numeric>

#include "base/budget.h"
#include "ir/build.h"
#include "ir/host_op.h"

namespace weft::ops::host {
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

  struct Lists {
    std::vector<uint64_t> keys;
    std::vector<std::pair<uint64_t, int64_t>> ranked;
  };

  std::vector<ir::TensorType> infer(ir::Operands operands) const {
    ir::Shape shape = operands[0].shape();
    shape.back() = count;
    return {{int64, std::move(shape)}};
  }

  void run(ir::Invocation& call) const {
    const std::span<int64_t> results = call.results()[0].elements<int64_t>();
    const int64_t kept = call.results()[0].descriptor().shape.back();
    if (results.empty()) return;
    auto& [keys, ranked] = call.workspace().as<Lists>();
    keys.resize(call.operands()[0].descriptor->shape.back());
    ranked.resize(keys.size());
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
constinit const ir::Definition TopPositions::definition = ir::define_host_op<TopPositions>("TopK");

// Makes `result` a list of int64. `spare` keeps its memory, which a new descriptor would allocate.
std::span<int64_t> as_list(HostTensor& result, int64_t length, OperandDescriptor& spare) {
  spare.data_type = int64;
  spare.shape = {length};
  result.resize(spare);
  return result.elements<int64_t>();
}

struct TruePositions {
  static const ir::Definition definition;

  static void run(ir::Invocation& call) {
    const std::span<const uint8_t> truths = call.operands()[0].elements<uint8_t>();
    call.results().resize(1);
    const int64_t count = std::ssize(truths) - std::ranges::count(truths, 0);
    int64_t* next = as_list(call.results()[0], count, call.workspace().as<OperandDescriptor>()).data();
    for (int64_t position = 0; position < std::ssize(truths); ++position) {
      if (truths[position] != 0) *next++ = position;
    }
  }
};
constinit const ir::Definition TruePositions::definition = ir::define_host_op<TruePositions>("NonZero");

struct DistinctRows {
  static const ir::Definition definition;
  bool sorted;

  struct Lists {
    std::vector<uint64_t> keys;
    std::vector<int64_t> order;
    std::vector<std::span<const int64_t>> groups;
    OperandDescriptor spare;
  };

  void run(ir::Invocation& call) const {
    const int64_t rows = call.operands()[0].descriptor->shape[0];
    const int64_t width = call.operands()[0].descriptor->shape[1];
    auto& [keys, order, groups, spare] = call.workspace().as<Lists>();
    keys.resize(rows * width);
    read_keys(call.operands()[0], 0, keys);
    const auto compare = [width, all = keys.data()](int64_t a, int64_t b) {
      return std::lexicographical_compare_three_way(all + a * width, all + (a + 1) * width, all + b * width,
                                                    all + (b + 1) * width);
    };
    order.resize(rows);
    std::iota(order.begin(), order.end(), 0);
    // Equal rows keep their order. std::stable_sort would allocate.
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      const std::strong_ordering verdict = compare(a, b);
      return std::is_eq(verdict) ? a < b : std::is_lt(verdict);
    });

    groups.clear();
    for (auto first = order.begin(); first != order.end(); first += std::ssize(groups.back())) {
      groups.emplace_back(
          first, std::find_if(first, order.end(), [&](int64_t row) { return std::is_neq(compare(*first, row)); }));
    }
    if (!sorted) std::ranges::sort(groups, {}, [](std::span<const int64_t> group) { return group[0]; });

    call.results().resize(3);
    const std::span firsts = as_list(call.results()[0], std::ssize(groups), spare);
    const std::span inverse = as_list(call.results()[1], rows, spare);
    const std::span counts = as_list(call.results()[2], std::ssize(groups), spare);
    for (int64_t number = 0; number < std::ssize(groups); ++number) {
      firsts[number] = groups[number][0];
      counts[number] = std::ssize(groups[number]);
      for (const int64_t row : groups[number]) inverse[row] = number;
    }
  }
};
constinit const ir::Definition DistinctRows::definition = ir::define_host_op<DistinctRows>("Unique");

}  // namespace

ir::Value top_positions(ir::Value x, ir::Dim count, bool largest) {
  return ir::apply(TopPositions{count, largest}, {as_sortable(x)});
}

ir::Value true_positions(ir::Value truths) { return ir::apply(TruePositions{}, {truths}); }

Distinct distinct_rows(ir::Value matrix, bool sorted) {
  const std::vector<ir::Value> results = matrix.graph().add(DistinctRows{sorted}, {as_sortable(matrix)}).values();
  return {results[0], results[1], results[2]};
}

}  // namespace weft::ops::host
