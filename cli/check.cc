// weft check
#include <iostream>

#include "api/model_files.h"
#include "commands.h"
#include "inspect/summary.h"
#include "tools/progress.h"

namespace weft::cli {

bool check(const CheckOptions& options) {
  if (options.target && !is_read_as_tosa(options.model.path)) {
    fail(ErrorKind::invalid_argument, "{}: only a .tosa file has a target", options.model.path);
  }
  const Context context = make_context(options.context);
  inspect::Findings findings;
  try {
    tools::with_progress(
        "checking", [&] { check_file(options.model.path, options.target.value_or(tosa::Target::all()), findings); });
    if (findings.problems.empty()) {
      const Model model = options.model.load();
      warn_of_nodes_on_cpu(tools::with_progress("compiling", [&] { return context.compile(model); }).nodes_on_cpu());
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::io) throw;
    findings.problems.emplace_back(error.what());
  }
  for (const std::string& file : findings.side_files)
    std::cout << format("{}: reads {}\n", options.model.path, quote(file));
  for (const std::string& problem : findings.problems) std::cout << problem << '\n';
  if (findings.problems.empty())
    std::cout << format("{}: nothing is invalid or unsupported on {}\n", options.model.path, context.backend());
  return findings.problems.empty();
}

}  // namespace weft::cli
