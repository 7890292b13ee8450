// Changes that leave a file well formed, and so reach past its parser, as libFuzzer's own seldom do.
#pragma once

#include <random>
#include <string>

namespace weft::fuzz {

using Random = std::minstd_rand;

// Replaces a number, or repeats or drops an entry of a list.
void mutate_text(std::string& text, Random& random);
// Replaces an aligned word that looks like a size.
void mutate_words(std::string& bytes, Random& random);
// Changes, repeats or drops a field at any depth.
void mutate_protobuf(std::string& message, Random& random);

}  // namespace weft::fuzz
