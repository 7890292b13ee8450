// What is behind weftnn.inspect, profile and diff. Each gives its text and its JSON.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <sstream>

#include "api/state.h"
#include "base/budget.h"
#include "base/paths.h"
#include "definitions.h"
#include "gil.h"
#include "given_inputs.h"
#include "text.h"
#include "tools/bench_report.h"
#include "tools/diff.h"
#include "tools/inspection.h"
#include "tools/overwriting.h"
#include "tools/text.h"

namespace weft::python {
namespace {

// Under the model's own limits.
void work_on(const Model& model, FunctionRef<void()> work) {
  without_gil([&](const Gil&) {
    const WithinBudget scope(Access::state(model)->budget);
    work();
  });
}

nb::tuple texts_of(const tools::Inspection& inspection) {
  return nb::make_tuple(to_str(to_text(inspection)), to_json(inspection, -1));
}

// With no context, nothing is traced.
nb::tuple inspect_model(const Model& model, const std::string& name, bool has_files, const ContextOptions* options,
                        const tools::GivenInputs& given, bool times_nodes,
                        const std::optional<std::filesystem::path>& page) {
  tools::Inspection inspection{name, {}};
  work_on(model, [&] {
    inspection.summary = inspect::summarize(model);
    if (!has_files) inspection.summary.side_files.clear();  // They were temporary.
    if (options == nullptr) return;
    const Context context(*options);
    inspection.add_costs(!given.is_empty() || times_nodes || page,
                         [&] { return measure_costs(context, model, given, times_nodes); });
    if (page) tools::write_text(*page, to_page(inspection));
  });
  return texts_of(inspection);
}

nb::tuple inspect_unsupported(const std::filesystem::path& path, const std::string& reason) {
  tools::Inspection inspection{utf8_of(path), {}, {}, reason};
  without_gil([&](const Gil&) { inspection.summary = inspect::summarize(path); });
  return texts_of(inspection);
}

nb::tuple profile_model(const Model& model, const std::string& name, double load_seconds, const ContextOptions& options,
                        const tools::GivenInputs& given) {
  tools::BenchReport report{.model = name, .load = load_seconds};
  work_on(model, [&] { measure(Context(options), model, given, true, report); });
  return nb::make_tuple(to_str(to_text(report)), to_json(report));
}

// `second` is `first` again, unless there are two.
nb::tuple diff_models(const Model& first, const std::string& first_name, const Model& second,
                      const std::string& second_name, const ContextOptions& options, const std::string& against,
                      const tools::GivenInputs& given, std::optional<double> tolerance) {
  std::ostringstream text;
  tools::Verdict verdict;
  work_on(first, [&] {
    const tools::Pairing pairing({first, first_name}, {second, second_name}, options, against);
    const tools::Inputs inputs = complete_inputs(first, given, tools::Guessing::cheap_sizes);
    if (!inputs.random.empty()) text << tools::row("inputs", describe_made_up(inputs));
    tools::Comparison comparison(pairing.subject, pairing.against, inputs.arrays, tolerance);
    verdict = report_differences(comparison, !inputs.random.empty(), text);
  });
  return nb::make_tuple(to_str(text.str()), to_json(verdict));
}

}  // namespace

void define_reports(nb::module_& module) {
  using namespace nb::literals;
  module.def("inspect", inspect_model, "source"_a, "name"_a, "has_files"_a, "options"_a.none(), "given"_a,
             "times_nodes"_a, "page"_a.none());
  module.def("inspect_unsupported", inspect_unsupported);
  module.def("protect_model",
             [](const std::filesystem::path& model, const std::filesystem::path& target, const std::string& what,
                const std::string& extension) { tools::protect_model(model, target, what, extension); });
  module.def("profile", profile_model);
  module.def("diff", diff_models, "first"_a, "first_name"_a, "second"_a, "second_name"_a, "options"_a, "against"_a,
             "given"_a, "tolerance"_a.none());
}

}  // namespace weft::python
