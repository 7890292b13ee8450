// This program's operator new and mmap, which count what is held and fail when they are told to.
#pragma once

#include <cstdint>

namespace weft::stress {

// On the heap and mapped, by all threads.
int64_t bytes_held();

// Of the allocations that are made while it watches, the one numbered `first` fails. So do all later ones if it lasts.
class Shortage {
 public:
  Shortage(int64_t first, bool lasts) : first_(first), lasts_(lasts) {}

  class Watch {
   public:
    explicit Watch(Shortage& shortage);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();
  };

  bool refuses_next() {
    const int64_t number = allocations_++;
    return number == first_ || (number > first_ && lasts_);
  }
  void end() { lasts_ = false; }

  int64_t allocations() const { return allocations_; }
  bool has_begun() const { return allocations_ > first_; }

 private:
  int64_t first_;
  bool lasts_;
  int64_t allocations_ = 0;
};

}  // namespace weft::stress
