// The epilogue: the element-wise work after a gemm or a convolution, done while each block of sums is still at hand.
//
// It is one chain from the sum to the result, for every type. Each part runs as near the registers as it can:
//
//   silu(sum * scale + bias)     head: scale, bias       applied by the micro-kernel, before its first store
//                                tail: silu              interpreted in registers, on the block in the cache
//
// The head is what fits an EpilogueHead. Integer sums that end as bytes are requantised (requantization.h). A tail that
// is no chain of EpilogueOps, such as one in int64, goes to the Evaluator of maps instead, which takes any formula.
#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/steps/evaluator.h"
#include "backends/cpu/steps/requantization.h"

namespace weft::cpu {

struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool operator==(const Clamp&) const = default;
};

// An EpilogueOp before its operand has an address.
struct TailOp {
  static constexpr int is_number = -1;
  static constexpr int is_saved = -2;

  EpilogueOp op;
  int operand = is_number;  // Of the tail's formula, or one of those two.
  int32_t number = 0;       // Its bits.
  std::string_view name{};
};

// Among a step's places, the result comes first, then the tail's operands, and then the head's.
struct Epilogue {
  static constexpr int max_operands = 6;

  struct Tail {
    int operands = 0;
    DataType type = float32;  // Of the result.
    // It has one of these three.
    std::vector<TailOp> ops{};
    std::vector<RequantizationStage> stages{};
    std::shared_ptr<const ElementProgram> program{};
    // Contractions may flush subnormals, but after a function they can be all that is left: log(sigmoid(-90)) is -90.
    bool keeps_subnormals = false;
    int64_t sum_bytes = sizeof(float);
  };

  // The head. Each is the number of a place, or 0 if it is absent.
  int scale = 0;
  int bias = 0;
  int residual = 0;
  Clamp clamp{};
  bool stores_bfloat16 = false;  // There is then no tail.

  std::optional<Tail> tail{};
};

// The sums are the formula's last operand. Vectors will run along the loop `lane`.
Epilogue::Tail compile_tail(const Formula& formula, int lane, const Kernels& kernels);

// "bias, clamp | save, tanh, mul"
std::string to_string(const Epilogue& epilogue);

// An Epilogue at known sizes. It refers to the Epilogue, which must outlive it.
class BoundEpilogue {
 public:
  BoundEpilogue(const Binder& binder, std::span<const Place> places, const Epilogue& epilogue);

  const Epilogue& plan() const { return epilogue_; }
  // For a block whose first element is at `corner`.
  EpilogueHead head(const Frame& frame, const Offsets& corner, const Loop& rows) const;
  size_t scratch_bytes() const { return scratch_bytes_; }

  // One thread's use of the tail, on blocks of the matrix whose first element is at `corner`.
  class Pass {
   public:
    Pass(const BoundEpilogue& epilogue, const Frame& frame, const Offsets& corner, const Loop& rows,
         const Loop& columns, std::byte* scratch);

    // Takes `m` by `n` sums, whose rows are `stride` apart, to their place in the result.
    void apply(const void* sums, int64_t stride, int64_t row, int64_t column, int64_t m, int64_t n);

   private:
    const BoundEpilogue& bound_;
    const Epilogue::Tail& tail_;
    Offsets corner_;
    const Loop& rows_;
    const Loop& columns_;
    std::byte* scratch_;
    bool rounds_natively_;
    Plane<void*> result_;
    std::array<Plane<const void*>, Epilogue::max_operands> operands_;
    std::span<EpilogueOp> ops_;  // In the scratch.
    std::optional<Evaluator::Pass> evaluator_;
  };

 private:
  const Epilogue& epilogue_;
  const Kernels& kernels_;
  std::array<Origin, 1 + Epilogue::max_operands> origins_;
  std::optional<Evaluator> evaluator_;
  size_t scratch_bytes_ = 0;
};

}  // namespace weft::cpu
