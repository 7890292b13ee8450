#include "ir/key.h"

#include <atomic>

#include "ir/tape.h"

namespace weft::ir {

void Key::make_unique() {
  static std::atomic<uint64_t> count;
  add(++count);
}

void Key::put(Dim size) {
  const std::optional<int> slot = Tape::slot(Tape::simplest(size));
  add(slot.has_value(), slot ? int64_t{*slot} : size.example());
  is_static_ = is_static_ && !slot;
  is_portable_ = is_portable_ && !Tape::slot(size);
}

}  // namespace weft::ir
