#include "ops/catalog.h"

#include <algorithm>

#include "ops/activation.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/resampling.h"
#include "ops/shaping.h"
#include "ops/slicing.h"

namespace weft::ops {

const std::vector<const Definition*>& all_operators() {
  static const Family all = [] {
    Family joined;
    for (const auto family : {activation_family, conversion_family, convolution_family, elementwise_family,
                              indexing_family, matrix_family, normalization_family, pooling_family, recurrent_family,
                              reduction_family, resampling_family, shaping_family, slicing_family}) {
      for (const Definition* definition : family()) joined.push_back(definition);
    }
    std::ranges::sort(joined, {}, &Definition::name);
    return joined;
  }();
  return all;
}

const Definition* find_operator(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_operators(), name, {}, &Definition::name);
  return found != all_operators().end() && (*found)->name == name ? *found : nullptr;
}

}  // namespace weft::ops
