#include "runtime/trace_cache.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "passes/sensitivity.h"
#include "runtime/entropy.h"

namespace weft::runtime {
namespace {

// Nothing if a size is dynamic.
std::optional<std::vector<OperandDescriptor>> fixed_inputs(const ir::Source& source, const Carrying& carrying) {
  std::vector<OperandDescriptor> inputs;
  for (const Port& port : source.inputs()) {
    if (!port.shape) return std::nullopt;
    inputs.push_back({port.data_type});
    for (const Dimension& dimension : *port.shape) {
      if (!dimension.size) return std::nullopt;
      inputs.back().shape.push_back(*dimension.size);
    }
  }
  for (const Carry& carry : carrying.carries) inputs[carry.input].data_type = carry.stored;
  for (const Constant& variable : source.variables()) inputs.push_back(variable.descriptor());
  if (source.draws_random_numbers()) inputs.push_back(entropy_descriptor());
  return inputs;
}

// The failed check is a guard on `size == expected`, or on a conjunction that has that in it.
void note_expected_sizes(ir::Tape& tape, const ir::Graph& graph, const Carrying& carrying,
                         std::vector<ExpectedSize>& found) {
  std::vector<ir::Dim> pending = tape.guarded();
  while (!pending.empty()) {
    const ir::Dim fact = pending.back();
    pending.pop_back();
    if (fact.example() != 0 || !ir::Tape::slot(fact)) continue;
    const auto [op, from] = ir::Tape::formula(fact);
    if (op == ir::TapeOp::multiply) pending.insert(pending.end(), {from[0], from[1]});
    for (const Carry& carry : op == ir::TapeOp::equal ? carrying.carries : std::vector<Carry>()) {
      const ir::Shape& shape = graph.inputs()[carry.input].shape();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        for (const int side : {0, 1}) {
          if (!shape[axis].is_static() && same(shape[axis], from[side]))
            found.push_back({carry.input, axis, from[1 - side].example()});
        }
      }
    }
  }
}

}  // namespace

TraceCache::TraceCache(const ir::Source& source, std::shared_ptr<LoadedModel> model, std::shared_ptr<Backend> backend,
                       Carrying carrying)
    : source_(source), model_(std::move(model)), backend_(std::move(backend)), carrying_(std::move(carrying)) {
  const std::optional<std::vector<OperandDescriptor>> descriptors = fixed_inputs(source, carrying_);
  if (!descriptors || is_body()) return;
  Commons commons;
  Run run{{}, {}, commons};
  for (const OperandDescriptor& descriptor : *descriptors) run.inputs.push_back({&descriptor});
  try {
    compile({run, false});
  } catch (const NeedsData&) {
    return;  // It needs data, and so is compiled in the first run.
  }
}

bool TraceCache::is_dynamic(size_t position, size_t axis) const {
  if (position >= source_.inputs().size()) return false;
  const Port& port = source_.inputs()[position];
  return !port.shape || !(*port.shape)[axis].size;
}

// Makes the inputs' dynamic sizes the run's only parameters.
void TraceCache::measure(Example example) const {
  std::vector<int64_t>& parameters = example.run.parameters;
  parameters.clear();
  for (size_t position = 0; position < example.run.inputs.size(); ++position) {
    const std::vector<int64_t>& shape = example.run.inputs[position].descriptor->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_dynamic(position, axis)) parameters.push_back(shape[axis]);
    }
  }
  parameters.insert(parameters.end(), example.lengths.begin(), example.lengths.end());
}

bool TraceCache::fits(const Trace& trace, Example example) const {
  Run& run = example.run;
  const auto rank = [](TensorView input) { return input.descriptor->shape.size(); };
  const bool has_ranks = std::ranges::equal(trace.input_ranks, run.inputs, {}, {}, rank);
  measure(example);
  if (has_ranks && trace.tape.replay(run.parameters, run.sizes)) return true;
  if (is_logging() && run.refusal.empty())
    run.refusal = has_ranks ? trace.tape.describe_failure(run.sizes) : "an input has another rank";
  return false;
}

std::shared_ptr<const Trace> TraceCache::find(Example example, std::span<const std::shared_ptr<const Trace>> refused) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(traces_, [&](const std::shared_ptr<const Trace>& trace) {
    return std::ranges::count(refused, trace) == 0 && fits(*trace, example);
  });
  if (found == traces_.end()) return nullptr;
  std::rotate(traces_.begin(), found, found + 1);
  return traces_.front();
}

