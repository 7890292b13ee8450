// MLIR's inference of loops' roles, for any affine maps. ir/loop_roles.h does the same for the IR's canonical maps, and
// keeps each image loop with its filter loop.
#include <array>

#include "base/error.h"
#include "formats/mlir/affine.h"

namespace weft::linalg {
namespace {

using Node = AffineExpr::Node;
using Kind = Node::Kind;

constexpr size_t operand_count = 3;

void check_loops(const std::vector<AffineMap>& maps, size_t count) {
  if (count > max_loops) fail(ErrorKind::invalid_argument, "there are more than {} loops", max_loops);
  for (size_t index = 0; index < maps.size(); ++index) {
    const AffineMap& map = maps[index];
    if (static_cast<size_t>(map.loop_count) != count) {
      fail(ErrorKind::invalid_argument, "indexing_maps[{}] has {} loops, but the operation has {}", index,
           map.loop_count, count);
    }
    for (const AffineExpr& result : map.results) {
      if ((node(result).loops >> count).none()) continue;
      fail(ErrorKind::invalid_argument, "indexing_maps[{}] has {} loops, but gives {}", index, count, result);
    }
  }
}

// The loops that occur in more than one result.
LoopSet repeated(const AffineMap& map) {
  LoopSet once;
  LoopSet again;
  for (const AffineExpr& result : map.results) {
    again |= once & node(result).loops;
    once |= node(result).loops;
  }
  return again;
}

// The loops that are a result by themselves, and occur in no other.
LoopSet bare_loops(const AffineMap& map) {
  LoopSet bare;
  for (const AffineExpr& result : map.results) {
    if (node(result).kind == Kind::loop) bare |= node(result).loops;
  }
  return bare & ~repeated(map);
}

LoopSet parallel_loops(const std::vector<IteratorType>& types) {
  LoopSet loops;
  for (size_t loop = 0; loop < types.size(); ++loop) loops[loop] = types[loop] == IteratorType::parallel;
  return loops;
}

std::vector<int> sorted(const LoopSet& loops) {
  std::vector<int> list;
  for (int loop = 0; loop < max_loops; ++loop) {
    if (loops[loop]) list.push_back(loop);
  }
  return list;
}

// How the image's map uses each loop. The first use of a loop decides.
class ImageLoops {
 public:
  explicit ImageLoops(const AffineMap& map) {
    LoopSet spoilt = repeated(map);
    for (const AffineExpr& result : map.results) {
      const Node& it = node(result);
      if (it.kind == Kind::loop) unconvolved |= it.loops & ~convolved;
      if (it.kind != Kind::add) continue;
      const LoopSet left = convolve(node(it.operands[0]));
      const LoopSet right = convolve(node(it.operands[1]));
      // Partners stand or fall together.
      if (left.any() && right.any() && (it.loops & spoilt).any()) spoilt |= it.loops;
    }
    unconvolved &= ~spoilt;
    convolved &= ~spoilt;
  }

  std::vector<int64_t> coefficients(const std::vector<int>& loops) const {
    std::vector<int64_t> list;
    for (const int loop : loops) list.push_back(coefficients_[loop]);
    return list;
  }

  LoopSet unconvolved;
  LoopSet convolved;

 private:
  // Marks one side of a sum, if it is a multiple of a loop that has no mark yet.
  LoopSet convolve(const Node& side) {
    const bool is_scaled = side.kind == Kind::multiply;
    const Node& loop = is_scaled ? node(side.operands[0]) : side;
    if (loop.kind != Kind::loop || (unconvolved | convolved)[loop.number]) return {};
    coefficients_[loop.number] = is_scaled ? side.number : 1;
    convolved |= loop.loops;
    return loop.loops;
  }

  std::array<int64_t, max_loops> coefficients_{};
};

ContractionDimensions contraction(const std::vector<AffineMap>& maps, const LoopSet& parallel) {
  const LoopSet left = bare_loops(maps[0]);
  const LoopSet right = bare_loops(maps[1]);
  const LoopSet output = bare_loops(maps[2]) & parallel;
  return {sorted(output & left & right), sorted(output & left & ~right), sorted(output & right & ~left),
          sorted(left & right & ~parallel)};
}

}  // namespace

std::optional<ConvolutionDimensions> infer_convolution_dimensions(const std::vector<AffineMap>& indexing_maps,
                                                                  const std::vector<IteratorType>& iterator_types) {
  check_loops(indexing_maps, iterator_types.size());
  if (indexing_maps.size() != operand_count) return std::nullopt;
  const ImageLoops image(indexing_maps[0]);
  const LoopSet parallel = parallel_loops(iterator_types);
  const LoopSet filter = bare_loops(indexing_maps[1]);
  const LoopSet output = bare_loops(indexing_maps[2]) & parallel;
  ConvolutionDimensions found{.batch = sorted(output & image.unconvolved & ~filter),
                              .output_image = sorted(output & image.convolved),
                              .output_channel = sorted(output & filter & ~image.unconvolved),
                              .filter_loop = sorted(filter & ~parallel & image.convolved),
                              .input_channel = sorted(filter & ~parallel & image.unconvolved),
                              .depth = sorted(output & filter & image.unconvolved)};
  if (found.output_image.empty()) return std::nullopt;
  found.strides = image.coefficients(found.output_image);
  found.dilations = image.coefficients(found.filter_loop);
  return found;
}

std::optional<ContractionDimensions> infer_contraction_dimensions(const std::vector<AffineMap>& indexing_maps,
                                                                  const std::vector<IteratorType>& iterator_types) {
  check_loops(indexing_maps, iterator_types.size());
  if (indexing_maps.size() != operand_count) return std::nullopt;
  return contraction(indexing_maps, parallel_loops(iterator_types));
}

std::optional<ContractionDimensions> infer_contraction_dimensions(const std::vector<AffineMap>& indexing_maps) {
  if (indexing_maps.size() != operand_count) return std::nullopt;
  check_loops(indexing_maps, indexing_maps[0].loop_count);
  const LoopSet output = bare_loops(indexing_maps[2]);
  if (output.count() != indexing_maps[2].results.size()) return std::nullopt;
  return contraction(indexing_maps, output);
}

}  // namespace weft::linalg
