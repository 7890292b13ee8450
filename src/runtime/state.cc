#include "runtime/state.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace weft::runtime {
namespace {

HostTensor converted(TensorView from, DataType type) {
  HostTensor to;
  to.resize({type, from.descriptor->shape});
  const int64_t count = from.descriptor->element_count();
  for (int64_t index = 0; index < count; ++index) from.element(index).cast(type).store(to.data(), index);
  return to;
}

}  // namespace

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

State::State(const ir::Source& source, const Carrying& carrying, Backend& backend)
    : source_(source),
      backend_(backend),
      given_(carrying.given_inputs(source)),
      carried_(carrying.carries.size()),
      scratch_(backend) {
  for (const Carry& carry : carrying.carries) slots_.push_back(empty_slot(carry.input, carry.output, &carry));
  for (size_t number = 0; number < source.variables().size(); ++number)
    slots_.push_back(empty_slot(source.inputs().size() + number, source.outputs().size() + number, nullptr));
  if (carried_ > 0) by_output_.resize(source.outputs().size());
  for (Slot& slot : carried()) by_output_[slot.output] = &slot;
}

State::Slot State::empty_slot(size_t input, size_t output, const Carry* carry) const {
  return {input, output, carry, StateBuffer(backend_), StateTensor(backend_)};
}

bool State::is_ambiguous() const {
  return std::ranges::any_of(
      carried(), [](const Slot& slot) { return slot.history == History::none && slot.carry->is_ambiguous; });
}

OperandDescriptor State::first_descriptor(const Slot& slot, std::span<const TensorView> inputs, bool is_batch) const {
  const Port& port = port_of(slot);
  if (!port.shape) {
    fail(ErrorKind::invalid_argument, "input {} has no stated shape, so needs a first value from set_state",
         quote(port.name));
  }
  OperandDescriptor descriptor{slot.carry->stored};
  for (const Dimension& dimension : *port.shape) {
    const auto axis = static_cast<int>(descriptor.shape.size());
    if (dimension.size) {
      descriptor.shape.push_back(*dimension.size);
    } else if (axis == slot.carry->length_axis && !is_batch) {
      descriptor.shape.push_back(0);
    } else if (const auto found = find_dimension(source_, given_, dimension)) {
      descriptor.shape.push_back(inputs[found->first].descriptor->shape[found->second]);
    } else if ((is_batch || axis == slot.carry->batch_axis) && !given_.empty() &&
               !inputs[given_[0]].descriptor->shape.empty()) {
      descriptor.shape.push_back(inputs[given_[0]].descriptor->shape[0]);
    } else {
      const auto learnt = learnt_.find({slot.input, axis});
      descriptor.shape.push_back(learnt != learnt_.end() ? learnt->second : 0);
    }
  }
  return descriptor;
}

void State::start(std::span<const TensorView> inputs, bool are_ambiguous_axes_batches) {
  for (Slot& slot : slots_) {
    if (slot.history != History::none) continue;
    if (slot.carry != nullptr) {
      const bool is_batch = slot.carry->is_ambiguous && are_ambiguous_axes_batches;
      const OperandDescriptor descriptor = first_descriptor(slot, inputs, is_batch);
      check_limit(&Limits::tensor_bytes, descriptor.byte_length());
      slot.buffer = StateBuffer(backend_, descriptor, slot.carry->length_axis);
    } else {
      const Constant& first = source_.variables()[slot.input - source_.inputs().size()];
      slot.buffer = StateBuffer(backend_, first.descriptor(), Carry::none);
      slot.buffer.write(first.bytes().data());
      slot.history = History::replaced;
    }
  }
}

bool State::learn(std::span<const ExpectedSize> expected) {
  bool has_learnt = false;
  for (const auto& [input, axis, size] : expected) {
    const auto from = std::ranges::find(carried(), input, &Slot::input);
    if (from->history != History::none || std::cmp_equal(axis, from->carry->length_axis) || size < 2) continue;
    if (!taught_.emplace(input, axis).second) continue;
    has_learnt = true;
    // Later layers most likely agree. One that does not will say so.
    for (const Slot& slot : std::span(from, carried().end())) {
      const std::optional<std::vector<Dimension>>& shape = port_of(slot).shape;
      if (shape && axis < shape->size() && (&slot == &*from || !taught_.contains({slot.input, axis})))
        learnt_[{slot.input, axis}] = size;
    }
  }
  return has_learnt;
}

void State::lend(std::span<TensorView> inputs, std::span<Buffer*> buffers) {
  lengths_.clear();
  for (const Slot& slot : slots_) {
    inputs[slot.input] = {&slot.buffer.descriptor(), slot.buffer.tensor().data()};
    buffers[slot.input] = slot.buffer.tensor().buffer();
    if (slot.carry != nullptr && slot.carry->length_axis != Carry::none) lengths_.push_back(slot.buffer.length());
  }
}

