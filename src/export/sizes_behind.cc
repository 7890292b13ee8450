#include "export/sizes_behind.h"

#include <algorithm>
#include <iterator>

#include "ir/tape.h"

namespace weft::exporter {

std::map<int, ir::Dim> sizes_behind(std::vector<ir::Dim> sizes, FunctionRef<bool(int slot)> is_known) {
  std::map<int, ir::Dim> found;
  while (!sizes.empty()) {
    const ir::Dim size = sizes.back();
    sizes.pop_back();
    const std::optional<int> slot = ir::Tape::slot(size);
    if (!slot || is_known(*slot) || !found.emplace(*slot, size).second) continue;
    std::ranges::copy(ir::Tape::formula(size).arguments, std::back_inserter(sizes));
  }
  return found;
}

}  // namespace weft::exporter
