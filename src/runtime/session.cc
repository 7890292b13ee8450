#include "runtime/session.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/limits.h"

namespace weft::runtime {
namespace {

void check_fits(const Port& port, const OperandDescriptor& given) {
  const auto refuse = [&](const std::string& detail) {
    fail(ErrorKind::invalid_argument, "input {} is {}, but the model expects {}{}", quote(port.name), given, port,
         detail);
  };
  if (given.data_type != port.data_type) refuse("");
  if (!port.shape) {
    if (std::ssize(given.shape) > max_rank) refuse(format(" of rank {} at most", max_rank));
    return;
  }
  if (given.shape.size() != port.shape->size()) refuse("");
  for (size_t axis = 0; axis < given.shape.size(); ++axis) {
    const Dimension& dimension = (*port.shape)[axis];
    if (dimension.size && given.shape[axis] != *dimension.size) refuse("");
    if (dimension.maximum && given.shape[axis] > *dimension.maximum) {
      refuse(format(", where axis {} is {} at most", axis, *dimension.maximum));
    }
  }
}

}  // namespace

Session::Side::Side(const char* noun, const std::vector<Port>& ports)
    : noun_(noun), ports_(ports), by_name_(ports.size()), given_(ports.size()) {
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {}, [&](size_t position) {
    return std::pair<std::string_view, size_t>(ports[position].name, position);
  });
}

void Session::Side::clear() {
  std::ranges::fill(given_, 0);
  count_ = next_ = 0;
}

size_t Session::Side::claim(std::string_view name) {
  // Callers tend to keep the model's order.
  const size_t position = next_ < ports_.size() && ports_[next_].name == name ? next_ : find(name);
  if (given_[position] != 0) fail(ErrorKind::invalid_argument, "{} {} is given twice", noun_, quote(name));
  given_[position] = 1;
  ++count_;
  next_ = position + 1;
  return position;
}

size_t Session::Side::find(std::string_view name) const {
  const auto name_at = [&](size_t position) -> std::string_view { return ports_[position].name; };
  const auto found = std::ranges::lower_bound(by_name_, name, {}, name_at);
  if (found != by_name_.end() && name_at(*found) == name) return *found;
  std::vector<std::string> names;
  names.reserve(ports_.size());
  for (const Port& port : ports_) names.push_back(quote(port.name));
  fail(ErrorKind::invalid_argument, "the model has no {} {}; it has {}", noun_, quote(name),
       names.empty() ? "none" : join(names, ", "));
}

void Session::Side::check_complete() const {
  if (count_ == ports_.size()) return;
  std::vector<std::string> missing;
  for (size_t position = 0; position < ports_.size(); ++position) {
    if (given_[position] == 0) missing.push_back(format("{} ({})", quote(ports_[position].name), ports_[position]));
  }
  fail(ErrorKind::invalid_argument, "missing {}{} {}", noun_, missing.size() > 1 ? "s" : "", join(missing, ", "));
}

Session::Session(TraceCache& traces, Invoker* outer)
    : traces_(traces),
      input_side_("input", traces.source().inputs()),
      output_side_("output", traces.source().outputs()),
      input_descriptors_(traces.source().inputs().size()),
      outputs_(traces.source().outputs().size()),
      inputs_(input_descriptors_.size()),
      output_data_(outputs_.size()),
      invoker_(traces, outer) {
  const WithinBudget scope(traces.budget());
  variables_.reserve(traces.source().variables().size());
  for (const Constant& first : traces.source().variables()) {
    Variable& variable = variables_.emplace_back();
    variable.current.assign({&first.descriptor(), first.bytes().data()});
    variable.next.resize(first.descriptor());
    inputs_.push_back(variable.current.view());
    output_data_.push_back(variable.next.data());
  }
  input_buffers_.resize(inputs_.size());
  output_buffers_.resize(output_data_.size());
}

void Session::begin() {
  input_side_.clear();
  output_side_.clear();
  invoker_.steps() = 0;
  forget_sizes_from_data();
}

void Session::forget_sizes_from_data() {
  if (runner_ && runner_->depends_on_data()) prepared_ = false;
}

