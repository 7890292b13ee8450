// The floating-point mode of one thread.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace weft {

// For its scope, subnormal operands and results count as zero. It does nothing on processors that are never slow on
// them.
class FlushingSubnormals {
 public:
  FlushingSubnormals(const FlushingSubnormals&) = delete;
  FlushingSubnormals& operator=(const FlushingSubnormals&) = delete;

#ifdef __x86_64__
  FlushingSubnormals() : before_(_mm_getcsr()) { _mm_setcsr(before_ | flush_results | flush_operands); }
  ~FlushingSubnormals() { _mm_setcsr(before_); }

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x40;
  unsigned before_;
#else
  FlushingSubnormals() {}  // NOLINT(modernize-use-equals-default): so that a variable of it does not seem unused.
#endif
};

}  // namespace weft
