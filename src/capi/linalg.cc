// weft.h's inference of loops' roles.
#include <algorithm>

#include "base/format.h"
#include "capi/boundary.h"
#include "formats/mlir/affine.h"

using namespace weft;
using namespace weft::capi;

namespace {

static_assert(WEFT_LOOP_CAPACITY == linalg::max_loops);

std::vector<std::string> texts(const char* const* first, size_t count, std::string_view parameter) {
  std::vector<std::string> all;
  for (const char* each : array(first, count, parameter)) {
    all.emplace_back(text(each, format("{}[{}]", parameter, all.size())));
  }
  return all;
}

template <class Number>
WeftLoopList to_list(const std::vector<Number>& numbers) {
  WeftLoopList list{numbers.size(), {}};
  std::ranges::copy(numbers, list.values);
  return list;
}

}  // namespace

WeftStatus weft_linalg_infer_convolution_dimensions(const char* const* indexing_maps, size_t map_count,
                                                    const char* const* iterator_types, size_t iterator_count,
                                                    WeftConvolutionDimensions* dimensions, bool* found) {
  return guarded([&] {
    required(found, "found") = false;
    required(dimensions, "dimensions") = {};
    const auto maps = linalg::parse_maps(texts(indexing_maps, map_count, "indexing_maps"));
    const auto types = linalg::parse_iterator_types(texts(iterator_types, iterator_count, "iterator_types"));
    const auto lists = linalg::infer_convolution_dimensions(maps, types);
    if (!lists) return;
    *found = true;
    *dimensions = {to_list(lists->batch),       to_list(lists->output_image),  to_list(lists->output_channel),
                   to_list(lists->filter_loop), to_list(lists->input_channel), to_list(lists->depth),
                   to_list(lists->strides),     to_list(lists->dilations)};
  });
}

WeftStatus weft_linalg_infer_contraction_dimensions(const char* const* indexing_maps, size_t map_count,
                                                    const char* const* iterator_types, size_t iterator_count,
                                                    WeftContractionDimensions* dimensions, bool* found) {
  return guarded([&] {
    required(found, "found") = false;
    required(dimensions, "dimensions") = {};
    const auto maps = linalg::parse_maps(texts(indexing_maps, map_count, "indexing_maps"));
    const auto types = linalg::parse_iterator_types(texts(iterator_types, iterator_count, "iterator_types"));
    const auto lists = iterator_types != nullptr ? linalg::infer_contraction_dimensions(maps, types)
                                                 : linalg::infer_contraction_dimensions(maps);
    if (!lists) return;
    *found = true;
    *dimensions = {to_list(lists->batch), to_list(lists->m), to_list(lists->n), to_list(lists->k)};
  });
}