void Session::set_input(std::string_view name, const OperandDescriptor& descriptor, const void* data, Buffer* buffer) {
  const size_t position = input_side_.claim(name);
  input_buffers_[position] = buffer;
  set_input(position, {&descriptor, data});
}

void Session::set_input(size_t position, TensorView input) {
  inputs_[position] = {&input_descriptors_[position], input.data};
  if (prepared_ && *input.descriptor == input_descriptors_[position]) return;
  check_fits(traces_.source().inputs()[position], *input.descriptor);
  prepared_ = false;
  input_descriptors_[position] = *input.descriptor;
}

const std::vector<OperandDescriptor>& Session::prepare(bool has_data) {
  input_side_.check_complete();
  traces_.model().with_origin([&] { settle_sizes(has_data); });
  return outputs_;
}

void Session::settle_sizes(bool has_data) {
  if (prepared_) return;
  const WithinBudget scope(traces_.budget());
  // Data can fail a guard only once part of the run is done. The run then starts over with another trace.
  std::vector<std::shared_ptr<const Trace>> refused;
  const Example given{inputs_, input_buffers_, &invoker_};
  // Only the last attempt counts against the limit of steps, or a run would pass or fail by which traces were cached.
  const uint64_t steps = invoker_.steps();
  while (true) {
    invoker_.steps() = steps;
    std::shared_ptr<const Trace> trace =
        traces_.find(has_data ? given : Example{inputs_}, runner_ ? runner_->trace() : nullptr, refused, replay_);
    invoker_.steps() = steps;
    if (!runner_ || runner_->trace() != trace) runner_ = std::make_unique<StageRunner>(trace, given, replay_);
    if (!has_data && runner_->depends_on_data()) throw NeedsData{};
    if (runner_->discover_sizes()) break;
    refused.push_back(std::move(trace));
    ensure(refused.size() <= 2 * TraceCache::capacity, "a model decides alike each time that it sees the same data");
  }
  const std::vector<ir::TensorType>& types = runner_->trace()->stages.back().results;
  uint64_t output_bytes = 0;  // The caller is about to allocate them.
  for (size_t position = 0; position < outputs_.size(); ++position) {
    describe(types[position], replay_.sizes, outputs_[position]);
    output_bytes += outputs_[position].byte_length();
    with_context([&] { return "output " + quote(traces_.source().outputs()[position].name); },
                 [&] { check_limit(&Limits::tensor_bytes, output_bytes); });
  }
  prepared_ = true;
}

void Session::set_output(std::string_view name, const OperandDescriptor& descriptor, void* data, Buffer* buffer) {
  const size_t position = output_side_.claim(name);
  if (descriptor != outputs_[position]) {
    fail(ErrorKind::invalid_argument, "output {} is {}, but the model gives {}", quote(name), descriptor,
         outputs_[position]);
  }
  output_data_[position] = data;
  output_buffers_[position] = buffer;
}

void Session::run() {
  output_side_.check_complete();
  const WithinBudget scope(traces_.budget());
  traces_.model().with_origin([&] { finish(); });
}

void Session::finish() {
  runner_->finish({output_data_, output_buffers_});
  for (size_t number = 0; number < variables_.size(); ++number) {
    auto& [current, next] = variables_[number];
    std::swap(current, next);
    inputs_[input_descriptors_.size() + number] = current.view();
    output_data_[outputs_.size() + number] = next.data();
  }
}

std::vector<StepProfile> Session::profile() {
  output_side_.check_complete();
  const WithinBudget scope(traces_.budget());
  invoker_.steps() = 0;  // Every stage runs again.
  return traces_.model().with_origin([&] { return runner_->profile({output_data_, output_buffers_}); });
}

void Session::call(std::span<const TensorView> inputs, std::vector<HostTensor>& outputs) {
  ensure(inputs.size() == input_descriptors_.size(), "a body is given all its inputs");
  forget_sizes_from_data();
  for (size_t position = 0; position < inputs.size(); ++position) set_input(position, inputs[position]);
  settle_sizes();
  outputs.resize(outputs_.size());
  for (size_t position = 0; position < outputs.size(); ++position) {
    outputs[position].resize(outputs_[position]);
    output_data_[position] = outputs[position].data();
  }
  finish();
}

}  // namespace weft::runtime
