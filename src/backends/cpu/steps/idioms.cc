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
    for (const auto match : {&Finder::quantize, &Finder::dequantize, &Finder::pair}) {
      for (int number = 0; number < expression_.length(); ++number) {
        if (!idioms_[number]) (this->*match)(number);
      }
    }
    return std::move(idioms_);
  }

 private:
  int argument(int number, int position = 0) const { return expression_[number].arguments[position]; }
  // Whether it gives a float32 that only one instruction reads.
  bool is_inner(int number) const {
    return expression_[number].type == float32 && reads_[number] == 1 && !idioms_[number];
  }
  bool is_inner(int number, ScalarOp op) const { return expression_[number].op == op && is_inner(number); }

  bool claim(int last, std::initializer_list<int> inner, const Idiom& idiom) {
    if (idiom.kernel == nullptr) return false;
    idioms_[last] = idiom;
    for (const int number : inner) idioms_[number] = Idiom{};
    return true;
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
