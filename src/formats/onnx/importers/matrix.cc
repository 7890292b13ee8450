// MatMul, Gemm and their relatives, and Einsum, as contractions from left to right.
#include "ops/matrix.h"

#include <algorithm>
#include <map>

#include "base/limits.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "ops/host/elements.h"
#include "ops/indexing.h"

namespace weft::onnx {
namespace {

Results matmul(Call& call) { return numpy_matmul(call.input(0), call.input(1)); }

// Since opset 29, A may have any rank above 0.
Value batched_gemm(const ops::Gemm& op, Value a, Value b, Value c) {
  check(a.rank() > 0, "A ({}) must have rank 1 or more", a.tensor_type());
  check(b.rank() == 2, "B ({}) must have rank 2", b.tensor_type());
  const auto scaled = [](Value x, double factor) { return factor == 1 ? x : x * factor; };
  const Value y =
      scaled(numpy_matmul(op.a_transpose ? transposed(a) : a, op.b_transpose ? transposed(b) : b), op.alpha);
  if (c) ops::check_stretches({c, "C"}, y.shape());
  return c ? y + scaled(c, op.beta) : y;
}

// Each row meets only the matrices that it chooses.
Results grouped_matmul(Call& call) {
  const DataType type = call.input(0, float_types).type();
  const Value rows = widened(ranked_input(call, 0, 2));
  const Value stored = ranked_input(call, 1, 3, {type});
  const Value weights = call.flag("transB") ? transposed(stored) : stored;
  const Value groups = in_range(call, "group", ranked_input(call, 2, 2, index_types), 0, weights.size(0) - 1);
  ops::check_shape({call.input(0), "input"}, {groups.size(0), weights.size(1)});
  const Value bias = widened(call.optional_input(3, {type}));
  ops::check_shape({bias, "bias"}, {weights.size(0), weights.size(2)});
  Value y;
  if (product(groups.shape()) <= weights.size(0)) {
    y = contract(rows, "mk", widened(ops::gather(weights, 0, groups)), "mskn", "msn");
  } else {  // A copy of the weights for each choice would be larger than the weights.
    const Value chosen = broadcast(groups, splice(groups.shape(), 2, 0, {weights.size(2)}), {0, 1});
    y = ir::apply(ops::GatherElements{1}, {contract(rows, "mk", widened(weights), "gkn", "mgn"), chosen});
  }
  return cast(bias ? y + ops::gather(bias, 0, groups) : y, type);
}

Results det(Call& call) {
  const Value x = call.input(0, float_types);
  check(x.rank() >= 2 ? x.size(x.rank() - 2) == x.shape().back() : false, "X ({}) must hold square matrices",
        x.tensor_type());
  return cast(ops::host::determinant(cast(x, float64)), x.type());
}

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

Value numpy_matmul(Value a, Value b) {
  const Value product = ir::apply(
      ops::Matmul{}, {a.rank() == 1 ? reshape(a, {1, a.size(0)}) : a, b.rank() == 1 ? reshape(b, {b.size(0), 1}) : b});
  Axes dropped;
  if (a.rank() == 1) dropped.push_back(product.rank() - 2);
  if (b.rank() == 1) dropped.push_back(product.rank() - 1);
  return reshape(product, ops::reduced_shape(product.shape(), dropped, false));
}

Value transposed(Value matrices) {
  return matrices.rank() < 2 ? matrices : move_axis(matrices, matrices.rank() - 1, matrices.rank() - 2);
}

Value gemm(Call& call) {
  const ops::Gemm op{call.real("alpha", 1), call.real("beta", 1), call.flag("transA"), call.flag("transB")};
  const Value a = call.input(0, number_types);
  const Value b = call.input(1, {a.type()});
  const Value given = call.optional_input(2, {a.type()});
  const Value c = op.beta == 0 ? Value() : given;
  const auto is_whole = [](double factor) { return Scalar::from_real(int64, factor).real() == factor; };
  if (!is_float(a.type()) && !(is_whole(op.alpha) && is_whole(op.beta))) {
    fail(ErrorKind::unsupported, "alpha is {} and beta {}, but on {} both must be whole", op.alpha, op.beta, a.type());
  }
  if (a.rank() == 2 || call.opset() < 29) return apply_widened(op, {a, b, c});
  return cast(batched_gemm(op, widened(a), widened(b), widened(c)), a.type());
}

Family matrix_importers() {
  return {
      {"Det", det}, {"Einsum", einsum}, {"Gemm", gemm}, {"GroupedMatMul", grouped_matmul}, {"MatMul", matmul},
  };
}

}  // namespace weft::onnx
