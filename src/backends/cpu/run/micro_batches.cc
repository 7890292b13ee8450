#include "backends/cpu/run/micro_batches.h"

#include <algorithm>
#include <optional>

namespace weft::cpu {
namespace {

// What a step may read and write, for each thread, and still find mostly in the cache. A turn aims well below that.
constexpr int64_t cached_bytes = 2 << 20;
constexpr int64_t micro_batch_bytes = 1 << 20;

struct Batch {
  int64_t size = 0;
  std::map<int, int64_t> item_bytes{};
  int64_t step_bytes = 0;  // The most that a step reads and writes for one item.
};

bool agree(const Batch& a, const Batch& b) {
  return a.size == b.size && std::ranges::all_of(b.item_bytes, [&](const auto& entry) {
           const auto found = a.item_bytes.find(entry.first);
           return found == a.item_bytes.end() || found->second == entry.second;
         });
}

// Nothing unless each storage is either shared or the items end to end. What is shared is read again in every turn, so
// it must be the smaller part.
std::optional<Batch> batch_of(const Step& step, const Plan& plan, const ir::Sizes& sizes) {
  if (step.cut == Cut::none || step.places[0].rank() < 3) return std::nullopt;
  Batch batch{sizes(step.places[0].axes[0].size)};
  if (batch.size < 2) return std::nullopt;
  int64_t shared_bytes = 0;
  for (const Place& place : step.usual()) {
    const int64_t stride = place.axes.empty() ? 0 : sizes(place.axes[0].stride);
    if (place.storage == Place::positions) {
      if (stride != 0) return std::nullopt;
      continue;
    }
    const Storage& storage = plan.storages[place.storage];
    const int64_t whole = storage.data ? std::ssize(storage.data->bytes()) : sizes(storage.bytes);
    const int64_t item = stride * static_cast<int64_t>(element_size(place.type));
    const auto [entry, is_new] = batch.item_bytes.emplace(place.storage, item);
    if (entry->second != item || (item != 0 && (storage.data || item * batch.size != whole))) return std::nullopt;
    if (is_new) (item != 0 ? batch.step_bytes : shared_bytes) += item != 0 ? item : whole;
  }
  const bool gains = batch.step_bytes > shared_bytes && batch.step_bytes * batch.size > cached_bytes;
  return gains ? std::optional(std::move(batch)) : std::nullopt;
}

}  // namespace

std::vector<MicroBatchRun> find_micro_batches(const Plan& plan, const ir::Sizes& sizes, int threads) {
  std::vector<MicroBatchRun> runs;
  const auto count = static_cast<int>(plan.takes_micro_batches ? plan.steps.size() : 0);
  for (int first = 0, end = 1; first < count; first = end++) {
    std::optional<Batch> batch = batch_of(plan.steps[first], plan, sizes);
    if (!batch) continue;
    for (; end < count; ++end) {
      std::optional<Batch> next = batch_of(plan.steps[end], plan, sizes);
      if (!next || !agree(*batch, *next)) break;
      batch->item_bytes.merge(next->item_bytes);
      batch->step_bytes = std::max(batch->step_bytes, next->step_bytes);
    }
    // Equal turns need one task for each step.
    int64_t items = std::clamp(micro_batch_bytes * threads / batch->step_bytes, int64_t{1}, batch->size);
    while (batch->size % items != 0) --items;
    if (end - first > 1 && items < batch->size) {
      runs.push_back({first, end, items, batch->size / items, std::move(batch->item_bytes)});
    }
  }
  return runs;
}

}  // namespace weft::cpu
