#include "backends/cpu/steps/idioms.h"

namespace weft::cpu {
namespace {

class Finder {
 public:
  Finder(const ir::Expression& expression, const Kernels& kernels)
      : expression_(expression), kernels_(kernels), reads_(expression.length()), idioms_(expression.length()) {
    for (const ir::Instruction& instruction : expression.instructions()) {
      for (const int read : instruction.reads()) ++reads_[read];
    }
  }

  std::vector<std::optional<Idiom>> find() && {
    // The longer idioms choose first.
    for (const auto match :
         {&Finder::scale, &Finder::saturate, &Finder::quantize, &Finder::dequantize, &Finder::pair}) {
      for (int number = 0; number < expression_.length(); ++number) {
        if (!idioms_[number]) (this->*match)(number);
      }
    }
    return std::move(idioms_);
  }

 private:
  int argument(int number, int position = 0) const { return expression_[number].arguments[position]; }
  // Whether only one instruction reads it.
  bool is_inner(int number, DataType type = float32) const {
    return expression_[number].type == type && reads_[number] == 1 && !idioms_[number];
  }
  bool is_inner(int number, ScalarOp op, DataType type = float32) const {
    return expression_[number].op == op && is_inner(number, type);
  }

  bool claim(int last, const std::vector<int>& inner, const Idiom& idiom) {
    if (idiom.kernel == nullptr) return false;
    idioms_[last] = idiom;
    for (const int number : inner) idioms_[number] = Idiom{};
    return true;
  }

  // Whether it is select(x < 0, ...).
  bool chooses_by_sign(int number, int x) const {
    if (!is_inner(number, ScalarOp::select, int64) || !is_inner(argument(number), ScalarOp::less, boolean))
      return false;
    const ir::Instruction& bound = expression_[argument(argument(number), 1)];
    return argument(argument(number)) == x && bound.op == ScalarOp::literal && bound.literal.integer() == 0;
  }

  void scale(int last) {
    if (expression_[last].op != ScalarOp::shift_right || !is_inner(argument(last), ScalarOp::add, int64)) return;
    const int sum = argument(last);
    const int product = argument(sum);
    if (!is_inner(product, ScalarOp::mul, int64)) return;
    const int wide = argument(product);
    const int rounding = argument(sum, 1);
    std::vector<int> inner{sum, product};
    std::vector<int> arguments{wide, argument(product, 1), rounding, rounding, argument(last, 1)};
    const bool is_signed = chooses_by_sign(rounding, wide);
    if (is_signed) {
      inner.insert(inner.end(), {rounding, argument(rounding)});
      arguments[2] = argument(rounding, 1);
      arguments[3] = argument(rounding, 2);
    }
    if (expression_[wide].op == ScalarOp::cast && expression_[argument(wide)].type == int32 && !idioms_[wide] &&
        reads_[wide] == (is_signed ? 2 : 1)) {
      inner.push_back(wide);
      arguments[0] = argument(wide);
    }
    claim(last, inner, {kernels_.scale(expression_[arguments[0]].type), arguments});
  }

  void saturate(int last) {
    if (expression_[last].op != ScalarOp::cast || !is_inner(argument(last), ScalarOp::min, int64)) return;
    const int lowered = argument(last);
    const int raised = argument(lowered);
    if (!is_inner(raised, ScalarOp::max, int64)) return;
    const int x = argument(raised);
    const ElementKernel kernel = kernels_.saturate(expression_[last].type);
    if (is_inner(x, ScalarOp::add, int64)) {
      claim(last, {lowered, raised, x},
            {kernel, {argument(x), argument(x, 1), argument(raised, 1), argument(lowered, 1)}});
    } else {
      claim(last, {lowered, raised}, {kernel, {x, Idiom::zero, argument(raised, 1), argument(lowered, 1)}});
    }
  }

  void quantize(int last) {
    if (expression_[last].op != ScalarOp::cast || !is_inner(argument(last), ScalarOp::add)) return;
    const int sum = argument(last);
    const int rounded = argument(sum);
    if (!is_inner(rounded, ScalarOp::round_even) || !is_inner(argument(rounded), ScalarOp::div)) return;
    const int quotient = argument(rounded);
    claim(last, {sum, rounded, quotient},
          {kernels_.quantize(expression_[last].type), {argument(quotient), argument(quotient, 1), argument(sum, 1)}});
  }

  void dequantize(int last) {
    if (expression_[last].op != ScalarOp::mul || !is_inner(argument(last), ScalarOp::sub)) return;
    const int difference = argument(last);
    const int widened = argument(difference);
    if (!is_inner(widened, ScalarOp::cast)) return;
    claim(last, {difference, widened},
          {kernels_.dequantize(expression_[argument(widened)].type),
           {argument(widened), argument(difference, 1), argument(last, 1)}});
  }

  void pair(int last) {
    const ScalarOp op = expression_[last].op;
    if (info(op).arity != 2) return;
    const bool commutes = op == ScalarOp::add || op == ScalarOp::mul;
    for (int side = 0; side < (commutes ? 2 : 1); ++side) {
      const int first = argument(last, side);
      if (is_inner(first) && claim(last, {first},
                                   {kernels_.pair(expression_[first].op, op),
                                    {argument(first), argument(first, 1), argument(last, 1 - side)}}))
        return;
    }
  }

  const ir::Expression& expression_;
  const Kernels& kernels_;
  std::vector<int> reads_;
  std::vector<std::optional<Idiom>> idioms_;
};

}  // namespace

std::vector<std::optional<Idiom>> find_idioms(const ir::Expression& expression, const Kernels& kernels) {
  return Finder(expression, kernels).find();
}

}  // namespace weft::cpu
