// What libFuzzer's inputs are given to. A target may throw weft::Error to refuse one.
#pragma once

#include <cstddef>
#include <span>

namespace weft::fuzz {

using Bytes = std::span<const std::byte>;

// A graph in any format, which is told by its content.
void run_model(Bytes input);
void run_tosa(Bytes input);
void run_tosa_text(Bytes input);
void run_tflite(Bytes input);
// A graph, a zero, and its manifest.
void run_manifest(Bytes input);
void run_safetensors(Bytes input);
void run_npy(Bytes input);
void run_picture(Bytes input);
void run_npz(Bytes input);
// A line for each map, and then one for each iterator type.
void run_affine_maps(Bytes input);
void run_weft_calls(Bytes input);
void run_rustnn_calls(Bytes input);
void run_onnxruntime_calls(Bytes input);

}  // namespace weft::fuzz
