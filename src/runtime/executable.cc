#include "runtime/executable.h"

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
  link->session.begin();
  return {&link->session, {&link->is_lent, has_state_}};
}

void Executable::GiveBack::operator()(Session*) const noexcept {
  *is_lent = false;
  if (is_awaited) is_lent->notify_all();
}

}  // namespace weft::runtime
