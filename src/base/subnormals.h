// The floating-point mode of one thread.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace weft {

// For its scope, and if it `applies`, subnormal operands and results count as zero, or else as themselves. It does
// nothing on processors that are never slow on them.
template <bool flushes>
class SubnormalMode {
 public:
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;

#ifdef __x86_64__
  explicit SubnormalMode(bool applies = true) : applies_(applies), before_(applies ? _mm_getcsr() : 0) {
    if (applies_) _mm_setcsr(flushes ? before_ | results_and_operands : before_ & ~results_and_operands);
  }
  ~SubnormalMode() {
    if (applies_) _mm_setcsr(before_);
  }

 private:
  static constexpr unsigned results_and_operands = 0x8040;
  bool applies_;
  unsigned before_;
#else
  explicit SubnormalMode(bool /*applies*/ = true) {}
#endif
};

using FlushingSubnormals = SubnormalMode<true>;
using KeepingSubnormals = SubnormalMode<false>;

}  // namespace weft
