// The kernels whose reduced loops have an order: scans and scatters.
#include "backends/gpu/source/lanes.h"
#include "backends/gpu/source/scalars.h"

namespace weft::gpu {

using std::string;

// Each lane takes one stretch of a line. It totals that, then starts again from the total of the stretches before it.
void write_scan(KernelWriter& writer) {
  const Step& step = writer.step;
  const int lanes = writer.schedule.lanes;
  const DataType type = step.terms[0].type();
  const std::vector<int> line = step.loops_with(Role::reduced);
  const ThreadIndex thread = index_thread(writer, 1);
  writer.await_inputs();
  const string stretch = writer.let("index", format("({} + {}) / {}", writer.count(line), lanes - 1, lanes));
  const string first = writer.let("index", format("{} * {}", thread.lanes.lane(), stretch));
  const string last = writer.let("index", format("min({} + {}, (index){})", first, stretch, writer.count(line)));
  const string start = literal_text(identity(step.combiners[0], type));
  const string total = writer.variable(register_type(type), start);
  const auto add = [&](const string& value) {
    writer.line("{} = {};", total, combined(step.combiners[0], type, total, value));
  };
  const auto pass = [&](bool stores) {
    writer.line("for (index term = {}; term < {}; ++term) {{", first, last);
    const Indices at = writer.locate(thread.at, line, "term");
    const string before = writer.let(register_type(type), total);
    add(writer.evaluate(step.terms[0], at)[0]);
    if (stores) writer.store_results(writer.results(at, {}, {{step.is_exclusive ? before : total}}, thread.has_result));
    writer.line("}}");
  };

  if (lanes > 1) {
    pass(false);
    writer.line("SHARED {} totals[{}];", register_type(type), writer.schedule.threads);
    writer.line("totals[THREAD] = {};", total);
    writer.line("BARRIER;");
    writer.line("{} = {};", total, start);
    writer.line("for (int back = {}; back > 0; --back) {{", thread.lanes.lane());
    add(writer.let(register_type(type), format("totals[THREAD - back * {}]", thread.lanes.distance)));
    writer.line("}}");
  }
  pass(true);
}

// One thread makes all the updates that might meet, so the last of them wins, as on any other backend.
void write_scatter(KernelWriter& writer) {
  const Step& step = writer.step;
  const DataType type = step.result.type;
  const std::vector<int> updates = step.loops_with(Role::reduced);
  const ThreadIndex thread = index_thread(writer, 1);
  writer.await_inputs();
  Indices at;
  const auto open_updates = [&] {
    writer.line("for (index term = 0; {} && term < {}; ++term) {{", thread.has_result, writer.count(updates));
    at = writer.locate(thread.at, updates, "term");
    return writer.element_of(step.result, at, writer.evaluate(step.terms[0], at)[0]);
  };
  if (step.replaced) {  // All before any changes, so that they can be put back in any order.
    const string old = open_updates();
    writer.line("{} = {};", writer.element_of(*step.replaced, at), old);
    writer.close();
  }
  const string target = open_updates();
  string value = writer.evaluate(step.epilogue, at)[0];
  if (!step.combiners.empty()) {
    const string old = writer.let(register_type(type), from_stored(type, target));
    value = writer.let(register_type(type), combined(step.combiners[0], type, old, value));
  }
  writer.line("{} = {};", target, writer.stored(type, value));
  writer.line("}}");
}

}  // namespace weft::gpu
