#include "backends/gpu/source/lanes.h"

#include "backends/gpu/source/scalars.h"

namespace weft::gpu {

using std::string;

ThreadIndex index_thread(KernelWriter& writer, int results_each) {
  const Schedule& schedule = writer.schedule;
  const int slots = schedule.threads / schedule.lanes;
  const bool lanes_adjoin = schedule.is_along_reduced;
  const string slot = lanes_adjoin ? format("THREAD / {}", schedule.lanes) : format("THREAD % {}", slots);
  const std::vector<int> kept = writer.step.kept_loops();
  const string position =
      writer.let("index", format("((index)({}) * {} + {}) * {}", writer.group(), slots, slot, results_each));
  const string has_result = writer.let("int", format("{} < {}", position, writer.count(kept)));
  // A thread without a result must still come to every barrier.
  const string valid = format("{} ? {} : {} - {}", has_result, position, writer.count(kept), results_each);
  return {writer.locate(writer.origin(), kept, valid), has_result, {schedule.lanes, lanes_adjoin ? 1 : slots}};
}

// Within a warp by shuffles, and then through shared memory. There a first round leaves a sixteenth as many, and the
// last is done by all, so that it needs no further barrier.
void share(KernelWriter& writer, Lanes lanes, ir::Combiner combiner, DataType type, const Values& totals) {
  constexpr int radix = 16;
  static_assert(max_group_size <= radix * radix);
  const std::string_view held = register_type(type);
  const auto combine = [&](const string& total, const string& value) {
    writer.line("{} = {};", total, combined(combiner, type, total, writer.let(held, value)));
  };
  for (; writer.traits.has_shuffles && lanes.count > 1 && lanes.distance < warp_size;
       lanes = {lanes.count / 2, lanes.distance * 2}) {
    for (const string& total : totals) combine(total, format("SHUFFLE({}, {})", total, lanes.distance));
  }
  if (lanes.count == 1) return;

  const int threads = writer.schedule.threads;
  const string shared = writer.shared_array(held, static_cast<int>(totals.size()) * threads);
  const auto slot = [&](size_t number, const string& thread) {
    return format("{}[{} + {}]", shared, number * threads, thread);
  };
  const auto gather = [&](const string& start, int count, int spacing) {
    for (size_t number = 0; number < totals.size(); ++number) {
      writer.line("{} = {};", totals[number], slot(number, start));
      for (int other = 1; other < count; ++other)
        combine(totals[number], slot(number, format("{} + {}", start, other * spacing * lanes.distance)));
    }
  };
  const auto publish = [&] {
    for (size_t number = 0; number < totals.size(); ++number)
      writer.line("{} = {};", slot(number, "THREAD"), totals[number]);
  };
  publish();
  writer.line("BARRIER;");
  const int left = lanes.count > radix ? lanes.count / radix : lanes.count;
  if (left < lanes.count) {
    writer.line("if ({} < {}) {{", lanes.lane(), left);
    gather("THREAD", radix, left);
    publish();
    writer.close();
    writer.line("BARRIER;");
  }
  gather(writer.let("int", format("THREAD - {} * {}", lanes.lane(), lanes.distance)), left, 1);
}

}  // namespace weft::gpu
