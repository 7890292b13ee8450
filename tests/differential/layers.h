// Random layers. Each takes a tensor of any shape that its comment allows, and keeps small integers exact.
#pragma once

#include "differential/maker.h"

namespace weft::differential {

using Layer = ir::Value (*)(Maker&, ir::Value);

// Of any rank.
ir::Value move(Maker& maker, ir::Value x);
ir::Value combine(Maker& maker, ir::Value x);
ir::Value reduce(Maker& maker, ir::Value x);
ir::Value scan(Maker& maker, ir::Value x);
ir::Value gather(Maker& maker, ir::Value x);
ir::Value scatter(Maker& maker, ir::Value x);
ir::Value multiply(Maker& maker, ir::Value x);

// Of an image whose axes are batch, channel, height and width, and whose channel count is plain.
ir::Value convolve(Maker& maker, ir::Value x);
ir::Value convolve_transposed(Maker& maker, ir::Value x);
ir::Value pool(Maker& maker, ir::Value x);

ir::Value image(Maker& maker, int64_t channels, int64_t side);
// Brings integers back to the range of the data, without losing track of any difference in them.
inline ir::Value wrap(ir::Value x) { return map(ir::ScalarOp::rem, {x, 7.0}); }
// float32 that lies channels-last, seen in `shape`, whose second axis is the channels.
ir::Value channels_last_input(Maker& maker, const ir::Shape& shape);

}  // namespace weft::differential
