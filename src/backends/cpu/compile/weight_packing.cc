#include "backends/cpu/compile/weight_packing.h"

#include <cstring>
#include <ranges>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/gemm/code_packing.h"
#include "backends/cpu/gemm/filter_check.h"
#include "backends/cpu/gemm/integer_winograd.h"
#include "base/error.h"
#include "base/format.h"
#include "base/pages.h"
#include "base/vectors.h"
#include "passes/storage_types.h"

namespace weft::cpu {
namespace {

// The rhs, with one position along each loop of the result that it does not vary along.
Place distinct_weights(const Contraction& contraction) {
  Place weights = contraction.places[rhs_tensor];
  for (const int loop : joined(contraction.outer, contraction.rows)) {
    if (same(weights.axes[loop].stride, 0)) weights.axes[loop] = {};
  }
  return weights;
}

ir::Dim rounded_size(const Place& weights, const Order& loops, int64_t multiple) {
  ir::Dim size = 1;
  for (const int loop : loops) size = size * weights.axes[loop].size;
  return divide_up(size, multiple) * multiple;
}

// Sets the size of a matrix in `packing`, and gives where the packed matrices start. Of the `traits` of constants, it
// clears those that they lack. Unstructured matrices are scaled for pairing, and followed by their columns' scales.
Place pack_matrices(PlanBuilder& builder, const Place& weights, Packing& packing, WeightTraits& traits) {
  const GemmKernel& kernel = *packing.kernel;
  const ir::Dim n = weights.axes[packing.column].size;
  const ir::Dim k = rounded_size(weights, packing.taps, 1) * rounded_size(weights, packing.run, packing.kr);
  packing.matrix_size =
      divide_up(k, packing.k_multiple) * packing.k_multiple *
      rounded_size(weights, {packing.column}, n.is_static() ? panel_width(kernel, n.example()) : kernel.nr);
  const ir::Dim elements = rounded_size(weights, packing.matrices, 1) * packing.matrix_size;
  if (!builder.is_constant(weights)) {
    const Place packed = builder.allocate({weights.type, {elements}}, {0});
    builder.add(packing_step(packed, weights, packing));
    return {packed.storage, weights.type};
  }
  const int64_t width = panel_width(kernel, n.example());
  const std::string recipe =
      format("panels of {}x{}x{} over {} {} {} {}, {} {}", width, packing.kr, packing.k_multiple, packing.matrices,
             packing.taps, packing.run, packing.column, traits.are_finite, traits.are_unstructured);
  const size_t bytes = elements.example() * element_size(weights.type);
  const size_t traits_offset = bytes + (traits.are_unstructured && bytes > 0 ? bytes / k.example() : 0);
  const auto fill = [&](const std::byte* first, std::byte* packed) {
    pack({builder.kernels()}, builder.frame(), weights, packing, first, packed);
    auto* floats = reinterpret_cast<float*>(packed);
    const WeightTraits found{
        traits.are_finite && are_finite({floats, bytes / sizeof(float)}),
        traits.are_unstructured &&
            scale_for_pairing(builder.kernels(), floats, rounded_size(weights, packing.matrices, 1).example(),
                              divide_up(n.example(), width), k.example(), width,
                              reinterpret_cast<float*>(packed + bytes))};
    std::memcpy(packed + traits_offset, &found, sizeof(found));
  };
  const int storage = builder.derive(weights, recipe, traits_offset + sizeof(traits), fill);
  std::memcpy(&traits, builder.data(storage).bytes().data() + traits_offset, sizeof(traits));
  return {storage, weights.type};
}

// Checking and scaling the weights take passes over them, so they are left out where pairing would not pay.
bool could_pair(const Kernels& kernels, const Contraction& contraction) {
  if (kernels.forced_gemm != nullptr && kernels.forced_gemm->pairs_terms) return true;
  const auto paired = std::ranges::find_if(kernels.gemms, &GemmKernel::pairs_terms);
  if (!kernels.cpu.has(feature::spare_adders) || paired == kernels.gemms.end()) return false;
  const Place& weights = contraction.places[rhs_tensor];
  const ir::Dim rows = rounded_size(contraction.places[result_tensor], contraction.rows, 1);
  const int64_t k = rounded_size(weights, contraction.reduced, 1).example();
  if (k < 2) return false;
  const int64_t run = weights.axes[contraction.reduced.back()].size.example();
  const GemmSize size{rows.is_static() ? rows.example() : 100, weights.axes[contraction.column].size.example(), k / run,
                      run};
  return (*paired)->cost(**paired, size) < kernels.float_gemm->cost(*kernels.float_gemm, size);
}

}  // namespace

void pack_weights(PlanBuilder& builder, Gemm& gemm) {
  Contraction& contraction = gemm.contraction;
  const Place weights = distinct_weights(contraction);
  gemm.is_packed = weights.type != float32 || builder.is_constant(weights);
  const bool are_floats = gemm.is_packed && weights.type == float32;
  gemm.may_pair = gemm.may_pair && are_floats && could_pair(builder.kernels(), contraction);
  if (!gemm.is_packed) return;
  WeightTraits traits{are_floats && !contraction.extents.empty(), gemm.may_pair};
  const GemmKernel& kernel = *gemm.layout;
  Packing packing{
      &kernel,  kernel.kr,         kernel.k_multiple, contraction.outer, without(contraction.reduced, gemm.run),
      gemm.run, contraction.column};

  Place& panels = contraction.places[rhs_tensor];
  panels.storage = pack_matrices(builder, weights, packing, traits).storage;
  panels.offset = 0;
  gemm.skips_padding = traits.are_finite || (kernel.a == uint8 && gemm.padding == 0);
  gemm.may_pair = traits.are_unstructured;
  ir::Dim stride = packing.matrix_size;
  for (const int loop : std::views::reverse(contraction.outer)) {
    panels.axes[loop].stride = weights.axes[loop].is_single() ? 0 : stride;
    stride = stride * weights.axes[loop].size;
  }
  if (gemm.may_pair) gemm.column_scales = stride.example();
}

void pack_weight_only(PlanBuilder& builder, ir::Value sums, Gemm& gemm) {
  const auto& op = *sums.as<passes::WeightOnlyContract>();
  const ir::Value scales = sums.operand(op.scales);
  std::vector<ir::Value> sources;
  for (const auto operand : {op.codes, op.scales, op.zeros}) {
    ir::Value source = sums.operand(operand);
    // Folding a reshape would copy the file's bytes.
    while (source && source.as<ir::Reshape>() != nullptr) source = source.operand(0);
    if (source) sources.push_back(source);
  }
  QuantizedColumns weights{
      .columns = scales.size(0).example(), .blocks = scales.size(1).example(), .type = scales.type()};
  const int64_t width = panel_width(*gemm.layout, weights.columns);
  ensure(width > 1, "compressed weights have several columns");
  BlockScales& layout = gemm.quantization;
  layout = {.block = op.block, .bits = op.bits, .has_zeros = sources.size() > 2, .zero = op.zero};

  const auto make = [&](std::span<const Constant> data, Constants::Allocate allocate) {
    weights.codes = data[0].bytes().data();
    weights.scales = data[1].bytes().data();
    if (layout.has_zeros) weights.zeros = data[2].bytes().data();
    layout.is_float16 = fits_float16(weights);
    pack_codes(builder.frame(), weights, layout, width, allocate(packed_size(weights, layout, width)));
    return true;
  };
  const Place packed = builder.derive(sources,
                                      format("panels of {} from {} by {} blocks of {} in {} bits", width,
                                             weights.columns, weights.blocks, op.block, op.bits),
                                      make);
  // Another trace may have packed them. Their size tells the type.
  layout.is_float16 = false;
  layout.is_float16 = packed.axes[0].size.example() < packed_size(weights, layout, width);
  gemm.contraction.places[rhs_tensor] = {packed.storage, uint8};
  gemm.is_packed = true;
  gemm.allows_int8_a = op.allows_int8_a;
}

std::optional<Step> pack_for_winograd(PlanBuilder& builder, Contraction contraction, const WinogradPlan& plan) {
  const Place filters = distinct_weights(contraction);
  if (!builder.is_constant(filters)) return std::nullopt;
  const Kernels& kernels = builder.kernels();
  const auto nest = [&](const Order& loops) { return Binder{kernels}.nest({&filters, 1}, loops); };
  Order depth;
  for (const ir::Window& window : plan.windows) depth.push_back(window.filter_loop);
  depth = joined(joined(depth, plan.slices), {plan.depth});
  Nest groups = merged(nest(contraction.outer));
  const Loop columns = nest({contraction.column})[0];
  const FilterLayout layout{take_innermost(groups), nest(depth), columns,
                            winograd_panel_width(kernels, plan, columns.size)};
  const size_t bytes = winograd_floats(kernels, plan.shape, layout) * sizeof(float);
  const auto fill = [&](const std::byte* first, std::byte* packed) {
    // These are the largest weights, and each is used too many times for the size of its page to matter.
    fault_in_small_pages({packed, bytes}, builder.frame().pool);
    return pack_winograd(kernels, plan.shape, first, layout, reinterpret_cast<float*>(packed));
  };
  const std::string recipe = format("{} points for {} in panels of {} over {} {}", plan.shape.points(), kernels.name,
                                    layout.width, depth, contraction.column);
  const std::optional<int> storage = builder.try_derive(filters, recipe, bytes, fill);
  if (!storage) return std::nullopt;
  contraction.places[rhs_tensor].storage = *storage;
  contraction.places[rhs_tensor].offset = 0;
  return winograd_step(contraction, plan, filters, layout);
}

std::optional<Step> pack_for_integer_winograd(PlanBuilder& builder, Gemm gemm, const WinogradPlan& plan) {
  Contraction& contraction = gemm.contraction;
  const Place filters = distinct_weights(contraction);
  if (!builder.is_constant(filters)) return std::nullopt;
  const auto nest = [&](const Order& loops) { return Binder{builder.kernels()}.nest({&filters, 1}, loops); };
  const Order depth{plan.windows[0].filter_loop, plan.windows[1].filter_loop, plan.depth};
  const FilterLayout layout{{}, nest(depth), nest({contraction.column})[0]};
  const auto fill = [&](const std::byte* first, std::byte* packed) {
    pack_integer_winograd(builder.frame(), *gemm.layout, reinterpret_cast<const int8_t*>(first), layout,
                          reinterpret_cast<int16_t*>(packed));
  };
  const std::string recipe = format("points for {} over {} {}", gemm.layout->name(), depth, contraction.column);
  contraction.places[rhs_tensor].storage =
      builder.derive(filters, recipe, integer_winograd_bytes(*gemm.layout, layout), fill);
  contraction.places[rhs_tensor].offset = 0;
  return integer_winograd_step(gemm, plan);
}

}  // namespace weft::cpu
