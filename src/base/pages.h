// Choosing the pages under fresh memory.
#pragma once

#include <cstddef>
#include <span>

namespace weft {

class Workers;

// Backs all of a large Memory with small pages now, and leaves the system to join them later. A huge page needs a whole
// free block, which a hypervisor may have taken back; finding it again takes 4 ms, where small pages come from scraps.
// Does nothing to a block that is less than a huge page. `workers` may be null.
void fault_in_small_pages(std::span<std::byte> block, Workers* workers);

}  // namespace weft
