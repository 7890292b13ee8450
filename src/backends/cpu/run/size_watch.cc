#include "backends/cpu/run/size_watch.h"

#include <algorithm>
#include <map>

namespace weft::cpu {

void SizeWatch::note(int step, const SizesRead& sizes) {
  auto& known = read_by_[step];
  for (const auto& [size, value] : sizes) {
    const int slot = ir::Tape::slot(size).value_or(-1);
    if (std::ranges::find(known, slot, &Read::slot) != known.end()) continue;
    is_stale_ = true;
    known.push_back({slot, size});
  }
}

void SizeWatch::settle(const ir::Sizes& sizes) {
  if (is_stale_) {
    watched_.clear();
    std::map<int, size_t> by_slot;
    for (int step = 0; step < std::ssize(read_by_); ++step) {
      for (const auto& [slot, size] : read_by_[step]) {
        const auto [entry, is_new] = by_slot.try_emplace(slot, watched_.size());
        if (is_new) watched_.push_back({size});
        watched_[entry->second].steps.push_back(step);
      }
    }
    is_stale_ = false;
  }
  for (Watched& each : watched_) each.value = sizes(each.size);
}

std::span<const int> SizeWatch::changed(const ir::Sizes& sizes) {
  changed_.clear();
  for (const auto& [size, value, steps] : watched_) {
    if (sizes(size) != value) changed_.insert(changed_.end(), steps.begin(), steps.end());
  }
  std::ranges::sort(changed_);
  changed_.erase(std::ranges::unique(changed_).begin(), changed_.end());
  return changed_;
}

}  // namespace weft::cpu
