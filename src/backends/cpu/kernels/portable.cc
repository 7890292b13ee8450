#define HWY_COMPILE_ONLY_SCALAR
#include "backends/cpu/kernels/table-inl.h"

namespace weft::cpu {

#if WEFT_WITH_PORTABLE
constinit const Kernels portable_kernels = HWY_NAMESPACE::make_table();
#else
// Only the loops that the other tables borrow for rare types.
constinit const Kernels portable_kernels = [] {
  Kernels loops{};
  loops.element = HWY_NAMESPACE::find_element;
  loops.cast = HWY_NAMESPACE::find_cast;
  loops.reduce = HWY_NAMESPACE::find_reduce;
  loops.scan = HWY_NAMESPACE::find_scan;
  return loops;
}();
#endif

}  // namespace weft::cpu
