// What the loops of a structured operation are for, told from its indexing maps as MLIR 22's linalg tells it.
// docs/mlir.md gives the rules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/export.h"

namespace weft::linalg {

inline constexpr int max_loops = 64;

// A function of loop indices, such as dim(0) * 2 + dim(3). It is simplified as it is built, as in MLIR.
class WEFT_API AffineExpr {
 public:
  AffineExpr(int64_t constant);

  struct Node;  // Opaque.

 private:
  friend struct ExprAccess;
  explicit AffineExpr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  std::shared_ptr<const Node> node_;
};

// The index of a loop.
WEFT_API AffineExpr dim(int position);
WEFT_API AffineExpr operator+(const AffineExpr& a, const AffineExpr& b);
WEFT_API AffineExpr operator-(const AffineExpr& a, const AffineExpr& b);
WEFT_API AffineExpr operator-(const AffineExpr& a);
// One factor must be a constant, and so must a divisor, which must also be positive.
WEFT_API AffineExpr operator*(const AffineExpr& a, const AffineExpr& b);
WEFT_API AffineExpr floor_div(const AffineExpr& a, const AffineExpr& b);
WEFT_API AffineExpr ceil_div(const AffineExpr& a, const AffineExpr& b);
WEFT_API AffineExpr mod(const AffineExpr& a, const AffineExpr& b);

// Where an operand is read at each point of the loops: an expression for each of its axes.
struct WEFT_API AffineMap {
  // "affine_map<(d0, d1) -> (d0 * 2 + d1)>", or only what lies between the angle brackets.
  static AffineMap parse(std::string_view text);

  int loop_count = 0;
  std::vector<AffineExpr> results{};
};

// In MLIR's syntax.
WEFT_API std::string to_string(const AffineExpr& expr);
WEFT_API std::string to_string(const AffineMap& map);

enum class IteratorType { parallel, reduction };

// "parallel" or "reduction", alone or in "#linalg.iterator_type<>".
WEFT_API IteratorType parse_iterator_type(std::string_view text);

// Each list of loops is sorted by itself, so filter_loop[i] need not slide along the same axis as output_image[i].
struct ConvolutionDimensions {
  std::vector<int> batch{};
  std::vector<int> output_image{};
  std::vector<int> output_channel{};
  std::vector<int> filter_loop{};
  std::vector<int> input_channel{};
  std::vector<int> depth{};
  std::vector<int64_t> strides{};    // Of output_image.
  std::vector<int64_t> dilations{};  // Of filter_loop.

  bool operator==(const ConvolutionDimensions&) const = default;
};

struct ContractionDimensions {
  std::vector<int> batch{};
  std::vector<int> m{};
  std::vector<int> n{};
  std::vector<int> k{};

  bool operator==(const ContractionDimensions&) const = default;
};

// The maps are those of the inputs and then of the output, and there is an iterator type for each of their loops.
// Each function gives nothing unless there are three maps.

// Nothing, too, if no loop of the output slides over the first input.
WEFT_API std::optional<ConvolutionDimensions> infer_convolution_dimensions(
    const std::vector<AffineMap>& indexing_maps, const std::vector<IteratorType>& iterator_types);

WEFT_API std::optional<ContractionDimensions> infer_contraction_dimensions(
    const std::vector<AffineMap>& indexing_maps, const std::vector<IteratorType>& iterator_types);

// The loops of the output are parallel, and the rest are reductions. Nothing unless the output is distinct bare loops.
WEFT_API std::optional<ContractionDimensions> infer_contraction_dimensions(const std::vector<AffineMap>& indexing_maps);

}  // namespace weft::linalg
