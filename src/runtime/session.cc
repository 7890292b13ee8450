#include "runtime/session.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace weft::runtime {

Session::Side::Side(const char* noun, const std::vector<Port>& ports, std::vector<size_t> positions)
    : noun_(noun), ports_(ports), positions_(std::move(positions)), by_name_(size()), given_(size()) {
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {},
                    [&](size_t index) { return std::pair<std::string_view, size_t>(port(index).name, index); });
}

void Session::Side::clear() {
  std::ranges::fill(given_, 0);
  count_ = next_ = 0;
}

size_t Session::Side::claim(std::string_view name) {
  // Callers tend to keep the model's order.
  const size_t index = next_ < size() && port(next_).name == name ? next_ : find(name);
  if (given_[index] != 0) fail(ErrorKind::invalid_argument, "{} {} is given twice", noun_, quote(name));
  given_[index] = 1;
  ++count_;
  next_ = index + 1;
  return index;
}

size_t Session::Side::find(std::string_view name) const {
  const auto name_at = [&](size_t index) -> std::string_view { return port(index).name; };
  const auto found = std::ranges::lower_bound(by_name_, name, {}, name_at);
  if (found != by_name_.end() && name_at(*found) == name) return *found;
  if (std::ranges::count(ports_, name, &Port::name) > 0)
    fail(ErrorKind::invalid_argument, "{} {} is carried by the stream", noun_, quote(name));
  std::vector<std::string> names;
  names.reserve(size());
  for (size_t index = 0; index < size(); ++index) names.push_back(quote(name_at(index)));
  fail(ErrorKind::invalid_argument, "the model has no {} {}; it has {}", noun_, quote(name),
       names.empty() ? "none" : join(names, ", "));
}

void Session::Side::check_complete() const {
  if (count_ == size()) return;
  std::vector<std::string> missing;
  for (size_t index = 0; index < size(); ++index) {
    if (given_[index] == 0) missing.push_back(format("{} ({})", quote(port(index).name), port(index)));
  }
  fail(ErrorKind::invalid_argument, "missing {}{} {}", noun_, missing.size() > 1 ? "s" : "", join(missing, ", "));
}

Session::Session(TraceCache& traces, Commons* outer)
    : traces_(traces),
      input_side_("input", traces.source().inputs(), traces.carrying().given_inputs(traces.source())),
      output_side_("output", traces.source().outputs(), traces.carrying().given_outputs(traces.source())),
      input_descriptors_(input_side_.size()),
      outputs_(output_side_.size()),
      state_(traces.source(), traces.carrying(), traces.backend()),
      run_{{}, {}, outer != nullptr ? *outer : own_commons_},
      output_data_(traces.source().outputs().size() + traces.source().variables().size()),
      output_buffers_(output_data_.size()) {
  const ir::Source& source = traces.source();
  run_.inputs.resize(source.inputs().size() + source.variables().size() + (source.draws_random_numbers() ? 1 : 0));
  run_.buffers.resize(run_.inputs.size());
}

void Session::begin(bool is_profiled) {
  run_.commons.profiler = is_profiled ? &profiler_ : nullptr;
  input_side_.clear();
  output_side_.clear();
  shared_.clear();
  run_.commons.steps = 0;
  forget_sizes_from_data();
  if (entropy_source_ == nullptr || entropy_) return;
  run_.inputs.back() = {&entropy_descriptor(), entropy_.emplace(entropy_source_->next()).data()};
}

void Session::forget_sizes_from_data() {
  if (runner_ && runner_->depends_on_data()) prepared_ = false;
}

void Session::set_input(std::string_view name, const OperandDescriptor& descriptor, const void* data, Buffer* buffer) {
  const size_t index = input_side_.claim(name);
  run_.buffers[input_side_.position(index)] = buffer;
  set_input(index, {&descriptor, data});
}

void Session::set_input(size_t index, TensorView input) {
  run_.inputs[input_side_.position(index)] = {&input_descriptors_[index], input.data};
  if (prepared_ && *input.descriptor == input_descriptors_[index]) return;
  check_fits(input_side_.port(index), *input.descriptor);
  prepared_ = false;
  input_descriptors_[index] = *input.descriptor;
}

