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
  bool runs_whole(const ir::Node& node) const override { return inner_.runs_whole(node); }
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

std::vector<StagePlan> plans_of(const runtime::StageRunner& runner, const ReportingBackend& backend) {
  const std::vector<runtime::Stage>& stages = runner.trace()->stages;
  std::vector<StagePlan> plans;
  for (size_t number = 0; number < stages.size(); ++number) {
    const runtime::Stage& stage = stages[number];
    StagePlan& plan = plans.emplace_back();
    if (stage.host_op) {
      plan.host_op = ir::describe_call(stage.host_op->definition().name, stage.label);
      for (const runtime::Invoker::Body& body : runner.invoker(number)->bodies())
        plan.bodies.push_back(plans_of(*body.session->runner(), backend));
    } else {
      const Instance& instance = *runner.instance(number);
      plan = {"", backend.report_on(*stage.program), instance.describe(), instance.arena_bytes()};
    }
    if (&stage == &stages.back()) break;
    for (const ir::TensorType& type : stage.results)
      plan.result_bytes += OperandDescriptor{type.element, runner.sizes()(type.shape)}.byte_length();
  }
  return plans;
}

size_t bytes_of(const std::vector<StagePlan>& stages) {
  size_t bytes = 0;
  for (const StagePlan& stage : stages) {
    bytes += stage.arena_bytes + stage.result_bytes;
    for (const std::vector<StagePlan>& body : stage.bodies) bytes += bytes_of(body);
  }
  return bytes;
}

}  // namespace

std::vector<StagePlan> plan_of(const Context& context, const Model& model, const Arrays& inputs) {
  const auto backend = std::make_shared<ReportingBackend>(*Access::state(context)->backend);
  runtime::Executable executable(Access::state(model), backend);
  const runtime::Executable::Loan session = executable.borrow();
  for (const auto& [name, array] : inputs) session->set_input(name, array.descriptor(), array.bytes().data());
  session->warm_up();
  return plans_of(*session->runner(), *backend);
}

size_t planned_bytes(const Context& context, const Model& model, const Arrays& inputs) {
  const Precision precision = Access::state(context)->options.precision;
  const Context planner = context.backend() == "cpu" ? context : Context({"cpu", context.threads(), precision});
  return bytes_of(plan_of(planner, model, inputs));
}

}  // namespace weft::inspect
