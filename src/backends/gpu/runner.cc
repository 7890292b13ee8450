#include "backends/gpu/runner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/budget.h"
#include "base/format.h"

namespace weft::gpu {
namespace {

std::string kernel_of(const BoundStep& bound, const Extents& extents) {
  const Step& step = *bound.step;
  const Schedule& schedule = bound.variant->schedule;
  const std::string splits = schedule.splits > 1 ? format(", split {} ways", schedule.splits) : "";
  if (!schedule.tiling) return std::string(step.name()) + splits;
  const auto count = [&](Role role) { return extents.count(step, step.loops_with(role)); };
  return format("{} {} of {}x{}x{} in {}x{}x{}{}{}", step.name(), count(Role::batch), count(Role::row),
                count(Role::column), count(Role::reduced), schedule.tiling->rows, schedule.tiling->columns,
                schedule.tiling->tile_depth(),
                is_narrow_float(schedule.tile_type) ? format(" of {}", schedule.tile_type) : "", splits);
}

double operations_of(const Step& step, const Extents& extents) {
  const auto count = [&](Role role) { return static_cast<double>(extents.count(step, step.loops_with(role))); };
  const bool is_attention = step.kind == Step::Kind::attention;
  if (!is_attention && step.kind != Step::Kind::matmul) return 0;
  return 2 * count(Role::batch) * count(Role::row) * count(Role::reduced) *
         (count(Role::column) + (is_attention ? count(Role::feature) : 0));
}

}  // namespace

void Runner::Block::reserve(Device& device, size_t needed, Placement placement) {
  if (needed <= bytes) return;
  // Sizes that have crept up once tend to go on.
  const size_t wanted = memory ? needed + needed / 8 : needed;
  *this = {};
  *this = {device.allocate(wanted, placement), wanted};
}

Runner::Runner(LoadedPlan& loaded)
    : loaded_(loaded),
      plan_(loaded.plan),
      device_(loaded.device),
      addresses_(loaded.constants),
      recording_(device_.record()) {
  for (int number = 0; number < std::ssize(plan_.storages); ++number) {
    const Storage::Kind kind = plan_.storages[number].kind;
    const bool is_read = loaded.is_read(number);
    if (kind == Storage::Kind::input && is_read) inputs_.push_back({number, is_read});
    if (kind == Storage::Kind::output) outputs_.push_back({number, is_read});
  }
  if (plan_.may_overflow()) overflow_.reserve(device_, sizeof(int32_t), Placement::host_if_possible);
  addresses_[Storage::of_overflow] = overflow_.address();
  forget_overflow();
}

void Runner::forget_overflow() {
  if (!overflow_.memory) return;
  device_.clear(overflow_.address(), sizeof(int32_t));
  device_.finish();
}

void Runner::bind(const Extents& extents) {
  is_recorded_ = false;
  extents_ = extents;
  loaded_.steps.bind(extents_, bindings_);
  place_temporaries();
  size_t partials_bytes = 0;
  for (const Binding& binding : bindings_) {
    if (binding.steps.size() > 1) partials_bytes = std::max(partials_bytes, binding.steps[0].partials_bytes(extents_));
  }
  partials_.reserve(device_, partials_bytes);
  addresses_[Storage::of_partials] = partials_.address();
  for (std::vector<Port>* ports : {&inputs_, &outputs_}) {
    for (Port& port : *ports) port.bytes = extents_(plan_.storages[port.storage].bytes);
  }
}

void Runner::place_temporaries() {
  std::vector<plan::Lifetime> lifetimes;
  std::vector<int> positions(plan_.storages.size(), -1);
  temporaries_.clear();
  const auto use = [&](int storage, int first_step, int last_step) {
    if (storage == Place::positions || plan_.storages[storage].kind != Storage::Kind::temporary) return;
    if (positions[storage] < 0) {
      positions[storage] = static_cast<int>(lifetimes.size());
      temporaries_.push_back(storage);
      lifetimes.push_back({static_cast<size_t>(extents_(plan_.storages[storage].bytes)), first_step});
    }
    lifetimes[positions[storage]].last_step = last_step;
  };
  const int count = static_cast<int>(bindings_.size());
  for (int index = 0; index < count; ++index) {
    for (const BoundStep& bound : bindings_[index].steps) {
      for (const KernelSource::Pointer& pointer : bound.variant->source.pointers) use(pointer.storage, index, index);
    }
  }
  for (const Step& step : plan_.undoing) {
    for (const Place* place : step.places()) use(place->storage, count, count);
  }

  if (lifetimes != lifetimes_) {
    layout_ = plan::lay_out_arena(lifetimes);
    lifetimes_ = std::move(lifetimes);
  }
  check_limit(&Limits::tensor_bytes, layout_.bytes);
  arena_.reserve(device_, layout_.bytes);
  for (size_t index = 0; index < temporaries_.size(); ++index)
    addresses_[temporaries_[index]] = arena_.address(layout_.offsets[index]);
}

void Runner::set_address(int storage, Address address) {
  if (std::exchange(addresses_[storage], address) != address) is_recorded_ = false;
}

void Runner::direct(std::vector<Port>& ports, std::span<Buffer* const> buffers) {
  constexpr size_t few_bytes = 4 << 10;
  for (Port& port : ports) {
    port.buffer =
        buffers.empty() ? nullptr : static_cast<DeviceBuffer*>(buffers[plan_.storages[port.storage].position]);
    if (port.is_staged()) {
      const bool is_small_result = !port.is_read && port.bytes <= few_bytes;
      port.staging.reserve(device_, port.bytes, is_small_result ? Placement::host_if_possible : Placement::device);
    }
    set_address(port.storage,
                port.is_staged() || port.buffer == nullptr ? port.staging.address() : port.buffer->address());
  }
}

// Only an output that works in place is given its input's buffer.
bool Runner::copies_onto_itself(const Step& step) const {
  if (plan_.storages[step.result.storage].kind != Storage::Kind::output) return false;
  const Place* source = step.copied();
  return source != nullptr && source->storage != step.result.storage &&
         addresses_[source->storage] == addresses_[step.result.storage];
}

void Runner::record() {
  std::vector<Launch> launches;
  for (const Binding& binding : bindings_) {
    for (const BoundStep& bound : binding.steps) {
      if (!copies_onto_itself(*bound.step)) launches.push_back(bound.launch(extents_, addresses_));
    }
  }
  recording_->set(std::move(launches));
  is_recorded_ = true;
}

bool Runner::run(const Arguments& arguments) {
  direct(inputs_, arguments.input_buffers);
  direct(outputs_, arguments.output_buffers);
  if (!is_recorded_) record();
  for (const Port& port : inputs_) {
    if (!port.is_staged()) continue;
    if (port.buffer != nullptr) {
      device_.copy(port.staging.address(), port.buffer->address(), port.bytes);
    } else {
      const void* data = arguments.inputs[plan_.storages[port.storage].position];
      device_.write(port.staging.address(), {static_cast<const std::byte*>(data), port.bytes});
    }
  }
  for (const Port& port : outputs_) {
    if (port.buffer != nullptr) port.buffer->mark_changed();
  }
  recording_->replay();
  device_.finish();
  if (has_overflowed()) {
    undo();
    return false;
  }
  deliver(arguments);
  return true;
}

bool Runner::has_overflowed() {
  if (!overflow_.memory) return false;
  int32_t flag = 0;
  if (const std::byte* mapped = overflow_.memory->on_host()) {
    std::memcpy(&flag, mapped, sizeof(flag));
  } else {
    device_.read(overflow_.address(), as_writable_bytes(std::span(&flag, 1)));
    device_.finish();
  }
  return flag != 0;
}

void Runner::deliver(const Arguments& arguments) {
  bool has_queued = false;
  for (const Port& port : outputs_) {
    if (!port.is_staged()) continue;
    auto* const data = static_cast<std::byte*>(arguments.outputs[plan_.storages[port.storage].position]);
    const std::byte* mapped = port.staging.memory->on_host();
    if (port.buffer != nullptr) {
      device_.copy(port.buffer->address(), port.staging.address(), port.bytes);
    } else if (mapped != nullptr) {
      std::memcpy(data, mapped, port.bytes);
    } else {
      device_.read(port.staging.address(), {data, port.bytes});
    }
    has_queued = has_queued || port.buffer != nullptr || mapped == nullptr;
  }
  if (has_queued) device_.finish();
}

void Runner::undo() {
  std::vector<Launch> launches;
  for (const BoundStep& bound : loaded_.undoing.bind(extents_)) launches.push_back(bound.launch(extents_, addresses_));
  run_once(device_, std::move(launches));
}

std::string Runner::describe() const {
  std::string text;
  for (const Binding& binding : bindings_) {
    for (const BoundStep& bound : binding.steps) {
      const std::string& label = bound.step->label;
      text += format("{}, in {} groups of {} threads{}\n", kernel_of(bound, extents_), bound.groups,
                     bound.variant->schedule.threads, label.empty() ? "" : "  # " + quote(label));
    }
  }
  return text;
}

std::vector<StepProfile> Runner::profile() {
  std::vector<StepProfile> profiles;
  for (const Binding& binding : bindings_) {
    if (binding.steps.empty() || copies_onto_itself(*binding.steps[0].step)) continue;
    std::vector<Launch> launches;
    for (const BoundStep& bound : binding.steps) launches.push_back(bound.launch(extents_, addresses_));
    const Step& step = *binding.steps[0].step;
    profiles.push_back({kernel_of(binding.steps[0], extents_), step.label, time_in_a_burst(device_, launches),
                        operations_of(step, extents_)});
  }
  return profiles;
}

// The difference between a long burst and a short one leaves out the wait for each.
double time_in_a_burst(Device& device, const std::vector<Launch>& launches) {
  const auto time = [&](int repeats) {
    std::vector<Launch> burst;
    for (int repeat = 0; repeat < repeats; ++repeat) burst.insert(burst.end(), launches.begin(), launches.end());
    const std::unique_ptr<Recording> recording = device.record();
    recording->set(std::move(burst));
    double least = INFINITY;
    for (int round = 0; round < 4; ++round) {  // The first also sends the recording to the device.
      const auto start = std::chrono::steady_clock::now();
      recording->replay();
      device.finish();
      least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    return least;
  };
  const double once = time(1);
  const int more = std::clamp(static_cast<int>(1e-3 / once), 1, 32);
  return std::max(time(1 + more) - once, 0.0) / more;
}

}  // namespace weft::gpu
