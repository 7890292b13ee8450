// The source of the kernel that runs a step.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/schedule.h"

namespace weft::gpu {

inline constexpr const char* kernel_name = "weft_step";

struct KernelSource {
  struct Pointer {
    int storage = 0;
    DataType type = float32;
    ir::Dim offset = 0;  // In elements.
    bool is_written = false;
    bool is_constant = false;
  };
  struct Assumption {
    ir::Dim dim;
    int factor = 1;
    bool is_multiple = false;
  };

  std::string text{};  // To follow a device's prelude.
  // The arguments, in this order. Numbers are passed as int64.
  std::vector<Pointer> pointers{};
  std::vector<ir::Dim> numbers{};
  std::vector<Assumption> assumptions{};

  // At most: on OpenCL a pointer is a buffer and an offset.
  size_t argument_bytes() const { return (2 * pointers.size() + numbers.size()) * sizeof(int64_t); }
  // Whether the same schedule would give the same source at these sizes.
  bool suits(const Extents& extents) const;
};

struct KernelSpec {
  const Plan& plan;
  const Step& step;
  const Schedule& schedule;
  const Extents& extents;
  const Traits& traits;
};

KernelSource write_kernel(const KernelSpec& spec);

}  // namespace weft::gpu
