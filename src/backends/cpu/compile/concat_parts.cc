#include "backends/cpu/compile/concat_parts.h"

#include <algorithm>

#include "ir/primitives.h"

namespace weft::cpu {
namespace {

using ir::Value;

// Whether `value` is the slice of `source` that begins at `start` along `axis`.
bool is_slice(Value value, Value source, int axis, int64_t start) {
  const auto* view = value.as<ir::View>();
  if (view == nullptr || view->padding || value.operand(0) != source || source.rank() != value.rank()) return false;
  for (int other = 0; other < value.rank(); ++other) {
    const ir::IndexExpr& index = view->map[other];
    const bool is_own = index.terms == ir::loop(other).terms || (index.terms.empty() && same(value.size(other), 1));
    if (!is_own || !same(index.offset, other == axis ? start : 0)) return false;
    if (other != axis && !same(value.size(other), source.size(other))) return false;
  }
  return true;
}

// The operands, with one value in place of the slices that make it up.
std::vector<Value> parts_of(const ir::Node& concat, int axis) {
  std::vector<Value> parts;
  for (auto next = concat.operands.begin(); next != concat.operands.end();) {
    const Value source = next->as<ir::View>() != nullptr ? next->operand(0) : Value();
    auto end = next;
    int64_t covered = 0;
    while (source && end != concat.operands.end() && is_slice(*end, source, axis, covered))
      covered += (end++)->size(axis).example();
    const bool is_whole = covered > 0 && same(source.size(axis), covered);
    parts.push_back(is_whole ? source : *next);
    next = is_whole ? end : next + 1;
  }
  return parts;
}

}  // namespace

std::unordered_map<Value, ConcatPart> find_concat_parts(std::span<const ir::Node* const> nodes) {
  std::vector<const ir::Node*> concats;
  std::ranges::copy_if(nodes, std::back_inserter(concats), [](const ir::Node* node) {
    const auto* concat = node->as<ir::Concat>();
    return concat != nullptr && node->operands.size() > 1 && std::ranges::all_of(node->operands, [&](Value operand) {
             return (operand.size(concat->axis) > 0).is_certain() && operand.size(concat->axis).is_static();
           });
  });
  std::ranges::stable_sort(concats, std::greater(), [](const ir::Node* node) { return node->operands.size(); });

  std::unordered_map<Value, ConcatPart> found;
  for (const ir::Node* node : concats) {
    const int axis = node->as<ir::Concat>()->axis;
    const auto length = [&](Value part) { return part.size(axis).example(); };
    const std::vector<Value> parts = parts_of(*node, axis);
    const int64_t longest = length(std::ranges::max(parts, {}, length));
    const bool is_vector =
        std::ranges::count_if(Value(*node).shape(), [](ir::Dim size) { return !same(size, 1); }) == 1;
    std::optional<ConcatPart> run;  // Where all so far lie, side by side, in a concat of more operands.
    int64_t start = 0;
    for (const Value part : parts) {
      const auto [entry, is_new] =
          found.try_emplace(part, ConcatPart{Value(*node), axis, start, is_vector || 2 * length(part) >= longest});
      const ConcatPart& home = entry->second;
      if (start == 0 && !is_new && home.axis == axis) run = home;
      if (run && (home.whole != run->whole || home.start != run->start + start)) run.reset();
      start += length(part);
    }
    if (run) found.try_emplace(Value(*node), ConcatPart{run->whole, axis, run->start, true});
  }
  return found;
}

}  // namespace weft::cpu
