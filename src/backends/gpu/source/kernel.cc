#include "backends/gpu/source/kernel.h"

#include <algorithm>

#include "backends/gpu/source/bodies.h"

namespace weft::gpu {

bool KernelSource::suits(const Extents& extents) const {
  return std::ranges::all_of(assumptions, [&](const Assumption& assumed) {
    return (extents(assumed.dim) % assumed.factor == 0) == assumed.is_multiple;
  });
}

KernelSource write_kernel(const Step& step, const Schedule& schedule, const Extents& extents) {
  KernelWriter writer(step, schedule, extents);
  if (schedule.tiling) {
    write_tiles(writer);
  } else if (step.kind == Step::Kind::scan) {
    write_scan(writer);
  } else if (step.kind == Step::Kind::scatter) {
    write_scatter(writer);
  } else {
    write_fold(writer);
  }
  return std::move(writer).source();
}

}  // namespace weft::gpu
