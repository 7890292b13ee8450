// Non-maximum suppression (NMS) and pooling of regions of interest (RoI): host ops whose work depends on where the
// boxes lie.
#pragma once

#include "ir/graph.h"

namespace weft::ops::host {

// All are float32 but `most`. Boxes are [batch, box, 4], as any two opposite corners, and scores [batch, class, box].
// The three limits are scalars. Gives int64 rows of a batch, a class and a box.
ir::Value suppress_overlaps(ir::Value boxes, ir::Value scores, ir::Value most, ir::Value max_overlap,
                            ir::Value min_score);

struct RegionPooling {
  enum class Mode {
    average,   // Of interpolated samples.
    max_term,  // The greatest of the samples' weighted neighbours.
    max_pixel  // Of the whole pixels that a cell touches.
  };
  Mode mode = Mode::average;
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;  // Along each axis of a cell; 0 for one to a pixel.
  bool at_least_one_pixel = false;
};

// Images are float32 or float64 [batch, height, width, channel]. Regions are float64 [region, 4], as x1, y1, x2 and y2
// in pixels, each in the image that its int64 `owners` names. Gives [region, height, width, channel].
ir::Value pool_regions(const RegionPooling& pooling, ir::Value images, ir::Value regions, ir::Value owners);

}  // namespace weft::ops::host
