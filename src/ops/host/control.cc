#include "ops/host/control.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/budget.h"
#include "base/limits.h"
#include "ops/check.h"

namespace weft::ops::host {
namespace {

bool is_true(TensorView condition) { return condition.element(0).integer() != 0; }

// One position on a tensor's first axis.
struct Row {
  OperandDescriptor descriptor;
  size_t bytes = 0;

  const OperandDescriptor& of(const OperandDescriptor& all) {
    descriptor.data_type = all.data_type;
    descriptor.shape.assign(all.shape.begin() + 1, all.shape.end());
    bytes = descriptor.byte_length();
    return descriptor;
  }
};

void check_unchanged(const OperandDescriptor& given, const OperandDescriptor& expected, int64_t step) {
  check(given == expected, "step {} gives {} where the first gave {}", step, given, expected);
}

bool may_hold_sizes(const OperandDescriptor& tensor) {
  return (tensor.data_type == int64 || tensor.data_type == int32) && tensor.element_count() <= max_rank;
}

// Finding them takes a trace, so they are kept.
class LastEmptyStacks {
 public:
  const Loop::EmptyStacks& of(const Loop& loop, std::span<const TensorView> operands) {
    key_.clear();
    for (const TensorView operand : operands) {
      const auto& [type, shape] = *operand.descriptor;
      key_.insert(key_.end(), {static_cast<int64_t>(type), std::ssize(shape)});
      key_.insert(key_.end(), shape.begin(), shape.end());
      for (int64_t index = 0; operand.data != nullptr && index < operand.descriptor->element_count(); ++index)
        key_.push_back(operand.element(index).integer());
    }
    if (key_ != last_key_) {
      last_ = loop.counting->empty_stacks(operands);
      last_key_ = key_;
    }
    return last_;
  }

 private:
  std::vector<int64_t> key_;
  std::vector<int64_t> last_key_;
  Loop::EmptyStacks last_;
};

// A loop whose end is not in sight stores no more than this before it has found that it ends within the limit.
constexpr size_t max_unproven_bytes = size_t{128} << 20;

// One caller's memory for a Loop, which lasts from run to run.
class LoopRunner {
 public:
  void run(const Loop& loop, ir::Invocation& call) {
    loop_ = &loop;
    call_ = &call;
    first_carried_ = loop.counting ? 2 : 0;
    if (loop.counting) call.results().resize(loop.carried + loop.counting->stacks);
    stacks_ = std::span(call.results()).subspan(loop.carried);

    int64_t limit = loop.scanned > 0 ? scanned()[0].descriptor->shape[0] : std::numeric_limits<int64_t>::max();
    if (loop.counting) limit = is_true(call.operands()[1]) ? call.operands()[0].element(0).integer() : 0;
    const uint64_t steps_before = call.steps();
    is_sure_ = !loop.condition && !(loop.counting && loop.counting->may_stop);
    if (is_sure_ && limit > 0) check_limit(&Limits::loop_steps, steps_before + limit);
    take_steps(limit);
    if (has_dropped_items_) {
      call.steps() = steps_before;
      is_sure_ = true;
      take_steps(step_);
    }

    for (size_t index = 0; index < loop.carried; ++index) move_to_result(index);
    if (loop.counting && step_ == 0 && !stacks_.empty()) give_empty_stacks();
  }

 private:
  std::span<const TensorView> scanned() const {
    return call_->operands().subspan(first_carried_ + loop_->carried, loop_->scanned);
  }

  void take_steps(int64_t limit) {
    const Loop& loop = *loop_;
    inputs_.assign(call_->operands().begin(), call_->operands().end());
    if (loop.counting) inputs_[0].data = &step_;
    const std::span<TensorView> carried = std::span(inputs_).subspan(first_carried_, loop.carried);
    const std::span<TensorView> rows = std::span(inputs_).subspan(first_carried_ + loop.carried, loop.scanned);
    rows_.resize(rows.size());
    for (size_t index = 0; index < rows.size(); ++index)
      rows[index].descriptor = &rows_[index].of(*rows[index].descriptor);
    items_.resize(stacks_.size());
    for (size_t index = 0; !loop.counting && index < stacks_.size(); ++index)
      items_[index].of(stacks_[index].descriptor());
    has_dropped_items_ = false;
    shared_.clear();

    const size_t first_output = loop.counting && loop.counting->may_stop ? 1 : 0;
    for (step_ = 0; step_ < limit; ++step_) {
      if (loop.condition) {
        call_->run(*loop.condition, inputs_, verdict_);
        std::ranges::transform(std::span(verdict_).subspan(1), carried.last(verdict_.size() - 1).begin(),
                               &HostTensor::view);
        if (!is_true(verdict_[0].view())) break;
      }
      std::vector<HostTensor>& outputs = outputs_[step_ % 2];
      call_->run_in_place(*loop.body, inputs_, outputs, shared_);
      carry(first_output);
      add_items(std::span(outputs).subspan(first_output + loop.carried, stacks_.size()), limit);
      for (size_t index = 0; index < rows.size(); ++index)
        rows[index].data = static_cast<const std::byte*>(rows[index].data) + rows_[index].bytes;
      if (first_output > 0 && *outputs[0].data() == std::byte{0}) limit = step_ + 1;
    }
  }