std::unique_ptr<StageRunner> TraceCache::make(Example example, std::span<const std::shared_ptr<const Trace>> refused) {
  // Callers that begin together need the same trace. Its first run may be long, so one that waits can be cancelled.
  std::unique_lock lock(compiling_, std::try_to_lock);
  while (!lock && !lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(10)))
    Interruptible::poll();
  if (std::shared_ptr<const Trace> trace = find(example, refused)) return start(std::move(trace), example.run);
  if (!example.run.refusal.empty()) {
    log_line(format("{}tracing {}again: {}", model_->origin.empty() ? "" : model_->origin + ": ",
                    is_body() ? "a body " : "", example.run.refusal));
  }
  return compile(example);
}

std::unique_ptr<StageRunner> TraceCache::start(std::shared_ptr<const Trace> trace, Run& run) {
  auto runner = std::make_unique<StageRunner>(*this, std::move(trace), run);
  runner->complete();
  runner->start();
  return runner;
}

TraceCache& TraceCache::of_body(const Trace& trace, const ir::Source& body) const {
  const std::scoped_lock lock(trace.bodies_mutex);
  std::shared_ptr<TraceCache>& traces = trace.bodies[&body];
  if (!traces) traces = std::make_shared<TraceCache>(body, model_, backend_);
  return *traces;
}

std::shared_ptr<TraceCache> TraceCache::of_streams(const Carrying& carrying) {
  const std::scoped_lock lock(streams_mutex_);
  const auto found = std::ranges::find(streams_, carrying, &TraceCache::carrying_);
  if (found != streams_.end()) return *found;
  return streams_.emplace_back(std::make_shared<TraceCache>(source_, model_, backend_, carrying));
}

TraceCache::Statistics TraceCache::statistics() const {
  const std::scoped_lock lock(mutex_);
  return {compiled_, model_->body_traces, model_->constants->misses()};
}

std::vector<std::string> TraceCache::nodes_on_cpu() const {
  std::set<std::string> nodes;
  const auto add = [&](const std::vector<std::string>& more) { nodes.insert(more.begin(), more.end()); };
  const std::scoped_lock lock(mutex_);
  for (const auto& trace : traces_) {
    for (const Stage& stage : trace->stages) {
      if (stage.program) add(stage.program->nodes_on_cpu());
    }
    const std::scoped_lock bodies_lock(trace->bodies_mutex);
    for (const auto& [body, traces] : trace->bodies) {
      if (traces) add(traces->nodes_on_cpu());
    }
  }
  return {nodes.begin(), nodes.end()};
}

std::unique_ptr<StageRunner> TraceCache::compile(Example example) {
  const WithinBudget scope(budget());
  Run& run = example.run;
  const auto trace = std::make_shared<Trace>(*model_->constants);
  auto graph = std::make_unique<ir::Graph>();
  for (size_t position = 0; position < run.inputs.size(); ++position) {
    const OperandDescriptor& input = *run.inputs[position].descriptor;
    graph->set_label(position < source_.inputs().size() ? source_.inputs()[position].name : "");
    ir::Shape shape;
    for (const int64_t size : input.shape) {
      shape.push_back(is_dynamic(position, shape.size()) ? dynamic_size(trace->tape, size, *backend_) : size);
    }
    trace->input_ranks.push_back(shape.size());
    graph->add_input({input.data_type, std::move(shape)});
  }
  graph->set_label("");
  ir::Shape lengths;
  for (const int64_t length : example.lengths) lengths.push_back(dynamic_size(trace->tape, length, *backend_));
  trace->tape.end_input_sizes();

  measure(example);
  run.sizes.clear();
  auto runner = std::make_unique<StageRunner>(*this, trace, run);
  runner->start();
  StageBuilder stages(*trace, *backend_);
  try {
    EagerEvaluation eager(*graph, *trace, stages, example.has_data ? runner.get() : nullptr, *backend_);
    graph->set_oracle(&eager);
    trace->updates = trace_with_updates(source_, carrying_, lengths, *graph);
    graph->set_oracle(nullptr);
  } catch (const FailedRun& failed) {
    std::rethrow_exception(failed.error);
  } catch (const Error&) {
    if (example.expected != nullptr) note_expected_sizes(trace->tape, *graph, carrying_, *example.expected);
    throw;
  }
  if (is_body()) passes::mark_outputs_as_inner(*graph);
  stages.finish(std::move(graph));
  trace->tape.freeze();
  ensure(trace->tape.replay(run.parameters, run.sizes), "a trace is valid at the sizes that it was made with");
  runner->complete();

  const std::scoped_lock lock(mutex_);
  traces_.insert(traces_.begin(), trace);
  ++compiled_;
  if (is_body()) ++model_->body_traces;
  if (traces_.size() > capacity) traces_.pop_back();
  return runner;
}

}  // namespace weft::runtime