void State::foresee(const Trace& trace, const ir::Sizes& sizes) {
  for (Slot& slot : slots_) describe(trace.stages.back().results[slot.output], sizes, slot.result);
  for (Slot& slot : carried()) {
    const Update& update = trace.updates[slot.output];
    slot.keeps_buffer = update.keeps_buffer;
    slot.next_length = sizes(update.length);
    seen_ = slot.result;
    seen_.data_type = port_of(slot).data_type;
    if (slot.keeps_buffer && slot.carry->length_axis != Carry::none)
      seen_.shape[slot.carry->length_axis] = slot.next_length;
    with_context([&] { return format("carrying output {}", quote(source_.outputs()[slot.output].name)); },
                 [&] { check_fits(port_of(slot), seen_); });
  }
}

bool State::grows_along_ambiguous_axis() const {
  return std::ranges::any_of(
      carried(), [](const Slot& slot) { return slot.carry->is_ambiguous && slot.next_length != slot.buffer.length(); });
}

bool State::lacks_room() const {
  return std::ranges::any_of(
      carried(), [](const Slot& slot) { return slot.keeps_buffer && slot.next_length > slot.buffer.capacity(); });
}

// One buffer at a time, so that growing takes little more memory than the state itself. A margin of an eighth makes
// each position be copied about eight times in all. There is none where it would bring the limit near.
void State::make_room() {
  const auto with_margin = [](int64_t length) { return length + std::max(length / 8, int64_t{128}); };
  const auto grows = [](const Slot& slot) { return slot.keeps_buffer && slot.next_length > slot.buffer.capacity(); };
  double bytes = 0;
  for (const Slot& slot : carried()) {
    const double factor =
        grows(slot) ? static_cast<double>(with_margin(slot.next_length)) / static_cast<double>(slot.next_length) : 1;
    bytes += static_cast<double>(slot.result.byte_length()) * factor;
  }
  const bool has_margin = 2 * bytes <= static_cast<double>(limits_in_force().tensor_bytes);
  for (Slot& slot : carried()) {
    if (grows(slot))
      slot.buffer = slot.buffer.with_capacity(has_margin ? with_margin(slot.next_length) : slot.next_length);
  }
}

void State::direct(StageRunner& runner, std::span<void*> outputs, std::span<Buffer*> buffers) {
  overwritten_.clear();
  journal_.clear();
  for (Slot& slot : slots_) {
    slot.is_in_place = slot.keeps_buffer && runner.works_in_place(slot.input, slot.output);
    if (!slot.is_in_place) slot.next.resize(slot.result);
    if (slot.is_in_place) slot.next = StateTensor(backend_);
    const StateTensor& result = slot.is_in_place ? slot.buffer.tensor() : slot.next;
    outputs[slot.output] = result.data();
    buffers[slot.output] = result.buffer();
  }
}

void State::before_writing(size_t output, size_t offset, size_t bytes) {
  const Slot* slot = output < by_output_.size() ? by_output_[output] : nullptr;
  if (slot == nullptr || !slot->is_in_place || !slot->buffer.is_in_use(offset, bytes)) return;
  const std::span old(slot->buffer.tensor().data() + offset, bytes);
  journal_.insert(journal_.end(), old.begin(), old.end());
  overwritten_.push_back(old);
}

bool State::commit() {
  bool has_resized = false;
  for (Slot& slot : slots_) {
    const int64_t length = slot.buffer.length();
    const bool grows = slot.next_length > length;
    has_resized = has_resized || slot.next_length != length || slot.result != slot.buffer.descriptor();
    if (!slot.is_in_place) slot.buffer.exchange(slot.next);
    slot.buffer.extend(slot.next_length);
    slot.has_grown = slot.has_grown || grows;
    if (!slot.keeps_buffer) {
      slot.history = length == 0 && grows ? History::filled : History::replaced;
    } else if (slot.history != History::appended) {
      slot.history = grows ? History::appended : History::kept;
    }
  }
  return has_resized;
}

void State::roll_back() {
  size_t end = 0;
  for (const std::span<std::byte> bytes : overwritten_) end += bytes.size();
  for (; !overwritten_.empty(); overwritten_.pop_back()) {
    end -= overwritten_.back().size();
    std::copy_n(journal_.data() + end, overwritten_.back().size(), overwritten_.back().data());
  }
  for (Slot& slot : carried()) {
    if (slot.is_in_place) slot.buffer.erase(slot.buffer.length(), slot.next_length);
  }
}

const State::Slot* State::first_cache() const {
  for (const History history : {History::appended, History::filled}) {
    if (const auto found = std::ranges::find(carried(), history, &Slot::history); found != carried().end())
      return &*found;
  }
  return nullptr;
}

int64_t State::length() const { return first_cache() != nullptr ? first_cache()->buffer.length() : 0; }

void State::reset() {
  for (Slot& slot : slots_) slot = empty_slot(slot.input, slot.output, slot.carry);
}

