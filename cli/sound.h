// WAV and FLAC files as inputs, through libsndfile, which is opened at run time.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "fitted.h"
#include "weft/model.h"

namespace weft::cli {

bool is_sound(std::string_view file);

// Mono, and cut or padded with silence where the port's length is static. It is not resampled, since a port has no
// rate; one that is not the `sample_rate` of the model's metadata is refused.
Fitted fit_sound(std::span<const std::byte> file, const Port& port, const Metadata& metadata);

}  // namespace weft::cli
