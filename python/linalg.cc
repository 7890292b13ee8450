// What weftnn.linalg is made of.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "definitions.h"
#include "formats/mlir/affine.h"

namespace weft::python {
namespace {

using Texts = std::vector<std::string>;

nanobind::object convolution(const Texts& maps, const Texts& types) {
  const auto found = infer_convolution_dimensions(linalg::parse_maps(maps), linalg::parse_iterator_types(types));
  if (!found) return nanobind::none();
  return nanobind::make_tuple(found->batch, found->output_image, found->output_channel, found->filter_loop,
                              found->input_channel, found->depth, found->strides, found->dilations);
}

nanobind::object contraction(const Texts& maps, const std::optional<Texts>& types) {
  const auto found = types
                         ? infer_contraction_dimensions(linalg::parse_maps(maps), linalg::parse_iterator_types(*types))
                         : infer_contraction_dimensions(linalg::parse_maps(maps));
  if (!found) return nanobind::none();
  return nanobind::make_tuple(found->batch, found->m, found->n, found->k);
}

}  // namespace

void define_linalg(nanobind::module_& module) {
  using namespace nanobind::literals;
  module.def("infer_convolution", convolution, "indexing_maps"_a, "iterator_types"_a);
  module.def("infer_contraction", contraction, "indexing_maps"_a, "iterator_types"_a.none());
}

}  // namespace weft::python
