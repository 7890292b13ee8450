#include "runtime/session.h"

#include <algorithm>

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

void Session::Side::clear() {
  std::ranges::fill(given_, 0);
  count_ = next_ = 0;
}

size_t Session::Side::claim(std::string_view name) {
  // Callers tend to keep the model's order, so the search starts after the last match.
  for (size_t tried = 0; tried < ports_.size(); ++tried) {
    const size_t position = next_;
    next_ = position + 1 == ports_.size() ? 0 : position + 1;
    if (ports_[position].name != name) continue;
    if (given_[position] != 0) fail(ErrorKind::invalid_argument, "{} {} is given twice", noun_, quote(name));
    given_[position] = 1;
    ++count_;
    return position;
  }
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

Session::Session(TraceCache& traces)
    : traces_(traces),
      input_side_("input", traces.source().inputs()),
      output_side_("output", traces.source().outputs()),
      inputs_(traces.source().inputs().size()),
      outputs_(traces.source().outputs().size()),
      input_data_(inputs_.size()),
      output_data_(outputs_.size()) {}

void Session::begin() {
  input_side_.clear();
  output_side_.clear();
}

void Session::set_input(std::string_view name, const OperandDescriptor& descriptor, const void* data) {
  const size_t position = input_side_.claim(name);
  input_data_[position] = data;
  if (prepared_ && descriptor == inputs_[position]) return;
  check_fits(traces_.source().inputs()[position], descriptor);
  prepared_ = false;
  inputs_[position] = descriptor;
}

const std::vector<OperandDescriptor>& Session::prepare() {
  input_side_.check_complete();
  if (prepared_) return outputs_;
  bound_ = false;
  std::shared_ptr<const Trace> trace = traces_.find(inputs_, sizes_, parameters_);
  if (trace != trace_) {
    instance_.reset();
    trace_ = std::move(trace);
  }
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const ir::TensorType& type = trace_->outputs[position];
    outputs_[position].data_type = type.element;
    outputs_[position].shape.clear();
    for (const ir::Dim size : type.shape) outputs_[position].shape.push_back(sizes_(size));
  }
  prepared_ = true;
  return outputs_;
}

void Session::set_output(std::string_view name, const OperandDescriptor& descriptor, void* data) {
  const size_t position = output_side_.claim(name);
  if (descriptor != outputs_[position]) {
    fail(ErrorKind::invalid_argument, "output {} is {}, but the model gives {}", quote(name), descriptor,
         outputs_[position]);
  }
  output_data_[position] = data;
}

Instance& Session::bound() {
  output_side_.check_complete();
  if (!instance_) instance_ = trace_->program->instantiate();
  if (!bound_) instance_->bind(sizes_);
  bound_ = true;
  return *instance_;
}

}  // namespace weft::runtime
