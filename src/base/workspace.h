// Lists that a piece of work finds again when it is repeated, so that only its first time allocates.
#pragma once

#include <memory>

namespace weft {

class Workspace {
 public:
  // Made at the first call. Every call must name the same type.
  template <class Lists>
  Lists& as() {
    if (!lists_) lists_ = {new Lists(), [](void* lists) { delete static_cast<Lists*>(lists); }};
    return *static_cast<Lists*>(lists_.get());
  }

 private:
  std::unique_ptr<void, void (*)(void*)> lists_{nullptr, nullptr};
};

}  // namespace weft
