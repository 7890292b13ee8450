// weft check
#include <iostream>

#include "api/model_files.h"
#include "base/budget.h"
#include "base/file.h"
#include "census.h"
#include "commands.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/reader.h"
#include "formats/webnn/file.h"
#include "progress.h"
#include "weft/tosa/validate.h"

namespace weft::cli {
namespace {

using Findings = std::vector<std::string>;

Findings check_tosa(const CheckOptions& options) {
  const FileSnapshot file(options.model);
  const tosa::File graph =
      with_context([&] { return options.model; }, [&] { return tosa::parse(file.bytes(), limits_in_force()); });
  Findings findings;
  for (const tosa::Problem& problem : validate(graph, options.target.value_or(tosa::Target::all()))) {
    findings.push_back(format("{}: {}", options.model, problem));
  }
  return findings;
}

Findings check_onnx(const CheckOptions& options, std::vector<std::string>& side_files) {
  const onnx::Original original = onnx::open_original(options.model);
  side_files = side_files_of(original);
  Findings findings = onnx::check(original, options.model);
  for (std::string& finding : findings) finding = format("{}: {}", options.model, finding);
  return findings;
}

// What the format's own checker lists, where loading would stop at the first few.
Findings check_file(const CheckOptions& options, std::vector<std::string>& side_files) {
  const std::string extension = extension_of(options.model);
  if (extension == ".onnx") return check_onnx(options, side_files);
  if (extension == ".tosa") return check_tosa(options);
  if (extension == ".webnn" || extension == ".json") side_files = side_files_of(webnn::read(options.model));
  return {};
}

}  // namespace

bool check(const CheckOptions& options) {
  if (options.target && extension_of(options.model) != ".tosa") {
    fail(ErrorKind::invalid_argument, "{}: only a .tosa file has a target", options.model);
  }
  const Context context = make_context(options.context);
  std::vector<std::string> side_files;
  Findings findings;
  try {
    findings = with_progress("checking", [&] { return check_file(options, side_files); });
    if (findings.empty())
      warn_of_nodes_on_cpu(
          with_progress("compiling", [&] { return context.compile(Model::load(options.model, limits_in_force())); }));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::io) throw;
    findings.emplace_back(error.what());
  }
  for (const std::string& file : side_files) std::cout << format("{}: reads {}\n", options.model, quote(file));
  for (const std::string& finding : findings) std::cout << finding << '\n';
  if (findings.empty())
    std::cout << format("{}: nothing is invalid or unsupported on {}\n", options.model, context.backend());
  return findings.empty();
}

}  // namespace weft::cli
