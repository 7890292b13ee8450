#include "ops/host/control.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/budget.h"
#include "ops/check.h"

namespace weft::ops::host {
namespace {

bool is_true(TensorView condition) { return condition.element(0).integer() != 0; }

void describe_row(const OperandDescriptor& all, OperandDescriptor& row) {
  row.data_type = all.data_type;
  row.shape.assign(all.shape.begin() + 1, all.shape.end());
}

void check_unchanged(const OperandDescriptor& given, const OperandDescriptor& expected, int64_t step) {
  check(given == expected, "step {} gives {} where the first gave {}", step, given, expected);
}

// One caller's memory for a Loop, which lasts from run to run.
class LoopRunner {
 public:
  void run(const Loop& loop, ir::Invocation& call) {
    std::vector<HostTensor>& results = call.results();
    const size_t first_carried = loop.is_counted ? 2 : 0;
    if (loop.is_counted) results.resize(loop.carried + loop.empty_stacks.size());
    const std::span<HostTensor> stacks = std::span(results).subspan(loop.carried);
    const std::span<const TensorView> scanned = call.operands().subspan(first_carried + loop.carried, loop.scanned);
    start(loop, scanned, stacks);
    inputs_.assign(call.operands().begin(), call.operands().end());
    const auto end_of_carried = inputs_.begin() + static_cast<ptrdiff_t>(first_carried + loop.carried);

    int64_t step = 0;
    int64_t limit = scanned.empty() ? std::numeric_limits<int64_t>::max() : scanned[0].descriptor->shape[0];
    if (loop.is_counted) limit = std::exchange(inputs_[0], {inputs_[0].descriptor, &step}).element(0).integer();
    for (; step < limit && (!loop.is_counted || is_true(inputs_[1])); ++step) {
      if (loop.condition) {
        call.run(*loop.condition, inputs_, verdict_);
        replace_before(end_of_carried, std::span(verdict_).subspan(1));
        if (!is_true(verdict_[0].view())) break;
      }
      for (size_t index = 0; index < scanned.size(); ++index) {
        const auto* first = static_cast<const std::byte*>(scanned[index].data);
        end_of_carried[static_cast<ptrdiff_t>(index)] = {&rows_[index], first + step * rows_[index].byte_length()};
      }
      std::vector<HostTensor>& outputs = outputs_[step % 2];
      call.run(*loop.body, inputs_, outputs);
      replace_before(end_of_carried, std::span(outputs).first(outputs.size() - stacks.size()));
      for (size_t index = 0; !loop.is_counted && index < loop.carried; ++index)
        check_unchanged(outputs[index].descriptor(), results[index].descriptor(), step);
      add_items(loop, step, std::span(outputs).last(stacks.size()), stacks);
    }

    for (size_t index = 0; index < loop.carried; ++index) results[index].assign(inputs_[first_carried + index]);
    for (size_t index = 0; index < loop.empty_stacks.size(); ++index) {
      if (step > 0) items_[index].shape.insert(items_[index].shape.begin(), step);
      stacks[index].assign({step == 0 ? &loop.empty_stacks[index] : &items_[index], growing_[index].data()});
    }
  }

 private:
  void start(const Loop& loop, std::span<const TensorView> scanned, std::span<const HostTensor> stacks) {
    rows_.resize(scanned.size());
    for (size_t index = 0; index < scanned.size(); ++index) describe_row(*scanned[index].descriptor, rows_[index]);
    items_.resize(stacks.size());
    for (size_t index = 0; !loop.is_counted && index < stacks.size(); ++index)
      describe_row(stacks[index].descriptor(), items_[index]);
    growing_.resize(loop.empty_stacks.size());
    for (BudgetedVector<std::byte>& stack : growing_) stack.clear();
  }

  static void replace_before(std::vector<TensorView>::iterator end, std::span<const HostTensor> values) {
    std::ranges::transform(values, end - std::ssize(values), &HostTensor::view);
  }

  void add_items(const Loop& loop, int64_t step, std::span<const HostTensor> items, std::span<HostTensor> stacks) {
    for (size_t index = 0; index < items.size(); ++index) {
      if (loop.is_counted && step == 0) items_[index] = items[index].descriptor();
      check_whole_bytes(items_[index].data_type);
      check_unchanged(items[index].descriptor(), items_[index], step);
      const std::span<const std::byte> bytes = items[index].elements<std::byte>();
      if (loop.is_counted) {
        growing_[index].insert(growing_[index].end(), bytes.begin(), bytes.end());
      } else {
        std::copy_n(bytes.data(), bytes.size(), stacks[index].data() + step * bytes.size());
      }
    }
  }

  std::vector<TensorView> inputs_;
  std::array<std::vector<HostTensor>, 2> outputs_;  // They alternate, since one step's are the next one's inputs.
  std::vector<HostTensor> verdict_;
  std::vector<OperandDescriptor> rows_;
  std::vector<OperandDescriptor> items_;
  std::vector<BudgetedVector<std::byte>> growing_;  // The stacks of a counted loop, whose length is not known yet.
};

}  // namespace

void If::run(ir::Invocation& call) const {
  call.run(is_true(call.operands()[0]) ? *then_body : *else_body, call.operands().subspan(1), call.results());
}

void Loop::run(ir::Invocation& call) const { call.workspace().as<LoopRunner>().run(*this, call); }

void check_whole_bytes(DataType type) {
  if (bit_width(type) < 8) fail(ErrorKind::unsupported, "a loop over items of {} is not supported", type);
}

// Messages show these names, so they are those of the files that have each.
constinit const ir::Definition If::definition = ir::define_host_op<If>("COND_IF");
constinit const ir::Definition Custom::definition = ir::define_host_op<Custom>("CUSTOM");
constinit const ir::Definition While::definition = ir::define_host_op<While>("WHILE_LOOP");
constinit const ir::Definition Scan::definition = ir::define_host_op<Scan>("Scan");
constinit const ir::Definition CountedLoop::definition = ir::define_host_op<CountedLoop>("Loop");

}  // namespace weft::ops::host
