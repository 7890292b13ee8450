#include "tools/comparison.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "api/state.h"
#include "base/error.h"
#include "base/paths.h"
#include "runtime/backends.h"
#include "tools/elements.h"

namespace weft::tools {
namespace {

// The default tolerance: some tens of rounding errors of the type. Published float32 networks come close to it.
double usual_tolerance(DataType type) {
  if (float8_types.contains(type)) return 0.3;
  if (type == bfloat16) return 0.1;
  return type == float16 ? 0.02 : 0.001;
}

double usual_tolerance(const Outline& outline, Precision precision) {
  double share = usual_tolerance(precision == Precision::bf16 ? bfloat16 : float32);
  for (const Outline::Tensor& tensor : outline.tensors) {
    if (tensor.varies) share = std::max(share, usual_tolerance(tensor.descriptor.data_type));
  }
  return share;
}

// Where int8 has been rounded differently. It has as many digits as bfloat16, and its noise is as large among
// small values as among the others.
constexpr double quantization_tolerance = 0.1;

bool is_quantized(const Model& model, const Outline& outline) {
  constexpr auto marks = std::to_array<std::string_view>({"quantize", "qlinear", "nbits", "rescale"});
  const auto is_marked = [&](const Outline::Node& node) {
    const std::string type = lower_case(node.type);
    return std::ranges::any_of(marks, [&](std::string_view mark) { return type.find(mark) != std::string::npos; });
  };
  return !model.quantization().empty() || std::ranges::any_of(outline.nodes, is_marked);
}

// weft's writers name what a node "conv" becomes "conv", "conv_1" and so on.
std::string_view without_number(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '_' ? name.substr(0, last) : name;
}

bool are_one(const Model& a, const Model& b) { return Access::state(a) == Access::state(b); }

// For each of `ports`, the position of its counterpart among `others`: its namesake, or else the next that has none.
std::vector<size_t> pair_ports(const std::vector<Port>& ports, const std::vector<Port>& others, std::string_view role) {
  std::vector<size_t> positions;
  for (const Port& port : ports)
    positions.push_back(std::ranges::find(others, port.name, &Port::name) - others.begin());
  size_t spare = 0;
  for (size_t& position : positions) {
    if (position < others.size()) continue;
    if (ports.size() != others.size()) {
      fail(ErrorKind::invalid_argument, "only the second model has the {} {}, and they have {} and {} {}s", role,
           quote(ports[&position - positions.data()].name), others.size(), ports.size(), role);
    }
    while (std::ranges::count(positions, spare) > 0) ++spare;
    position = spare;
  }
  return positions;
}

// Whether the same numbers mean the same. Throws if one holds reals, and the other integers with no scale.
bool are_coded_alike(const Encoding& a, const Encoding& b, const std::string& name) {
  if (a.type == b.type) return !a.quantization || !b.quantization || a.quantization == b.quantization;
  const auto holds_reals = [](const Encoding& each) { return is_float(each.type) || each.quantization; };
  if (holds_reals(a) != holds_reals(b)) {
    fail(ErrorKind::invalid_argument,
         "{} is {} in one model and {} in the other, which stores no scale for it; compare a .tflite file, or one "
         "without --integer-io",
         quote(name), holds_reals(a) ? a.type : b.type, holds_reals(a) ? b.type : a.type);
  }
  return false;
}

Arrays inputs_for(const Model& model, const Model& other, const Arrays& others_inputs) {
  Arrays inputs;
  for (const size_t position : pair_ports(model.inputs(), other.inputs(), "input")) {
    const Port& port = model.inputs()[inputs.size()];
    const std::string& other_name = other.inputs()[position].name;
    const Constant& array = others_inputs.at(other_name);
    const auto from = quantization_of(other, other_name);
    const Encoding to{port.data_type, quantization_of(model, port.name)};
    const bool is_same = are_coded_alike({other.inputs()[position].data_type, from}, to, port.name);
    inputs.emplace(port.name, is_same ? array : recoded(array, from, to));
  }
  return inputs;
}

}  // namespace

Contender contender_for(const Model& model, const ContextOptions& options) {
  const std::string name = Context(options).backend();
  const auto open = [options](const Names& skipped) {
    ContextOptions changed = options;
    for (const std::string& rewrite : skipped) {
      std::string& list = changed.backend_options["skip_rewrites"];
      list += list.empty() || list.ends_with(',') ? rewrite : ',' + rewrite;
    }
    return Context(changed);
  };
  const std::vector<std::string_view> rewrites = runtime::optional_rewrites(name);
  return {name, model, Names(rewrites.begin(), rewrites.end()), open, name != "reference", options.precision};
}

Pairing::Pairing(const NamedModel& first, const NamedModel& second, const ContextOptions& options,
                 const std::string& backend)
    : subject(contender_for(second.model, options)) {
  const bool has_two_models = !are_one(first.model, second.model);
  const ContextOptions plain{.backend = backend.empty() ? "reference" : backend, .threads = options.threads};
  against = contender_for(first.model, backend.empty() && has_two_models ? options : plain);
  if (!has_two_models) return;
  const auto shortened = [](const std::string& name) { return utf8_of(path_of(name).filename()); };
  const bool differ_at_end = shortened(first.name) != shortened(second.name);
  subject.name = differ_at_end ? shortened(second.name) : "the second";
  against.name = differ_at_end ? shortened(first.name) : "the first";
}

Comparison::Side::Side(const Contender& of, Arrays given, bool is_named) : contender(of), inputs(std::move(given)) {
  // The reference would be slow to compute the sizes that depend on data.
  const Context context({"cpu", of.open({}).threads(), Precision::strict});
  const auto trace = [&] { return inspect::outline_of(context, of.model, inputs); };
  outline = is_named ? with_context([&] { return "for " + of.name; }, trace) : trace();
}

std::vector<Tensor> Comparison::Side::run(const Model& model, const Handicap& handicap) const {
  const Context context = contender.open(handicap.of == &contender ? handicap.skipped : Names());
  return with_context([&] { return "on " + contender.name; },
                      [&] { return context.run(context.compile(model), tensors_of(context, inputs)); });
}

std::vector<Tensor> Comparison::Side::tensors(std::span<const int> numbers, const Handicap& handicap) const {
  return run(inspect::tapped(contender.model, outline, numbers), handicap);
}

std::vector<Tensor> Comparison::Side::outputs() const {
  // Only a tapped model repeats its random numbers.
  return Access::state(contender.model)->source->draws_random_numbers() ? tensors(outline.outputs)
                                                                        : run(contender.model);
}

Constant Comparison::Side::as_reals(const Tensor& tensor, int number) const {
  return recoded(Constant::copy_of(tensor.descriptor(), tensor.bytes()),
                 quantization_of(contender.model, outline.tensors[number].name), {float32});
}

Comparison::Comparison(const Contender& subject, const Contender& against, const Arrays& inputs,
                       std::optional<double> tolerance)
    : against_(against, inputs, false), subject_(subject, inputs_for(subject.model, against.model, inputs), true) {
  pair_tensors();
  for (const auto& [tensor, counterpart] : counterparts_) computed_.push_back(tensor);
  if (tolerance) {
    tolerance_ = {*tolerance, *tolerance};
    return;
  }
  for (const Side* side : {&subject_, &against_}) {
    tolerance_.floats = std::max(tolerance_.floats, usual_tolerance(side->outline, side->contender.precision));
    tolerance_.allows_one_step |= is_quantized(side->contender.model, side->outline);
  }
  if (has_two_models() && tolerance_.allows_one_step) tolerance_ = widened_tolerance();
}

Tolerance Comparison::widened_tolerance() const {
  return {std::max(tolerance_.floats, quantization_tolerance), quantization_tolerance, true, true};
}

bool Comparison::has_two_models() const { return !are_one(subject().model, against().model); }

void Comparison::pair_tensors() {
  const Outline& other = against_.outline;
  // By a node's type, and its label or a result's name. Those come again in each step of an unrolled loop.
  std::map<std::pair<std::string_view, std::string_view>, std::vector<int>> namesakes;
  for (const Outline::Node& node : other.nodes | std::views::reverse) {
    for (const int result : node.results) {
      const std::string& name = other.tensors[result].name;
      namesakes[{node.type, name}].push_back(result);
      if (node.results.size() == 1 && node.label != name && has_two_models())
        namesakes[{node.type, node.label}].push_back(result);
    }
  }
  std::vector<bool> is_paired(other.nodes.size());
  for (const Outline::Node& node : outline().nodes) {
    for (const int result : node.results) {
      const Outline::Tensor& tensor = outline().tensors[result];
      auto found = namesakes.find({node.type, tensor.name});
      if (found == namesakes.end()) found = namesakes.find({node.type, without_number(tensor.name)});
      if (found == namesakes.end() || found->second.empty()) continue;
      const int counterpart = found->second.back();
      const auto& [type, shape] = other.tensors[counterpart].descriptor;
      const DataType own_type = tensor.descriptor.data_type;
      if (shape != tensor.descriptor.shape || (type != own_type && !(is_float(type) && is_float(own_type)))) continue;
      found->second.pop_back();
      is_paired[other.tensors[counterpart].maker] = true;
      if (node.varies) counterparts_[result] = counterpart;
    }
  }
  // A node that has gone, such as a batch normalisation, may have been folded into the one before, which keeps its
  // name.
  std::vector<bool> may_have_changed(other.tensors.size());
  for (size_t node = 0; has_two_models() && node < other.nodes.size(); ++node) {
    if (is_paired[node] || other.nodes[node].flops > 0) continue;
    for (const int input : other.nodes[node].inputs) may_have_changed[input] = true;
  }
  std::erase_if(counterparts_, [&](const auto& pair) { return may_have_changed[pair.second]; });
  size_t output = 0;
  for (const size_t position : pair_ports(subject().model.outputs(), against().model.outputs(), "output"))
    counterparts_[outline().outputs[output++]] = other.outputs[position];
}

Names Comparison::unpaired_outputs() const {
  const std::vector<Port>& others = against().model.outputs();
  const std::vector<size_t> paired = pair_ports(subject().model.outputs(), others, "output");
  Names names;
  for (size_t position = 0; position < others.size(); ++position) {
    if (std::ranges::count(paired, position) == 0) names.push_back(others[position].name);
  }
  return names;
}

std::vector<int> Comparison::counterparts_of(std::span<const int> tensors) const {
  std::vector<int> others;
  for (const int tensor : tensors) others.push_back(counterparts_.at(tensor));
  return others;
}

std::vector<Difference> Comparison::of_outputs() {
  const std::vector<int>& outputs = outline().outputs;
  const std::vector<int>& others = against_.outline.outputs;
  // A tap is empty where its backend has taken another branch than the outline's.
  const bool are_known = std::ranges::all_of(outputs, [&](int output) {
    return expected_.contains(output) && expected_.at(output).descriptor().element_count() > 0;
  });
  const std::vector<Tensor> all = are_known ? std::vector<Tensor>() : against_.outputs();
  std::vector<Tensor> expected;
  for (const int output : outputs)
    expected.push_back(are_known ? expected_.at(output)
                                 : all[std::ranges::find(others, counterparts_.at(output)) - others.begin()]);
  return compare_all(outputs, subject_.outputs(), expected);
}

std::vector<Difference> Comparison::of_tensors(std::span<const int> tensors, const Handicap& handicap) {
  if (against().fuses)
    return compare_all(tensors, subject_.tensors(tensors, handicap),
                       against_.tensors(counterparts_of(tensors), handicap));
  std::vector<int> unknown;
  std::ranges::copy_if(tensors, std::back_inserter(unknown), [&](int tensor) { return !expected_.contains(tensor); });
  if (!unknown.empty()) {
    const std::vector<Tensor> found = against_.tensors(counterparts_of(unknown));
    for (size_t position = 0; position < unknown.size(); ++position)
      expected_.emplace(unknown[position], found[position]);
  }
  std::vector<Tensor> expected;
  for (const int tensor : tensors) expected.push_back(expected_.at(tensor));
  return compare_all(tensors, subject_.tensors(tensors, handicap), expected);
}

std::vector<Difference> Comparison::compare_all(std::span<const int> tensors, const std::vector<Tensor>& given,
                                                const std::vector<Tensor>& expected) const {
  std::vector<Difference> differences;
  for (size_t position = 0; position < tensors.size(); ++position) {
    const int tensor = tensors[position];
    const int other = counterparts_.at(tensor);
    Tolerance allowed = tensor > last_strict_ ? widened_tolerance() : tolerance_;
    const Tensor& a = given[position];
    const Tensor& b = expected[position];
    // An output of wide integers is an index or a count, where being near is no better than being far.
    if (allowed.holds_in_norm && bit_width(a.descriptor().data_type) > 16 &&
        std::ranges::count(outline().outputs, tensor) > 0)
      allowed.integers = 0;
    const std::string& name = outline().tensors[tensor].name;
    const auto encoding = [](const Side& side, const Tensor& result, int number) {
      return Encoding{result.descriptor().data_type,
                      quantization_of(side.contender.model, side.outline.tensors[number].name)};
    };
    if (!has_two_models() || are_coded_alike(encoding(subject_, a, tensor), encoding(against_, b, other), name)) {
      differences.push_back(compare({a.descriptor(), a.bytes()}, {b.descriptor(), b.bytes()}, allowed));
      continue;
    }
    const Constant x = subject_.as_reals(a, tensor);
    const Constant y = against_.as_reals(b, other);
    differences.push_back(compare({x.descriptor(), x.bytes()}, {y.descriptor(), y.bytes()}, allowed));
  }
  return differences;
}

Names Comparison::kernels_of(const Outline::Node& node, std::span<const int> tensors) const {
  const Context context = subject().open({});
  const Graph graph = context.compile(inspect::tapped(subject().model, outline(), tensors));
  const std::vector<NamedTensor> inputs = tensors_of(context, subject_.inputs);
  const std::vector<NamedTensor> outputs = named(graph.outputs(), context.run(graph, inputs));
  Names kernels;
  for (const StepProfile& step : start_run(context, graph, inputs, outputs)->profile()) {
    if (step.label == node.label && std::ranges::count(kernels, step.kernel) == 0) kernels.push_back(step.kernel);
  }
  return kernels;
}

}  // namespace weft::tools
