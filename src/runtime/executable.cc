#include "runtime/executable.h"

#include <chrono>
#include <thread>
#include <utility>

namespace weft::runtime {

Executable::~Executable() {
  for (Link* link = first_; link != nullptr;) delete std::exchange(link, link->next);
}

// Adds a link if the list ends here.
Executable::Link& Executable::follow(std::atomic<Link*>& pointer) {
  Link* link = pointer;
  if (link != nullptr) return *link;
  auto added = std::make_unique<Link>(*traces_);
  if (entropy_) added->session.set_entropy_source(*entropy_);
  return pointer.compare_exchange_strong(link, added.get()) ? *added.release() : *link;
}

Executable::Loan Executable::borrow() {
  Link* link = &follow(first_);
  while (link->is_lent.exchange(true)) {
    if (has_state_) {
      link->is_lent.wait(true);
    } else {
      link = &follow(link->next);
    }
  }
  link->session.begin(is_profiling_.load(std::memory_order_relaxed));
  return {&link->session, {&link->is_lent, has_state_}};
}

std::vector<StepProfile> Executable::stop_profiling() {
  is_profiling_ = false;
  Profiler all;
  for (Link* link = first_; link != nullptr; link = link->next) {
    while (link->is_lent.exchange(true)) {
      Interruptible::poll();
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    const Loan session(&link->session, {&link->is_lent, has_state_});
    all.merge(session->take_profile());
  }
  return std::move(all).steps();
}

void Executable::trim() {
  for (Link* link = first_; link != nullptr; link = link->next) {
    if (!link->is_lent.exchange(true)) Loan(&link->session, {&link->is_lent, has_state_})->trim();
  }
}

void Executable::GiveBack::operator()(Session*) const noexcept {
  *is_lent = false;
  if (is_awaited) is_lent->notify_all();
}

}  // namespace weft::runtime
