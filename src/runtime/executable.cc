#include "runtime/executable.h"

namespace weft::runtime {

Executable::Loan Executable::borrow() {
  std::unique_lock turn(turn_, std::defer_lock);
  if (has_state_) turn.lock();
  Session* session = spare_.exchange(nullptr, std::memory_order_acquire);
  if (session == nullptr) {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(sessions_.size() + 1);  // So that giving back never allocates.
      idle_.push_back(sessions_.emplace_back(std::make_unique<Session>(traces_)).get());
    }
    session = idle_.back();
    idle_.pop_back();
  }
  session->begin();
  turn.release();
  return {session, {this}};
}

void Executable::GiveBack::operator()(Session* session) const noexcept {
  if (Session* displaced = owner->spare_.exchange(session, std::memory_order_acq_rel)) {
    const std::scoped_lock lock(owner->mutex_);
    owner->idle_.push_back(displaced);
  }
  if (owner->has_state_) owner->turn_.unlock();
}

}  // namespace weft::runtime