  // A value that is updated lives in its result. Any other stays in the step's outputs.
  void carry(size_t first_output) {
    std::vector<HostTensor>& outputs = outputs_[step_ % 2];
    const std::span<const Loop::Change> changes =
        loop_->counting ? outputs.back().elements<Loop::Change>() : std::span<Loop::Change>();
    shared_.clear();
    for (size_t index = 0; index < loop_->carried; ++index) {
      HostTensor& output = outputs[first_output + index];
      HostTensor& result = call_->results()[index];
      TensorView& value = inputs_[first_carried_ + index];
      if (!loop_->counting) check_unchanged(output.descriptor(), result.descriptor(), step_);
      const Loop::Change change = changes.empty() ? Loop::Change::replaced : changes[index];
      const bool was_written_over =
          value.descriptor == &result.descriptor() && output.descriptor() == result.descriptor();
      if (change == Loop::Change::replaced && !was_written_over) {
        value = output.view();
        continue;
      }
      if (change == Loop::Change::appended) {
        move_to_result(index).append(output.descriptor().shape[0], output.elements<std::byte>());
      } else if (!was_written_over) {
        std::swap(result, output);
      }
      value = result.view();
      shared_.push_back({first_carried_ + index, first_output + index});
    }
  }

  HostTensor& move_to_result(size_t index) {
    HostTensor& result = call_->results()[index];
    const TensorView value = inputs_[first_carried_ + index];
    if (value.descriptor != &result.descriptor()) result.assign(value);
    return result;
  }

  void add_items(std::span<const HostTensor> items, int64_t limit) {
    if (loop_->counting && step_ == 0) start_stacks(items, limit);
    for (size_t index = 0; index < items.size(); ++index)
      check_unchanged(items[index].descriptor(), items_[index].descriptor, step_);
    if (loop_->counting && !is_sure_ && step_bytes_ * step_ > max_unproven_bytes &&
        std::cmp_greater(limit, limits_in_force().loop_steps)) {
      has_dropped_items_ = true;
    }
    for (size_t index = 0; !has_dropped_items_ && index < items.size(); ++index) {
      const std::span<const std::byte> bytes(items[index].data(), items_[index].bytes);
      if (loop_->counting && !is_sure_) {
        stacks_[index].append(1, bytes);
      } else {
        std::copy_n(bytes.data(), bytes.size(), stacks_[index].data() + step_ * bytes.size());
      }
    }
  }

  void start_stacks(std::span<const HostTensor> items, int64_t limit) {
    step_bytes_ = 0;
    for (size_t index = 0; index < items.size(); ++index) {
      stack_ = items[index].descriptor();
      check_whole_bytes(stack_.data_type);
      stack_.shape.insert(stack_.shape.begin(), is_sure_ ? limit : 0);
      stacks_[index].resize(stack_);
      items_[index].of(stack_);
      step_bytes_ += items_[index].bytes;
    }
  }

  // Their shapes follow from the operands' shapes, or else may from the sizes that those hold.
  void give_empty_stacks() {
    inputs_.assign(call_->operands().begin(), call_->operands().end());
    for (TensorView& input : inputs_) input.data = nullptr;
    const Loop::EmptyStacks* empty = &by_shapes_.of(*loop_, inputs_);
    if (!empty->is_foreseen) {
      for (size_t index = first_carried_; index < inputs_.size(); ++index) {
        if (may_hold_sizes(*inputs_[index].descriptor)) inputs_[index] = call_->operands()[index];
      }
      empty = &by_sizes_.of(*loop_, inputs_);
    }
    for (size_t index = 0; index < stacks_.size(); ++index) stacks_[index].resize(empty->stacks[index]);
  }

  const Loop* loop_ = nullptr;
  ir::Invocation* call_ = nullptr;
  size_t first_carried_ = 0;
  std::span<HostTensor> stacks_;
  int64_t step_ = 0;
  bool is_sure_ = false;  // That it takes as many steps as its limit.
  bool has_dropped_items_ = false;
  size_t step_bytes_ = 0;  // Of all items.
  std::vector<TensorView> inputs_;
  std::array<std::vector<HostTensor>, 2> outputs_;  // They alternate, since one step's are the next one's inputs.
  std::vector<ir::SharedPort> shared_;
  std::vector<HostTensor> verdict_;
  std::vector<Row> rows_;
  std::vector<Row> items_;
  OperandDescriptor stack_;  // Scratch.
  LastEmptyStacks by_shapes_;
  LastEmptyStacks by_sizes_;
};

}  // namespace

void Branches::run(ir::Invocation& call) const {
  call.run(is_true(call.operands()[0]) ? *then_body : *else_body, call.operands().subspan(1), call.results());
}

void Loop::run(ir::Invocation& call) const { call.workspace().as<LoopRunner>().run(*this, call); }

void check_whole_bytes(DataType type) {
  if (bit_width(type) < 8) fail(ErrorKind::unsupported, "a loop or a list with items of {} is not supported", type);
}

// Messages show these names, so they are those of the files that have each.
constinit const ir::Definition If::definition = ir::define_host_op<If>("COND_IF");
constinit const ir::Definition OpenIf::definition = ir::define_host_op<OpenIf>("If");
constinit const ir::Definition Custom::definition = ir::define_host_op<Custom>("CUSTOM");
constinit const ir::Definition While::definition = ir::define_host_op<While>("WHILE_LOOP");
constinit const ir::Definition Scan::definition = ir::define_host_op<Scan>("Scan");
constinit const ir::Definition CountedLoop::definition = ir::define_host_op<CountedLoop>("Loop");

}  // namespace weft::ops::host
