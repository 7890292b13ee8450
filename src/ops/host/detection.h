// Non-maximum suppression (NMS) and pooling of regions of interest (RoI): host ops whose work depends on where the
// boxes lie.
#pragma once

#include "ir/graph.h"

namespace weft::ops::host {

// All are float32 but `most`. Boxes are [batch, box, 4], as any two opposite corners, and scores [batch, class, box].
// The three limits are scalars. Gives int64 rows of a batch, a class and a box.
ir::Value suppress_overlaps(ir::Value boxes, ir::Value scores, ir::Value most, ir::Value max_overlap,
                            ir::Value min_score);

// How a single-shot detector ends.
struct Detecting {
  int64_t most = 0;           // Of boxes that are kept.
  int64_t labels = 1;         // How many of its best classes each box is given with.
  int64_t most_of_class = 0;  // If not 0, each class is suppressed apart, and a box may be kept for several.
  float max_overlap = 1;
  float min_score = 0;  // Which passes.
};

// Of float32 boxes [box, 4] and scores [box, class]. Gives most * labels boxes, their classes and their scores, from
// the best on and then zeros; and how many were kept, as [1]. All four are float32.
std::vector<ir::Value> best_detections(const Detecting& detecting, ir::Value boxes, ir::Value scores);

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
