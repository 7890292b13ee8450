#include "tools/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <ostream>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "ir/graph.h"

namespace weft::tools {
namespace {

// The edit distance, ignoring case: how many characters must be added, dropped, changed or swapped with a neighbour.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string escaped(std::string_view name) {
  const std::string quoted = quote(name);
  return quoted.substr(1, quoted.size() - 2);
}

std::string title_of(const inspect::Outline::Node& node) { return ir::describe_call(escaped(node.type), node.label); }

std::string row(std::string_view key, std::string_view value) { return format("{:<14}{}\n", key, value); }

std::string with_prefix(double amount, std::string_view unit) {
  constexpr auto prefixes = std::to_array<std::string_view>({"", "k", "M", "G", "T", "P"});
  size_t step = 0;
  for (; amount >= 999.5 && step + 1 < prefixes.size(); ++step) amount /= 1000;
  return format("{:.3g} {}{}", amount, prefixes[step], unit);
}

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
  constexpr size_t longest_compared = 256;
  const std::string* best = nullptr;
  size_t least = typed.size() / 3 + 1;
  for (const std::string& name : names) {
    if (name == typed || std::max(name.size(), typed.size()) > longest_compared) continue;
    const bool is_part = typed.size() >= 4 && name.find(typed) != std::string::npos;
    const size_t distance = is_part ? 1 : edit_distance(typed, name);
    if (distance >= least) continue;
    least = distance;
    best = &name;
  }
  return best != nullptr ? format("; did you mean {}?", quote(*best)) : "";
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  write_file(path, [&](std::ostream& out) { out << text; });
}

}  // namespace weft::tools
