// Gathering along several axes in one pass.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// x[rows, :][:, columns] -> x[rows, columns], unless the second gather enlarges its axis. So shrinking an image to its
// nearest pixels stores nothing between the axes.
extern const ir::Rule join_gathers;

}  // namespace weft::passes
