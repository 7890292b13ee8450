// Finds attention in a plan, however a model spelt its scale, its mask and its guards against NaN.
#pragma once

#include "backends/cpu/run/plan.h"

namespace weft::cpu {

// Makes one step of each product, the maps and softmaxes after it, and the product that reads them, where each needs
// only the same rows of the one before. Neither product may have packed weights, which every block would read anew.
void chain_attention(Plan& plan);

}  // namespace weft::cpu