// A cache of an encoder's keys is filled by the first run too, but its length has another name.
void State::truncate(int64_t length) {
  const int64_t before = this->length();
  if (length < 0 || length > before)
    fail(ErrorKind::invalid_argument, "the length is {}, but must be from 0 to the stream's, {}", length, before);
  if (length == before) return;
  const auto length_name = [&](const Slot& slot) { return port_of(slot).shape.value()[slot.carry->length_axis].name; };
  std::vector<Slot*> caches;
  for (Slot& slot : carried()) {
    if (slot.history == History::replaced) {
      fail(ErrorKind::invalid_state, "input {} is replaced by each run and not appended to, so cannot be cut back",
           quote(port_of(slot).name));
    }
    const bool is_like_first = slot.history == History::filled && length_name(slot) == length_name(*first_cache());
    if (slot.history != History::appended && !is_like_first) continue;
    if (slot.buffer.length() != before) {
      fail(ErrorKind::invalid_state, "input {} has the length {} and {} has {}, so they cannot be cut back together",
           quote(port_of(slot).name), slot.buffer.length(), quote(port_of(*first_cache()).name), before);
    }
    caches.push_back(&slot);
  }
  for (Slot* slot : caches) slot->buffer.erase(length, before);
}

int State::batch_axis(const Slot& slot, std::span<const int64_t> indices) const {
  const Port& port = port_of(slot);
  if (slot.history == History::none)
    fail(ErrorKind::invalid_state, "input {} has no batch to reorder before the first run", quote(port.name));
  const int axis = slot.carry->is_ambiguous && !slot.has_grown ? slot.carry->length_axis : slot.carry->batch_axis;
  if (axis == Carry::none)
    fail(ErrorKind::invalid_state, "input {} is {}, which does not tell which axis is the batch", quote(port.name),
         port);
  OperandDescriptor descriptor{port.data_type, slot.buffer.descriptor().shape};
  const int64_t batch = std::exchange(descriptor.shape[axis], std::ssize(indices));
  for (const int64_t index : indices) {
    if (index < 0 || index >= batch)
      fail(ErrorKind::invalid_argument, "index {} is out of the range of a batch of {}", index, batch);
  }
  if (slot.carry->length_axis != Carry::none && slot.carry->length_axis != axis)
    descriptor.shape[slot.carry->length_axis] = slot.buffer.length();
  check_fits(port, descriptor);
  return axis;
}

// All memory is taken before anything changes.
void State::reorder(std::span<const int64_t> indices) {
  std::vector<int> axes;
  std::vector<std::optional<StateBuffer>> resized;
  size_t scratch_bytes = 0;
  double bytes = 0;
  for (const Slot& slot : carried()) {
    const int axis = axes.emplace_back(batch_axis(slot, indices));
    const OperandDescriptor& descriptor = slot.buffer.descriptor();
    resized.emplace_back();
    if (descriptor.shape[axis] == std::ssize(indices)) {
      scratch_bytes = std::max(scratch_bytes, slot.buffer.scratch_bytes(axis));
      continue;
    }
    const size_t entry_bytes = descriptor.byte_length() / std::max<size_t>(descriptor.shape[axis], 1);
    bytes += static_cast<double>(entry_bytes) * static_cast<double>(indices.size());
    check_limit(&Limits::tensor_bytes, static_cast<uint64_t>(std::min(bytes, 0x1p63)));
    resized.back() = slot.buffer.gathered(axis, indices);
  }
  scratch_.resize({uint8, {static_cast<int64_t>(scratch_bytes)}});
  for (size_t number = 0; number < carried_; ++number) {
    if (std::optional<StateBuffer>& other = resized[number]) {
      slots_[number].buffer = std::move(*other);
    } else {
      slots_[number].buffer.permute(axes[number], indices, scratch_);
    }
  }
}

size_t State::find(std::string_view input) const {
  std::vector<std::string> names;
  for (const Slot& slot : carried()) {
    if (port_of(slot).name == input) return names.size();
    names.push_back(quote(port_of(slot).name));
  }
  fail(ErrorKind::invalid_argument, "the stream carries no input {}; it carries {}", quote(input),
       names.empty() ? "none" : join(names, ", "));
}

HostTensor State::get(std::string_view input) const {
  const Slot& slot = slots_[find(input)];
  if (slot.history == History::none)
    fail(ErrorKind::invalid_state, "input {} has no value before the first run", quote(input));
  const StateBuffer dense = slot.buffer.with_capacity(slot.buffer.length());
  HostTensor stored;
  stored.resize(dense.descriptor());
  dense.tensor().read(stored.data());
  if (slot.carry->stored == port_of(slot).data_type) return stored;
  return converted(stored.view(), port_of(slot).data_type);
}

void State::set(std::string_view input, TensorView value) {
  Slot& slot = slots_[find(input)];
  check_fits(port_of(slot), *value.descriptor);
  const DataType type = slot.carry->stored;
  StateBuffer buffer(backend_, {type, value.descriptor->shape}, slot.carry->length_axis);
  buffer.write(type == value.descriptor->data_type ? static_cast<const std::byte*>(value.data)
                                                   : converted(value, type).data());
  slot.buffer = std::move(buffer);
  const bool is_cache = slot.carry->length_axis != Carry::none && (!slot.carry->is_ambiguous || slot.has_grown);
  slot.history = is_cache ? History::filled : History::replaced;
}

}  // namespace weft::runtime
