// Einsum, as contractions from left to right.
#include <algorithm>
#include <map>

#include "base/limits.h"
#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

// The axes of an ellipsis are labelled with the last of these, so that they line up as in broadcasting.
constexpr std::string_view ellipsis_labels = "01234567";
static_assert(ellipsis_labels.size() == max_rank);

struct Factor {
  Value value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

std::string expanded(std::string term, size_t ellipsis_rank) {
  const size_t dots = term.find("...");
  const auto is_letter = [](char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; };
  if (dots != std::string::npos) term.erase(dots, 3);
  check(std::ranges::all_of(term, is_letter), "a term may have only letters and one ellipsis");
  return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels.substr(max_rank - ellipsis_rank));
}

Factor labelled(Value value, const std::string& term) {
  const int letters = static_cast<int>(expanded(term, 0).size());
  const std::string labels = expanded(term, std::max(value.rank() - letters, 0));
  check(std::ssize(labels) == value.rank(), "the term {} does not fit {}", quote(term), value.tensor_type());
  return {widened(value), labels};
}

// With each label once: a repeated one is a diagonal, and an axis of size 1 stretches.
Factor distinct(const Factor& factor, const std::map<char, Dim>& sizes) {
  std::string labels;
  ir::IndexMap map;
  Shape shape;
  for (const char label : factor.labels) {
    if (!has(labels, label)) {
      labels += label;
      shape.push_back(sizes.at(label));
    }
    const Dim size = factor.value.size(static_cast<int>(map.size()));
    const bool fits = !same(size, 1) && (size == sizes.at(label)).holds();
    map.push_back(fits ? ir::loop(static_cast<int>(labels.find(label))) : ir::fixed_index(0));
  }
  return {view(factor.value, std::move(map), std::move(shape)), labels};
}

// Sums over the labels that are not needed.
Factor summed(const Factor& factor, std::string_view needed) {
  std::string labels;
  Axes axes;
  for (int axis = 0; axis < factor.value.rank(); ++axis) {
    has(needed, factor.labels[axis]) ? labels.push_back(factor.labels[axis]) : axes.push_back(axis);
  }
  return {reduce(Combiner::sum, factor.value, axes), labels};
}

Factor multiplied(const Factor& a, const Factor& b, std::string_view needed) {
  std::string labels;
  for (const char label : a.labels + b.labels) {
    if (has(needed, label) && !has(labels, label)) labels += label;
  }
  if (labels.size() > max_rank)
    fail(ErrorKind::unsupported, "a partial product's rank is above the limit of {}", max_rank);
  return {contract(a.value, a.labels, b.value, b.labels, labels), labels};
}

Results einsum(Call& call) {
  std::string equation(call.required<std::string_view>("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string terms = equation.substr(0, arrow) + ',';
  check(std::ranges::count(terms, ',') == call.input_count(), "the equation {} must have a term for each input",
        quote(equation));

  std::vector<Factor> factors;
  std::map<char, Dim> sizes;
  size_t next = 0;
  for (const Value input : call.inputs(number_types)) {
    const std::string term = terms.substr(next, terms.find(',', next) - next);
    next += term.size() + 1;
    const Factor& factor = factors.emplace_back(labelled(input, term));
    for (int axis = 0; axis < input.rank(); ++axis) {
      Dim& size = sizes.try_emplace(factor.labels[axis], 1).first->second;
      const std::optional<Shape> wider = ir::broadcast_shapes({size}, {input.size(axis)});
      check(wider.has_value(), "axis {} of {} must have size {}, as its label has elsewhere", axis, input.tensor_type(),
            size);
      size = wider->front();
    }
  }

  std::string result;  // By default the ellipsis, and then the letters that occur once, in order.
  for (const auto& [label, size] : sizes) {
    if (has(ellipsis_labels, label) || (arrow == std::string::npos && std::ranges::count(terms, label) == 1))
      result += label;
  }
  if (arrow != std::string::npos) result = expanded(equation.substr(arrow + 2), result.size());
  for (const char label : result) {
    check(sizes.contains(label) && std::ranges::count(result, label) == 1,
          "each label of the result in {} must be an input's, and occur once", quote(equation));
  }

  std::map<char, size_t> last_use;
  for (size_t index = 0; index < factors.size(); ++index) {
    for (const char label : factors[index].labels) last_use[label] = index;
  }
  Factor total;
  for (size_t index = 0; index < factors.size(); ++index) {
    std::string needed = result;
    for (const auto& [label, last] : last_use) needed.append(last > index ? 1 : 0, label);
    const Factor factor = summed(distinct(factors[index], sizes), needed + total.labels);
    total = index == 0 ? factor : multiplied(total, factor, needed);
  }
  Axes order;
  for (const char label : result) order.push_back(static_cast<int>(total.labels.find(label)));
  return cast(transpose(total.value, order), call.input(0).type());
}

}  // namespace

Family einsum_importers() { return {{"Einsum", einsum}}; }

}  // namespace weft::onnx
