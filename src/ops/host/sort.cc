#include "ops/host/sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <compare>
#include <numeric>
#include <utility>

#include "base/budget.h"
#include "ir/build.h"
#include "ir/host_op.h"

namespace weft::ops::host {
namespace {

// One of the types that `with_elements` takes.
ir::Value as_sortable(ir::Value x) {
  if (x.type() == float64 || x.type() == uint64) return x;
  if (is_float(x.type())) return cast(x, float32);
  return cast(x, x.type() == int32 || bit_width(x.type()) < 32 ? int32 : int64);
}

// Unsigned integers in the order of the elements, with NaN last.
template <class T>
auto key_of(T x) {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Key sign = Key{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Key>(x + T{0});  // The sum is never -0.
    return std::isnan(x) ? ~Key{0} : bits ^ (-(bits / sign) | sign);
  } else {
    return static_cast<Key>(x) ^ (std::is_signed_v<T> ? sign : 0);
  }
}

template <class Visit>
void with_elements(TensorView tensor, const Visit& visit) {
  const DataType type = tensor.descriptor->data_type;
  if (type == float32) return visit(tensor.elements<float>());
  if (type == float64) return visit(tensor.elements<double>());
  if (type == int32) return visit(tensor.elements<int32_t>());
  type == int64 ? visit(tensor.elements<int64_t>()) : visit(tensor.elements<uint64_t>());
}

// A key and a position as one integer, so that comparing two takes no branch. The best is the least.
using WideRank = __uint128_t;

// Puts the least `count` first, with the greatest of them last. Unlike std::nth_element, its inner loop has no branch
// to mispredict. With `sorts`, they are in order too. No two ranks are equal.
template <class Rank>
void take_least(std::span<Rank> ranks, size_t count, bool sorts, int depth = 64) {
  while (count > 0 && ranks.size() > 16 && depth-- > 0) {
    Rank* first = ranks.data();
    Rank* last = &ranks.back();
    Rank* middle = first + ranks.size() / 2;
    // The median of three goes last.
    if (*middle < *first) std::swap(*middle, *first);
    if (*last < *first) std::swap(*last, *first);
    if (*middle < *last) std::swap(*middle, *last);
    const Rank pivot = *last;
    size_t below = 0;
    for (Rank* at = first; at != last; ++at) {
      const Rank rank = std::exchange(*at, first[below]);
      first[below] = rank;
      below += rank < pivot ? 1 : 0;
    }
    std::swap(first[below], *last);
    if (count <= below) {
      ranks = ranks.first(below);
      continue;
    }
    if (sorts) take_least(ranks.first(below), below, true, depth);
    ranks = ranks.subspan(below + 1);
    count -= below + 1;
  }
  if (count > 0) std::sort(ranks.begin(), ranks.end());
}

// Whether any of some elements may beat `bound`. It is a loop that the compiler vectorises.
constexpr int64_t screened = 32;
template <class T>
bool may_beat(const T* elements, T bound, bool largest) {
  int32_t beaten = 0;
  if (largest) {
    for (int64_t at = 0; at < screened; ++at) beaten += elements[at] <= bound ? 1 : 0;
  } else {
    for (int64_t at = 0; at < screened; ++at) beaten += elements[at] >= bound ? 1 : 0;
  }
  return beaten < screened;
}

// Candidates gather until there are enough to halve. The worst that is then kept is a bound that most elements of a
// long row fail, and the time is linear in any order of the elements.
template <class Rank, class T>
void find_top(std::span<const T> row, bool largest, std::vector<Rank>& ranks, std::span<int64_t> top) {
  using Key = decltype(key_of(T{}));
  constexpr size_t few = 8;
  constexpr int position_bits = 4 * sizeof(Rank);
  const Key flip = largest ? ~Key{0} : 0;
  const auto rank_of = [&](int64_t at) { return Rank{key_of(row[at]) ^ flip} << position_bits | at; };
  const auto position_of = [](Rank rank) { return static_cast<int64_t>(rank << position_bits >> position_bits); };
  if (top.size() == 1 && row.size() <= 512) {
    Rank best = rank_of(0);
    for (int64_t at = 1; at < std::ssize(row); ++at) best = std::min(best, rank_of(at));
    top[0] = position_of(best);
    return;
  }
  if (top.size() <= few && row.size() * top.size() <= 512) {
    // Each element sinks through the best so far, which takes no branch.
    std::array<Rank, few> best{};
    best.fill(~Rank{0});
    for (int64_t at = 0; at < std::ssize(row); ++at) {
      Rank rank = rank_of(at);
      for (Rank& kept : std::span(best).first(top.size())) {
        const Rank lesser = rank < kept ? rank : kept;
        rank ^= kept ^ lesser;
        kept = lesser;
      }
    }
    std::ranges::transform(std::span(best).first(top.size()), top.begin(), position_of);
    return;
  }
  const size_t enough = 2 * top.size();
  ranks.resize(std::min<int64_t>(enough + screened, row.size()));
  Rank bound = ~Rank{0};
  size_t count = 0;
  for (int64_t start = 0; start < std::ssize(row); start += screened) {
    const int64_t end = std::min<int64_t>(start + screened, std::ssize(row));
    const bool is_screened = bound != ~Rank{0} && end - start == screened;
    if (is_screened && !may_beat(&row[start], row[position_of(bound)], largest)) continue;
    for (int64_t at = start; at < end; ++at) {
      const Rank rank = rank_of(at);
      ranks[count] = rank;
      count += rank < bound ? 1 : 0;
    }
    if (count < enough || end == std::ssize(row)) continue;
    take_least(std::span(ranks).first(count), top.size(), false);
    count = top.size();
    bound = ranks[count - 1];
  }
  take_least(std::span(ranks).first(count), top.size(), true);
  std::ranges::transform(std::span(ranks).first(top.size()), top.begin(), position_of);
}

struct TopPositions {
  static const ir::Definition definition;
  ir::Dim count;
  bool largest;

  struct Lists {
    std::vector<uint64_t> narrow;
    std::vector<WideRank> wide;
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
    Lists& lists = call.workspace().as<Lists>();
    const int64_t length = call.operands()[0].descriptor->shape.back();
    with_elements(call.operands()[0], [&]<class T>(std::span<const T> elements) {
      for (int64_t row = 0; row * kept < std::ssize(results); ++row) {
        Interruptible::poll();
        const std::span<const T> line = elements.subspan(row * length, length);
        const std::span<int64_t> top = results.subspan(row * kept, kept);
        if constexpr (sizeof(T) == 4) {
          if (length < UINT32_MAX) {
            find_top(line, largest, lists.narrow, top);
            continue;
          }
        }
        find_top(line, largest, lists.wide, top);
      }
    });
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
    with_elements(call.operands()[0], [&all = keys](auto elements) {
      std::ranges::transform(elements, all.begin(), [](auto x) { return key_of(x); });
    });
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

std::optional<ir::Dim> length_behind(ir::Value positions) {
  if (!positions.as<TopPositions>() && !positions.as<TruePositions>()) return std::nullopt;
  return positions.operand(0).shape().back();
}

Distinct distinct_rows(ir::Value matrix, bool sorted) {
  const std::vector<ir::Value> results = matrix.graph().add(DistinctRows{sorted}, {as_sortable(matrix)}).values();
  return {results[0], results[1], results[2]};
}

}  // namespace weft::ops::host
