// What a file asks of an implementation, set against what a target offers.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "weft/tosa/op.h"
#include "weft/tosa/target.h"

namespace weft::tosa {

// The most that each level allows.
struct Bound {
  int64_t at_8k;
  int64_t at_none;
};

inline constexpr Bound max_tensor_rank{6, 32};
inline constexpr Bound max_kernel{8192, std::numeric_limits<int32_t>::max()};
inline constexpr Bound max_stride{8192, std::numeric_limits<int32_t>::max()};
inline constexpr Bound max_scale{256, 2048};
inline constexpr Bound max_bytes{std::numeric_limits<int32_t>::max(), std::numeric_limits<int64_t>::max()};
inline constexpr Bound max_nesting{6, 256};
inline constexpr Bound max_list{64, 256};

// Throws if no implementation could offer just that.
void check_target(const Target& target);

class Demands {
 public:
  explicit Demands(Target offered);

  void need(Profile profile);
  // With its profile, if it belongs to one.
  void need(Extension extension);
  // The extension that brings the type, if any does.
  void need(DType type);
  void need(Bound bound, std::string_view what, int64_t amount);

  // What was needed and is not offered, since the last call.
  std::vector<std::string> take_shortfalls() { return std::exchange(shortfalls_, {}); }
  Target least_target() const;

 private:
  void fall_short(std::string message);

  Target offered_;
  Target needed_;
  std::vector<std::string> shortfalls_;
};

}  // namespace weft::tosa
