#include "inspect/plan.h"

#include <unordered_map>

#include "api/state.h"
#include "ir/printer.h"

namespace weft::inspect {
namespace {

// Another backend, which is asked for a report on each graph that it compiles.
class ReportingBackend final : public Backend {
 public:
  explicit ReportingBackend(Backend& inner) : inner_(inner) {}

  const ir::Report& report_on(const Program& program) const { return *reports_.at(&program); }

  bool takes_dynamic_shapes() const override { return inner_.takes_dynamic_shapes(); }
  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& constants) override {
    auto report = std::make_unique<ir::Report>(ir::Report{print(*graph), {}});
    graph->set_report(report.get());
    std::unique_ptr<Program> program = inner_.compile(std::move(graph), constants);
    reports_[program.get()] = std::move(report);
    return program;
  }

 private:
  Backend& inner_;
  std::unordered_map<const Program*, std::unique_ptr<ir::Report>> reports_;
};

}  // namespace

std::vector<StagePlan> plan_of(const Context& context, const Model& model, const Arrays& inputs) {
  const auto backend = std::make_shared<ReportingBackend>(*Access::state(context)->backend);
  runtime::TraceCache traces(Access::state(model), backend);
  runtime::Session session(traces);  // Only to refuse inputs that do not fit the model.
  for (const auto& [name, array] : inputs) session.set_input(name, array.descriptor(), array.bytes().data());
  std::vector<TensorView> views;
  const auto give = [&](const Constant& array) { views.push_back({&array.descriptor(), array.bytes().data()}); };
  for (const Port& port : model.inputs()) give(inputs.at(port.name));
  for (const Constant& variable : traces.source().variables()) give(variable);
  const std::vector<Buffer*> no_buffers(views.size());
  runtime::Invoker invoker(traces);
  runtime::Replay replay;
  const auto trace = traces.find({views, no_buffers, &invoker}, nullptr, {}, replay);

  const ir::Sizes traced;  // Until a replay, it gives the sizes that the trace was made with.
  std::vector<StagePlan> plans;
  for (const runtime::Stage& stage : trace->stages) {
    StagePlan& plan = plans.emplace_back();
    if (stage.host_op) {
      plan.host_op = ir::describe_call(stage.host_op->definition().name, stage.label);
    } else {
      const std::unique_ptr<Instance> instance = stage.program->instantiate();
      instance->bind(traced);
      plan = {"", backend->report_on(*stage.program), instance->describe(), instance->arena_bytes()};
    }
    if (&stage == &trace->stages.back()) break;
    for (const ir::TensorType& type : stage.results)
      plan.result_bytes += OperandDescriptor{type.element, traced(type.shape)}.byte_length();
  }
  return plans;
}

size_t planned_bytes(const Context& context, const Model& model, const Arrays& inputs) {
  const Precision precision = Access::state(context)->options.precision;
  const Context planner = context.backend() == "cpu" ? context : Context({"cpu", context.threads(), precision});
  size_t bytes = 0;
  for (const StagePlan& stage : plan_of(planner, model, inputs)) bytes += stage.arena_bytes + stage.result_bytes;
  return bytes;
}

}  // namespace weft::inspect