const std::vector<OperandDescriptor>& Session::prepare(bool has_data) {
  input_side_.check_complete();
  traces_.model().with_origin([&] { settle_sizes(has_data); });
  return outputs_;
}

void Session::settle_sizes(bool has_data) {
  if (prepared_) return;
  const WithinBudget scope(traces_.budget());
  if (!state_.is_ambiguous() || !starts_empty(has_data)) start_state(true, has_data);
  if (state_.lacks_room()) {
    runner_->bind_last();  // Which refuses sizes that are beyond a limit, before they take any memory.
    state_.make_room();
    find_trace(has_data);
  }
  prepared_ = true;
}

// State such as [2, ?, 128] starts empty if the model then makes it longer. Otherwise its dynamic axis is the batch.
bool Session::starts_empty(bool has_data) {
  std::exception_ptr refusal;
  try {
    start_state(false, has_data);
    return state_.grows_along_ambiguous_axis();
  } catch (const Error&) {
    refusal = std::current_exception();
  }
  start_state(true, has_data);
  if (state_.grows_along_ambiguous_axis()) std::rethrow_exception(refusal);
  return false;
}

void Session::start_state(bool are_ambiguous_axes_batches, bool has_data) {
  while (true) {
    state_.start(run_.inputs, are_ambiguous_axes_batches);
    expected_.clear();
    try {
      return find_trace(has_data);
    } catch (const Error&) {
      if (!state_.learn(expected_)) throw;
    }
  }
}

void Session::find_trace(bool has_data) {
  state_.lend(run_.inputs, run_.buffers);
  // Data can fail a guard only once part of the run is done. The run then starts over with another trace.
  refused_.clear();
  run_.refusal.clear();
  // Only the last attempt counts against the limit of steps, or a run would pass or fail by which traces were cached.
  const uint64_t steps = run_.commons.steps;
  while (true) {
    run_.commons.steps = steps;
    start_runner({run_, has_data, state_.lengths(), &expected_});
    if (!has_data && runner_->depends_on_data()) throw NeedsData{};
    if (runner_->discover_sizes()) break;
    refused_.push_back(runner_->trace());
  }
  refused_.clear();
  const std::vector<ir::TensorType>& types = runner_->trace()->stages.back().results;
  uint64_t output_bytes = 0;  // They are about to be allocated.
  const auto count = [&](size_t position, OperandDescriptor& descriptor) {
    describe(types[position], run_.sizes, descriptor);
    output_bytes += descriptor.byte_length();
    with_context([&] { return "output " + quote(traces_.source().outputs()[position].name); },
                 [&] { check_limit(&Limits::tensor_bytes, output_bytes); });
  };
  for (size_t index = 0; index < outputs_.size(); ++index) count(output_side_.position(index), outputs_[index]);
  for (const Carry& carry : traces_.carrying().carries) count(carry.output, carried_output_);
  state_.foresee(*runner_->trace(), run_.sizes);
}

// The last trace is tried first, which takes no lock.
void Session::start_runner(Example example) {
  if (runner_ && std::ranges::count(refused_, runner_->trace()) == 0 && traces_.fits(*runner_->trace(), example))
    return runner_->start();
  const std::shared_ptr<const Trace> trace = traces_.find(example, refused_);
  const auto idle = std::ranges::find(idle_runners_, trace, &StageRunner::trace);
  if (idle != idle_runners_.end()) {
    std::swap(*idle, runner_);
    return runner_->start();
  }
  std::unique_ptr<StageRunner> next = trace ? traces_.start(trace, run_) : traces_.make(example, refused_);
  if (runner_ && &run_.commons != &own_commons_) {
    if (idle_runners_.size() == TraceCache::capacity) idle_runners_.erase(idle_runners_.begin());
    idle_runners_.push_back(std::move(runner_));
  }
  runner_ = std::move(next);
}

