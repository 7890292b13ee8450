// What the command says about itself beyond its options: examples, and the manual page.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::cli {

struct OptionHelp {
  std::string usage;  // --threads N
  std::string meaning;
};

struct CommandHelp {
  std::string name;
  std::string operands;  // IN OUT
  std::string purpose;
  std::vector<OptionHelp> options{};
};

// The end of a command's --help, or without a name, that of weft's own.
std::string examples_of(std::string_view command);

// For man(1).
std::string manual_page(std::string_view version, const std::vector<CommandHelp>& commands,
                        const std::vector<OptionHelp>& backend_options);

}  // namespace weft::cli
