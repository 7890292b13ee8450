// Names and numbers as reports show them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "inspect/outline.h"

namespace weft::tools {

// As `quote`, without the quotes.
std::string escaped(std::string_view name);

// Conv "stem/conv"
std::string title_of(const inspect::Outline::Node& node);

// A line of a report: the key in a column of its own.
std::string row(std::string_view key, std::string_view value);

// "8.18 GFLOP" from 8.18e9 and "FLOP".
std::string with_prefix(double amount, std::string_view unit);

// `; did you mean "x"?` for the likeliest of `names`, or nothing if none is close.
std::string suggestion(std::string_view typed, std::span<const std::string> names);

// Whole or not at all.
void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace weft::tools
