#include "backends/cpu/compile/contract_loops.h"

#include <algorithm>

#include "ir/loop_roles.h"

namespace weft::cpu {

ContractLoops::ContractLoops(const ir::Contract& contract, const Lhs& lhs) : sizes(contract.loops.sizes) {
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    if (same(sizes[loop], 1)) continue;
    if (loop >= contract.loops.rank) {
      (lhs.is_tap(loop) ? taps : depth).push_back(loop);
    } else if (mentions(contract.rhs, loop)) {
      (mentions(contract.lhs, loop) ? groups : columns).push_back(loop);
    }
  }
  sizes.emplace_back(1);
  is_depthwise = !lhs.windows().empty() && columns.empty() && depth.empty() && !groups.empty() &&
                 groups == infer_contraction(contract).batch;
}

ir::Dim ContractLoops::size_of(const Order& loops) const {
  ir::Dim size = 1;
  for (const int loop : loops) size = size * sizes[loop];
  return size;
}

void assign_rows(Contraction& contraction, const ir::Contract& contract, const Order& order) {
  for (const int loop : without(order, {contraction.column}))
    (mentions(contract.rhs, loop) ? contraction.outer : contraction.rows).push_back(loop);
}

Order without(Order loops, const Order& unwanted) {
  std::erase_if(loops, [&](int loop) { return std::ranges::count(unwanted, loop) > 0; });
  return loops;
}

}  // namespace weft::cpu
