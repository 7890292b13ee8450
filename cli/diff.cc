// weft diff
#include "tools/diff.h"

#include <iostream>
#include <sstream>

#include "api/model_files.h"
#include "base/paths.h"
#include "commands.h"
#include "inputs.h"
#include "tools/progress.h"

namespace weft::cli {

bool diff(const DiffOptions& options) {
  make_context(options.context);
  if (!options.against.empty()) make_context({options.against, 1});
  const bool has_two_models = !options.second_model.empty();
  const auto load = [&](const std::filesystem::path& path) {
    return ModelFile{path, has_two_models && extension_of(path) != ".tflite" ? "" : options.model.signature}.load();
  };
  const Model model = load(options.model.path);
  const Model second = has_two_models ? load(options.second_model) : model;
  const tools::Pairing pairing({model, utf8_of(options.model.path)}, {second, utf8_of(options.second_model)},
                               options.context, options.against);
  const tools::Inputs inputs = inputs_for(model, options, tools::Guessing::cheap_sizes);
  note_random_inputs(inputs);
  tools::Comparison comparison = tools::with_progress(
      "tracing", [&] { return tools::Comparison(pairing.subject, pairing.against, inputs.arrays, options.tolerance); });
  std::ostringstream unshown;
  const tools::Verdict verdict =
      report_differences(comparison, !inputs.random.empty(), options.json ? unshown : std::cout);
  if (options.json) std::cout << to_json(verdict);
  return verdict.agrees;
}

}  // namespace weft::cli
