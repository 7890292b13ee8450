#include "backends/cpu/run/storages.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/error.h"

namespace weft::cpu {
namespace {

thread_local int scopes_apart = 0;

}  // namespace

StoragesApart::StoragesApart() { ++scopes_apart; }
StoragesApart::~StoragesApart() { --scopes_apart; }

Storages::Storages(const Plan& plan, int threads)
    : plan_(plan), threads_(threads), addresses_(plan.storages.size()), are_apart_(scopes_apart > 0) {
  std::map<int, size_t> by_slot;
  for (int number = 0; number < std::ssize(plan.storages); ++number) {
    const Storage& storage = plan.storages[number];
    if (storage.last_step < storage.first_step) continue;
    // No step writes to a constant or an input.
    if (storage.data) {
      addresses_[number] = const_cast<std::byte*>(storage.data->bytes().data());
    } else {
      (storage.kind == Storage::Kind::arena ? in_arena_ : ports_).push_back(number);
    }
    const std::optional<int> slot = ir::Tape::slot(storage.bytes);
    if (!slot || storage.kind == Storage::Kind::input) continue;
    const auto [entry, is_new] = by_slot.try_emplace(*slot, room_.size());
    if (is_new) room_.emplace_back(storage.bytes, 0);
    dynamic_.emplace_back(number, entry->second);
  }
}

void Storages::check_affordable(const ir::Sizes& sizes) {
  live_changes_.assign(plan_.steps.size() + 1, 0);
  for (const Storage& storage : plan_.storages) {
    const bool is_given = storage.kind == Storage::Kind::input || storage.kind == Storage::Kind::constant;
    if (is_given || storage.last_step < storage.first_step) continue;
    live_changes_[storage.first_step] += sizes(storage.bytes);
    live_changes_[storage.last_step + 1] -= sizes(storage.bytes);
  }
  const uint64_t limit = limits_in_force().tensor_bytes;
  uint64_t live = 0;
  for (size_t number = 0; number < plan_.steps.size(); ++number) {
    live += live_changes_[number];
    if (live <= limit) continue;
    with_context([&] { return ErrorContext(plan_.steps[number].kernel, plan_.steps[number].label); },
                 [&] { check_limit(&Limits::tensor_bytes, live); });
  }
}

size_t Storages::bytes_with(const ir::Sizes& sizes, std::span<const MicroBatchRun> micro_batches,
                            std::span<const DepthFirstRun> depth_first_runs) {
  find_lifetimes(sizes, micro_batches, depth_first_runs);
  return plan::lay_out_arena(wanted_).bytes;
}

void Storages::bind(const ir::Sizes& sizes, std::span<const MicroBatchRun> micro_batches,
                    std::span<const DepthFirstRun> depth_first_runs) {
  find_lifetimes(sizes, micro_batches, depth_first_runs);
  if (are_apart_) return allocate_apart(wanted_);
  const auto fits = [](const plan::Lifetime& need, const plan::Lifetime& slot) {
    return need.bytes <= slot.bytes && need.first_step >= slot.first_step && need.last_step <= slot.last_step;
  };
  if (std::ranges::equal(wanted_, slots_, fits)) return note_room(sizes);
  // Sizes that creep up, as a language model's do, get room for more, and keep it.
  for (size_t index = 0; index < slots_.size(); ++index) {
    size_t& bytes = wanted_[index].bytes;
    const size_t before = slots_[index].bytes;
    if (bytes > before && bytes < 2 * before) bytes += bytes / 4;
    if (bytes <= before && bytes > before / 2) bytes = before;
  }
  slots_.clear();  // In case there is no memory for them.
  lay_out(wanted_, threads_ > 1 && depth_first_runs.empty());
  slots_ = wanted_;
  note_room(sizes);
}

// An output has only the room that check_affordable has seen.
void Storages::note_room(const ir::Sizes& sizes) {
  for (auto& [size, bytes] : room_) bytes = INT64_MAX;
  for (const auto& [number, entry] : dynamic_) {
    const Storage& storage = plan_.storages[number];
    const size_t slot = std::ranges::lower_bound(in_arena_, number) - in_arena_.begin();
    const int64_t bytes =
        storage.kind == Storage::Kind::arena ? static_cast<int64_t>(slots_[slot].bytes) : sizes(storage.bytes);
    room_[entry].second = std::min(room_[entry].second, bytes);
  }
}

bool Storages::still_fit(const ir::Sizes& sizes) const {
  return !are_apart_ && std::ranges::all_of(room_, [&](const auto& room) { return sizes(room.first) <= room.second; });
}

void Storages::find_lifetimes(const ir::Sizes& sizes, std::span<const MicroBatchRun> micro_batches,
                              std::span<const DepthFirstRun> depth_first_runs) {
  wanted_.clear();
  for (const int number : in_arena_) {
    const Storage& storage = plan_.storages[number];
    wanted_.push_back({static_cast<size_t>(sizes(storage.bytes)), storage.first_step, storage.last_step});
  }
  const auto lifetime_of = [&](int number) -> plan::Lifetime& {
    return wanted_[std::ranges::lower_bound(in_arena_, number) - in_arena_.begin()];
  };
  const auto keep_throughout = [&](int number, int first_step, int end_step) {
    if (number == Place::positions || plan_.storages[number].kind != Storage::Kind::arena) return;
    plan::Lifetime& lifetime = lifetime_of(number);
    lifetime.first_step = std::min(lifetime.first_step, first_step);
    lifetime.last_step = std::max(lifetime.last_step, end_step - 1);
  };
  for (const MicroBatchRun& run : micro_batches) {
    for (const auto& [number, item_bytes] : run.item_bytes) {
      if (run.encloses(plan_.storages[number])) {
        lifetime_of(number).bytes = item_bytes * run.items;
      } else {
        keep_throughout(number, run.first_step, run.end_step);
      }
    }
  }
  for (const DepthFirstRun& run : depth_first_runs) {
    for (const DepthFirstRun::Link& link : run.links) {
      for (const Place& place : link.places) keep_throughout(place.storage, run.first_step, run.end_step());
      if (!link.is_enclosed) continue;
      int64_t rows = 0;
      for (const DepthFirstRun::Band& band : link.bands) rows = std::max(rows, band.end - band.kept);
      lifetime_of(link.places[0].storage).bytes = rows * link.row_bytes;
    }
  }
}

// Threads divide whole tensors of one size alike. So where only those share memory, a cache line stays with one core,
// and need not be taken from another's cache to be written. That is worth a sixth of a small network's time if the
// cores share no cache, and for a large one it is not worth the memory.
void Storages::lay_out(std::span<const plan::Lifetime> slots, bool is_divided_alike) {
  const size_t small_bytes = std::min<uint64_t>(24 << 20, limits_in_force().tensor_bytes / 16);
  plan::Arena layout = plan::lay_out_arena(slots);
  if (is_divided_alike && layout.bytes < small_bytes) {
    plan::Arena apart = plan::lay_out_arena(slots, plan::Reuse::same_size);
    if (apart.bytes <= small_bytes) layout = std::move(apart);
  }
  arena_.reserve(layout.bytes);
  for (size_t at = 0; at < slots.size(); ++at) addresses_[in_arena_[at]] = arena_.data() + layout.offsets[at];
}

void Storages::allocate_apart(std::span<const plan::Lifetime> slots) {
  apart_.clear();
  for (size_t index = 0; index < slots.size(); ++index) {
    const Memory& own = apart_.emplace_back(round_up(slots[index].bytes, Memory::alignment));
    addresses_[in_arena_[index]] = own.bytes().last(slots[index].bytes).data();
  }
}

void Storages::set_ports(const Arguments& arguments) {
  for (const int number : ports_) {
    const Storage& port = plan_.storages[number];
    void* data = port.kind == Storage::Kind::input ? const_cast<void*>(arguments.inputs[port.position])
                                                   : arguments.outputs[port.position];
    addresses_[number] = static_cast<std::byte*>(data);
  }
}

void Storages::advance(const MicroBatchRun& run, int64_t turns) {
  for (const auto& [number, item_bytes] : run.item_bytes) {
    if (!run.encloses(plan_.storages[number])) addresses_[number] += turns * run.items * item_bytes;
  }
}

void Storages::slide(const DepthFirstRun& run, int64_t turn) {
  for (const DepthFirstRun::Link& link : run.links) {
    const DepthFirstRun::Band& band = link.bands[turn];
    const int64_t dropped = band.kept - link.bands[turn - 1].kept;
    std::byte* start = addresses_[link.places[0].storage];
    if (dropped > 0) std::memmove(start, start + dropped * link.row_bytes, (band.first - band.kept) * link.row_bytes);
  }
}

}  // namespace weft::cpu
