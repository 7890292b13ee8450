// A model's inputs, from files and from the command line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "commands.h"
#include "export/trace.h"
#include "tools/inputs.h"
#include "weft/number.h"

namespace weft::cli {

// An argument as a path. The library never uses the network, so the Python package's command fetches what hf:// names,
// and leaves the paths in WEFT_FETCHED, as JSON.
std::filesystem::path model_path(const std::string& argument);

// As tools::protect_model, and for the inputs' files too.
void protect_sources(const ModelOptions& options, const std::filesystem::path& path, std::string_view what,
                     std::string_view extension);

// Those that the options name. A single file takes the place of the archive's array of that name. Says on standard
// error what was done to a picture or a sound.
tools::GivenInputs read_inputs(const Model& model, const ModelOptions& options);
// With the rest made up.
tools::Inputs inputs_for(const Model& model, const ModelOptions& options, tools::Guessing guessing);
// Says on standard error which are random, if any are.
void note_random_inputs(const tools::Inputs& inputs);

struct NamedShape {
  std::string name;
  std::vector<int64_t> sizes;
};

// "NAME=1x3x224x224" or "NAME=1,3,224,224", which may have brackets and spaces, or "NAME=" for a scalar.
std::optional<NamedShape> parse_shape(std::string_view text);

struct NamedValue {
  std::string name;
  Number value;
};

// "NAME=16000" or "NAME=0.5".
std::optional<NamedValue> parse_value(std::string_view text);

// Of texts that those two can parse. Throws if an input is not the model's, or is given twice.
exporter::FixedInputs fixed_inputs(const Model& model, const std::vector<std::string>& shapes,
                                   const std::vector<std::string>& values);

}  // namespace weft::cli
