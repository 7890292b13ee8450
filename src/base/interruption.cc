#include "base/interruption.h"

#include <utility>

namespace weft {
namespace {

thread_local const Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(FunctionRef<void()> check) : check_(check), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void Interruptible::poll() {
  if (const Interruptible* scope = innermost) scope->check_();
}

}  // namespace weft
