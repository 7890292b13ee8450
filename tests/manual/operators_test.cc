// The tables of docs/operators.md come from the signatures and from the bounds of tests/accuracy. To rewrite them:
//
//   WEFT_UPDATE_MANUAL=1 weft_tests --gtest_filter='OperatorManual.*'
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "accuracy/functions.h"
#include "accuracy/sums.h"
#include "base/error.h"
#include "ops/catalog.h"

namespace weft {
namespace {

const std::filesystem::path root = WEFT_SOURCE_DIR;

std::string read_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Rows that differ only in their first cell are merged.
class Table {
 public:
  explicit Table(const std::vector<std::string>& headings)
      : head_(format("| {} |\n| {} |\n", join(headings, " | "),
                     join(std::vector<std::string>(headings.size(), "---"), " | "))) {}

  void add(const std::string& first, const std::vector<std::string>& cells) {
    const auto row = std::ranges::find(rows_, cells, &Row::cells);
    (row != rows_.end() ? *row : rows_.emplace_back(Row{{}, cells})).firsts.push_back(first);
  }

  std::string text() const {
    std::string text = head_;
    for (const auto& [firsts, cells] : rows_) text += format("| {} | {} |\n", join(firsts, ", "), join(cells, " | "));
    return text;
  }

 private:
  struct Row {
    std::vector<std::string> firsts;
    std::vector<std::string> cells;
  };

  std::string head_;
  std::vector<Row> rows_;
};

std::vector<std::string> type_names(TypeSet types) {
  const std::pair<const char*, TypeSet> groups[]{
      {"floats", ops::webnn_floats}, {"integers", ops::webnn_types & integer_types}, {"4-bit", ops::packed_types}};
  std::vector<std::string> names;
  for (const auto& [name, group] : groups) {
    if ((types & group) == group) {
      names.emplace_back(name);
      continue;
    }
    for (const DataType type : all_data_types) {
      if ((types & group).contains(type)) names.emplace_back(to_string(type));
    }
  }
  return names;
}

std::vector<std::string> constraints(const ops::Signature& signature, const ops::Parameter& parameter) {
  const std::string_view same_as = parameter.types.same_as;
  std::vector<std::string> parts = type_names(parameter.types.webnn);
  if (!same_as.empty() && signature.position(same_as) > 0) parts = {format("as `{}`", same_as)};
  const auto [min, max] = parameter.ranks.webnn;
  if (min > 0 || max < max_rank)
    parts.push_back(min == max ? format("rank {}", min) : format("rank {} to {}", min, max));
  return parts;
}

std::string signature_table() {
  Table table({"Operators", "Operands", "Arguments and options", "Result"});
  for (const ops::Definition* definition : ops::all_operators()) {
    const ops::Signature& signature = *definition->signature;
    std::vector<std::string> operands;
    for (const ops::Parameter& operand : signature.operands()) {
      std::string text = format("`{}`{}", operand.name, operand.presence == ops::Presence::repeated ? "…" : "");
      if (operand.presence == ops::Presence::optional) text = format("[{}]", text);
      const std::vector<std::string> parts = constraints(signature, operand);
      operands.push_back(parts.empty() ? text : format("{}: {}", text, join(parts, ", ")));
    }
    std::vector<std::string> options;
    const ir::Operation defaults = definition->with_defaults(definition->kind);
    for (const auto& [name, use, value] : definition->fields(defaults.options())) {
      if (use == ops::FieldUse::argument) options.push_back(format("**`{}`**", name));
      if (use == ops::FieldUse::option) options.push_back(format("`{}`{}{}", name, value.empty() ? "" : " = ", value));
    }
    table.add(format("`{}`", definition->name),
              {join(operands, "<br>"), join(options, "<br>"), join(constraints(signature, signature.result()), ", ")});
  }
  return table.text();
}

std::string function_table() {
  std::vector<accuracy::Function> functions = accuracy::functions();
  std::ranges::stable_sort(functions, {}, &accuracy::Function::bound);
  Table table({"Functions", "float32", "float16, at every value"});
  for (const accuracy::Function& function : functions) {
    table.add(format("`{}`", function.name),
              {format("{}", function.bound), format("{}", std::min(function.bound, accuracy::float16_bound))});
  }
  return table.text();
}

std::string sum_table() {
  Table table({"Operators", "float32", "In ULP of"});
  for (const auto& [operators, unit, bound] : accuracy::sum_bounds) {
    table.add(std::string(operators), {format("{}", bound), std::string(unit)});
  }
  return table.text();
}

void replace_section(std::string& page, std::string_view name, const std::string& content) {
  const std::string opening = format("<!-- generated: {} -->\n", name);
  const size_t start = page.find(opening);
  const size_t end = page.find("<!-- end -->", start);
  ensure(end != std::string::npos, "the page has each generated section");
  page.replace(start, end - start, opening + content);
}

TEST(OperatorManual, IsCurrent) {
  const std::filesystem::path path = root / "docs/operators.md";
  std::string page = read_text(path);
  replace_section(page, "signatures", signature_table());
  replace_section(page, "functions", function_table());
  replace_section(page, "sums", sum_table());
  if (std::getenv("WEFT_UPDATE_MANUAL") != nullptr) std::ofstream(path) << page;
  EXPECT_EQ(read_text(path), page) << "run this test with WEFT_UPDATE_MANUAL=1";
}

// "gatherND" and "gather_nd" are both "gathernd".
std::string folded(std::string text) {
  std::erase(text, '_');
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

TEST(OperatorManual, EveryOperatorHasATypedMethodAndACaseOfItsOwn) {
  std::string cases;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(root / "tests/operators")) {
    cases += folded(read_text(path));
  }
  for (const ops::Definition* definition : ops::all_operators()) {
    EXPECT_NE(cases.find(folded(format("builder.{}(", definition->name))), std::string::npos) << definition->name;
  }
}

}  // namespace
}  // namespace weft