const Port* Session::set_output(std::string_view name, const OperandDescriptor& descriptor, void* data,
                                Buffer* buffer) {
  const size_t index = output_side_.claim(name);
  if (descriptor != outputs_[index]) {
    fail(ErrorKind::invalid_argument, "output {} is {}, but the model gives {}", quote(name), descriptor,
         outputs_[index]);
  }
  const size_t position = output_side_.position(index);
  output_data_[position] = data;
  output_buffers_[position] = buffer;
  const size_t input = runner_->trace()->updates[position].input.value_or(SIZE_MAX);
  if (input >= traces_.source().inputs().size() || data == nullptr || run_.inputs[input].data != data ||
      *run_.inputs[input].descriptor != descriptor) {
    return nullptr;
  }
  shared_.push_back({input, position});
  return &traces_.source().inputs()[input];
}

void Session::run() {
  output_side_.check_complete();
  const WithinBudget scope(traces_.budget());
  traces_.model().with_origin([&] { finish(); });
  entropy_.reset();
}

void Session::warm_up(uint64_t max_steps) {
  const WithinBudget scope(traces_.budget());
  run_.commons.steps = limits_in_force().loop_steps - std::min<uint64_t>(max_steps, limits_in_force().loop_steps);
  prepare();
  traces_.model().with_origin([&] {
    runner_->run_all_but_last();
    runner_->bind_last();
  });
}

StageRunner::Outputs Session::direct_outputs() {
  while (copies_.size() < shared_.size()) copies_.emplace_back(traces_.backend());
  for (size_t number = 0; number < shared_.size(); ++number) {
    const auto [input, output] = shared_[number];
    Buffer* const buffer = output_buffers_[output];
    if (runner_->works_in_place(input, output)) continue;
    StateTensor& copy = copies_[number];
    copy.resize(*run_.inputs[input].descriptor);
    if (buffer != nullptr) {
      copy.buffer()->copy(0, *buffer, 0, copy.descriptor().byte_length());
    } else {
      copy.write(static_cast<const std::byte*>(output_data_[output]));
    }
    run_.inputs[input].data = copy.data();
    run_.buffers[input] = copy.buffer();
  }
  state_.direct(*runner_, output_data_, output_buffers_);
  return {output_data_, output_buffers_, traces_.carrying().carries.empty() ? nullptr : &state_};
}

void Session::finish() {
  const StageRunner::Outputs outputs = direct_outputs();
  try {
    runner_->finish(outputs);
  } catch (...) {
    state_.roll_back();
    throw;
  }
  if (state_.commit()) prepared_ = false;
  state_.lend(run_.inputs, run_.buffers);
}

std::vector<StepProfile> Session::profile() {
  output_side_.check_complete();
  ensure(traces_.carrying().carries.empty(), "a stream is not profiled");
  const WithinBudget scope(traces_.budget());
  profiler_ = {};
  run_.commons.profiler = &profiler_;
  run_.commons.steps = 0;
  runner_->rewind();
  traces_.model().with_origin([&] { runner_->finish(direct_outputs()); });
  run_.commons.profiler = nullptr;
  return take_profile().steps();
}

void Session::trim() {
  prepared_ = false;
  runner_.reset();
  copies_.clear();
  own_commons_.scratch = {};
}

void Session::use_state(FunctionRef<void(State&)> use) {
  const WithinBudget scope(traces_.budget());
  prepared_ = false;
  traces_.model().with_origin([&] { use(state_); });
}

void Session::call(std::span<const TensorView> inputs, std::vector<HostTensor>& outputs,
                   std::span<const ir::SharedPort> shared) {
  ensure(inputs.size() == input_descriptors_.size(), "a body is given all its inputs");
  forget_sizes_from_data();
  for (size_t position = 0; position < inputs.size(); ++position) set_input(position, inputs[position]);
  settle_sizes();
  outputs.resize(outputs_.size());
  shared_.clear();
  for (size_t position = 0; position < outputs.size(); ++position) {
    outputs[position].resize(outputs_[position]);
    output_data_[position] = outputs[position].data();
  }
  for (const ir::SharedPort ports : shared) {
    if (outputs_[ports.output] != input_descriptors_[ports.input]) continue;
    shared_.push_back(ports);
    output_data_[ports.output] = const_cast<void*>(inputs[ports.input].data);
  }
  finish();
}

}  // namespace weft::runtime
