#include "backends/gpu/runner.h"

#include <algorithm>
#include <chrono>

#include "base/budget.h"
#include "base/format.h"
#include "plan/arena.h"

namespace weft::gpu {
namespace {

DeviceBuffer* buffer_at(std::span<Buffer* const> buffers, int position) {
  return buffers.empty() ? nullptr : static_cast<DeviceBuffer*>(buffers[position]);
}

std::string kernel_of(const BoundStep& bound, const Extents& extents) {
  const std::optional<Tiling>& tiling = bound.variant->schedule.tiling;
  if (!tiling) return std::string(bound.step->name());
  const auto count = [&](Role role) { return extents.count(*bound.step, bound.step->loops_with(role)); };
  return format("{} of {}x{}x{} in {}x{}x{}", count(Role::batch), count(Role::row), count(Role::column),
                count(Role::reduced), tiling->rows, tiling->columns, tiling->depth * tiling->slices);
}

}  // namespace

DeviceBuffer::DeviceBuffer(Device& device, size_t bytes) : device_(device), bytes_(bytes) {
  if (bytes == 0) return;
  memory_ = device.allocate(bytes);
  device.clear(*memory_, bytes);
  device.finish();
}

void DeviceBuffer::write(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  mark_changed();
  device_.write(address(), bytes);
  device_.finish();
}

void DeviceBuffer::read(std::span<std::byte> bytes) const {
  if (bytes.empty()) return;
  device_.read(address(), bytes);
  device_.finish();
}

std::span<const std::byte> DeviceBuffer::on_host() {
  const std::scoped_lock lock(mutex_);
  if (host_copy_.size() != bytes_) host_copy_ = Memory(bytes_);
  if (!is_copy_current_) read(host_copy_.bytes());
  is_copy_current_ = true;
  return host_copy_.bytes();
}

void DeviceBuffer::mark_changed() {
  const std::scoped_lock lock(mutex_);
  is_copy_current_ = false;
}

void Runner::bind(const ir::Sizes& sizes) {
  recording_.reset();
  extents_ = Extents(sizes);
  steps_ = launcher_.bind(extents_);
  place_storages();
  launches_.clear();
  for (const BoundStep& step : steps_) launches_.push_back(step.launch(extents_, addresses_));
  recording_ = device_.record(launches_);
}

void Runner::place_storages() {
  std::vector<int> in_arena;  // By first use.
  std::vector<std::optional<plan::Lifetime>> lifetimes(plan_.storages.size());
  for (int index = 0; index < std::ssize(steps_); ++index) {
    for (const KernelSource::Pointer& pointer : steps_[index].variant->source.pointers) {
      const Storage& storage = plan_.storages[pointer.storage];
      if (storage.kind == Storage::Kind::constant) continue;
      std::optional<plan::Lifetime>& lifetime = lifetimes[pointer.storage];
      if (!lifetime) {
        lifetime = {static_cast<size_t>(extents_(storage.bytes)), storage.kind == Storage::Kind::input ? 0 : index};
        in_arena.push_back(pointer.storage);
      }
      lifetime->last_step = storage.kind == Storage::Kind::output ? INT32_MAX : index;
    }
  }
  std::vector<plan::Lifetime> in_order;
  for (const int number : in_arena) in_order.push_back(*lifetimes[number]);
  const plan::Arena layout = plan::lay_out_arena(in_order);

  if (layout.bytes > arena_bytes_) {
    check_limit(&Limits::tensor_bytes, layout.bytes);
    // Sizes that have crept up once tend to go on.
    const size_t bytes = arena_ ? layout.bytes + layout.bytes / 8 : layout.bytes;
    arena_.reset();
    arena_bytes_ = 0;
    arena_ = device_.allocate(bytes);
    arena_bytes_ = bytes;
  }
  inputs_.clear();
  outputs_.clear();
  for (size_t index = 0; index < in_arena.size(); ++index) {
    const Storage& storage = plan_.storages[in_arena[index]];
    const Address address = addresses_[in_arena[index]] = {arena_.get(), static_cast<int64_t>(layout.offsets[index])};
    if (storage.kind == Storage::Kind::temporary || in_order[index].bytes == 0) continue;
    (storage.kind == Storage::Kind::input ? inputs_ : outputs_)
        .push_back({storage.position, address, in_order[index].bytes});
  }
}

void Runner::run(const Arguments& arguments) {
  for (const auto& [position, address, bytes] : inputs_) {
    if (const DeviceBuffer* buffer = buffer_at(arguments.input_buffers, position)) {
      device_.copy(address, buffer->address(), bytes);
    } else {
      device_.write(address, {static_cast<const std::byte*>(arguments.inputs[position]), bytes});
    }
  }
  recording_->replay();
  for (const auto& [position, address, bytes] : outputs_) {
    if (DeviceBuffer* buffer = buffer_at(arguments.output_buffers, position)) {
      buffer->mark_changed();
      device_.copy(buffer->address(), address, bytes);
    } else {
      device_.read(address, {static_cast<std::byte*>(arguments.outputs[position]), bytes});
    }
  }
  device_.finish();
}

std::string Runner::describe() const {
  std::string text;
  for (const BoundStep& bound : steps_) {
    const std::string& label = bound.step->label;
    text += format("{}, in {} groups of {} threads{}\n", kernel_of(bound, extents_), bound.groups,
                   bound.variant->schedule.threads, label.empty() ? "" : "  # " + quote(label));
  }
  return text;
}

// A launch is shorter than a wait for it, so each is timed in a burst. Its operands are then in the device's cache.
std::vector<StepProfile> Runner::profile(const Arguments& arguments) {
  constexpr int repeats = 20;
  run(arguments);
  std::vector<StepProfile> profiles;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = *steps_[index].step;
    const std::unique_ptr<Recording> burst = device_.record(std::vector(repeats, launches_[index]));
    std::chrono::duration<double> taken{};
    for (int round = 0; round < 2; ++round) {  // The first also sends the recording to the device.
      const auto start = std::chrono::steady_clock::now();
      burst->replay();
      device_.finish();
      taken = std::chrono::steady_clock::now() - start;
    }
    const auto terms = static_cast<double>(extents_.count(step, plan::row_major(static_cast<int>(step.loops.size()))));
    profiles.push_back({kernel_of(steps_[index], extents_), step.label, taken.count() / repeats,
                        step.kind == Step::Kind::matmul ? 2 * terms : 0});
  }
  return profiles;
}

}  // namespace weft::gpu
