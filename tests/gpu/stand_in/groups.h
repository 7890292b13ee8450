// Runs a kernel's groups one after another, with a fibre for each thread.
#pragma once

#include <cstddef>

#include "gpu/stand_in/machine.h"

namespace weft::stand_in {

// One call at a time. It aborts if some threads never come to a barrier.
void run_groups(Entry entry, const unsigned long long* arguments, unsigned groups, unsigned threads,
                size_t shared_bytes);

}  // namespace weft::stand_in
