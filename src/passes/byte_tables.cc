#include "passes/byte_tables.h"

#include <algorithm>
#include <ranges>

#include "eval/evaluate.h"

namespace weft::passes {

std::vector<int> byte_sources(const ir::Expression& expression) {
  constexpr int several = -1;
  constexpr int numbers_alone = -2;
  std::vector<int> sources;
  for (const ir::Instruction& instruction : expression.instructions()) {
    const bool varies = instruction.reads().empty() && instruction.op != ir::ScalarOp::literal;
    int source = varies ? several : numbers_alone;
    for (const int read : instruction.reads()) {
      if (sources[read] != numbers_alone && sources[read] != source)
        source = source == numbers_alone ? sources[read] : several;
    }
    sources.push_back(source == several && byte_types.contains(instruction.type) ? static_cast<int>(sources.size())
                                                                                 : source);
  }
  return sources;
}

std::vector<Scalar> evaluate_at(const ir::Expression& expression, int source, int last,
                                std::span<const Scalar> arguments) {
  std::vector<bool> is_needed(last + 1);
  is_needed[last] = true;
  std::vector<int> computed;
  std::vector<Scalar> values(last + 1);
  for (int number = last; number >= 0; --number) {
    if (!is_needed[number] || number == source) continue;
    for (const int read : expression[number].reads()) is_needed[read] = true;
    values[number] = expression[number].literal;
    if (expression[number].op != ir::ScalarOp::literal) computed.push_back(number);
  }
  std::vector<Scalar> results;
  for (const Scalar argument : arguments) {
    values[source] = argument;
    for (const int number : std::views::reverse(computed)) {
      const ir::Instruction& instruction = expression[number];
      const std::span<const int> reads = instruction.reads();
      const auto read = [&](size_t at) { return at < reads.size() ? values[reads[at]] : Scalar(); };
      values[number] = eval::compute(instruction.op, instruction.type, read(0), read(1), read(2));
    }
    results.push_back(values[last]);
  }
  return results;
}

ByteTable tabulate(const ir::Expression& expression, int source, int last) {
  std::array<Scalar, 256> bytes;
  for (int bits = 0; bits < 256; ++bits) bytes[bits] = Scalar::from_integer(expression[source].type, bits);
  ByteTable table{};
  std::ranges::transform(evaluate_at(expression, source, last, bytes), table.begin(),
                         [](Scalar result) { return static_cast<uint8_t>(result.integer()); });
  return table;
}

bool only_flips(const ByteTable& table, uint8_t flip) {
  return std::ranges::all_of(std::views::iota(0, 256), [&](int bits) { return table[bits] == (bits ^ flip); });
}

}  // namespace weft::passes
