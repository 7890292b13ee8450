// Spectra, and the windows and filters around them.
#include <algorithm>
#include <array>
#include <numbers>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "ops/host/fft.h"
#include "passes/maps.h"

namespace weft::onnx {
namespace {

// Cut, or filled with zeros, at the end.
Value with_length(Value x, int axis, Dim length) {
  const Shape none(x.rank());
  return pad(x, none, splice(none, axis, 1, {length - x.size(axis)}), Scalar::from_integer(x.type(), 0));
}

Value as_complex(Value x) {
  check(x.rank() >= 2 ? x.shape().back() == 1 || x.shape().back() == 2 : false,
        "the signal ({}) must have a last axis of size 1 or 2", x.tensor_type());
  return with_length(widened(x), x.rank() - 1, 2);
}

Value transform(Value signals, int axis, bool inverse, Value window = {}) {
  const int last = signals.rank() - 2;
  std::vector operands{move_axis(signals, axis, last)};
  if (window) operands.push_back(cast(window, signals.type()));
  return move_axis(ir::apply(ops::host::Fft{.inverse = inverse, .normalized = inverse}, std::move(operands)), last,
                   axis);
}

// A real signal's bins mirror each other, so the two that are their own mirror images are real. The transform leaves
// rounding error there, whose sign would decide between phases of pi and -pi.
Value spectrum_of(Value signals, int axis, bool inverse, bool is_known_real, Value window = {}) {
  const Value spectrum = transform(signals, axis, inverse, window);
  const int parts = signals.rank() - 1;
  const Value doubled = positions(signals.graph(), signals.size(axis)) * 2.0;
  const Value is_own_mirror =
      map(ScalarOp::bit_or, {is_equal(doubled, 0.0), is_equal(doubled, size_like(doubled, signals.size(axis)))});
  Value is_zero = both(along(is_own_mirror, axis, signals.rank()), is_equal(positions(signals.graph(), 2), 1.0));
  if (!is_known_real) {
    const Value largest = reduce(Combiner::max, map(ScalarOp::abs, slice(signals, parts, 1, 1)), {axis});
    is_zero = both(is_zero, with_new_axis(is_equal(largest, 0.0), axis));
  }
  return select(is_zero, 0.0, spectrum);
}

bool is_spectrum(Value value) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || map->expression.instructions().back().op != ScalarOp::select) return false;
  const Value bins = value.node().operands.back();
  return (bins.as<ir::View>() != nullptr ? bins.operand(0) : bins).as<ops::host::Fft>() != nullptr;
}

// Whether it picks from its first operand, or scales that by one number which is not known to be negative or 0.
bool keeps_phase(Value value) {
  constexpr auto moves = std::to_array<std::string_view>(
      {"gather", "identity", "reshape", "slice", "split", "squeeze", "transpose", "unsqueeze", "view"});
  const std::string_view name = value.node().name();
  if (name != "mul" && name != "div") return std::ranges::count(moves, name) > 0;
  const std::optional<Scalar> known = passes::uniform_value(before_casts(value.operand(1)));
  return same(product(value.operand(1).shape()), 1) && (!known || known->real() > 0);
}

Value one_side(Value spectrum, int axis) { return slice(spectrum, axis, 0, spectrum.size(axis) / 2 + 1); }

// Each frequency of a real signal stands for its mirror image too, unless it is its own.
Value from_one_side(Value side, int axis, Dim length) {
  const Value doubled = positions(side.graph(), length) * 2.0;
  const Value has_mirror = both(is_less(0.0, doubled), is_less(doubled, size_like(doubled, length)));
  const Value spectrum = with_length(with_length(side, axis, length / 2 + 1), axis, length);
  const Value counted = select(along(has_mirror, axis, side.rank()), spectrum * 2.0, spectrum);
  return slice(transform(counted, axis, true), side.rank() - 1, 0, 1);
}

Results dft(Call& call) {
  const Value x = as_complex(call.input(0, float_types));
  const int64_t given =
      call.opset() < 20 ? call.integer("axis", 1) : (call.optional_input(2) ? call.size(2).force() : -2);
  const int axis = resolve_axis(given, x.rank());
  check(axis < x.rank() - 1, "axis {} holds the real and imaginary parts", given);
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  const Dim length =
      call.optional_input(1) ? call.size(1) : (inverse && onesided ? 2 * (x.size(axis) - 1) : x.size(axis));
  check(length > 0, "the length is {}, but must be 1 or more", length);
  const DataType type = call.input(0).type();
  if (inverse && onesided) return cast(from_one_side(x, axis, length), type);
  const Value y = spectrum_of(with_length(x, axis, length), axis, inverse, same(call.input(0).shape().back(), 1));
  return cast(onesided ? one_side(y, axis) : y, type);
}

Results stft(Call& call) {
  const Value given = call.input(0, float_types);
  // PyTorch leaves out a real signal's last axis.
  const Value x = as_complex(given.rank() == 2 ? with_new_axis(given, 2) : ranked_input(call, 0, 3));
  const int64_t step = call.size(1).force();
  const Value window = call.optional_input(2, {given.type()});
  const Dim length = call.optional_input(3) ? call.size(3) : (window ? product(window.shape()) : x.size(1));
  ops::check_shape({window, "window"}, {length});
  check(step > 0, "frame_step is {}, but must be 1 or more", step);
  check(length > 0 && length <= x.size(1), "a frame has {} samples, but the signal is {}", length, given.tensor_type());
  const Value frames = view(x, {ir::loop(0), ir::loop(1) * step + ir::loop(2), ir::loop(3)},
                            {x.size(0), (x.size(1) - length) / step + 1, length, 2});
  // The transform applies the window. Rounded products could cancel to a bin of exactly 0, whose phase a vocoder would
  // then compute as 0 / 0.
  const Value spectra = spectrum_of(frames, 2, false, given.rank() == 2 || same(given.size(2), 1), window);
  return cast(call.flag("onesided", true) ? one_side(spectra, 2) : spectra, given.type());
}

// a - b cos(t) + c cos(2t), as t goes once around.
Value cosine_window(Call& call, double a, double b, double c = 0) {
  const Dim length = call.size(0);
  const Value steps = cast(positions(call.graph(), length), float64);
  const Value t =
      steps * (2 * std::numbers::pi) / size_like(steps, call.flag("periodic", true) ? length : max(length - 1, 1));
  const Value window = a - map(ScalarOp::cos, t) * b;
  return cast(c == 0 ? window : window + map(ScalarOp::cos, t * 2.0) * c,
              type_attribute(call, "output_datatype", float32));
}

Results hann_window(Call& call) { return cosine_window(call, 0.5, 0.5); }
Results blackman_window(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

Results hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46);
  return cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F));
}

// Triangles whose corners are evenly spaced in ln(1 + hertz / 700), each moved down to a whole bin.
Results mel_weight_matrix(Call& call) {
  const Dim bands = call.size(0);
  const auto number = [&](int position) { return cast(call.scalar_input(position, number_types), float64); };
  const auto pitch = [&](int position) { return map(ScalarOp::log1p, number(position) / 700.0); };
  const Value pitches =
      cast(positions(call.graph(), bands + 2), float64) * ((pitch(4) - pitch(3)) / (number(0) + 2.0)) + pitch(3);
  const Value corners = map(ScalarOp::floor, map(ScalarOp::expm1, pitches) * 700.0 * (number(1) + 1.0) / number(2));
  const Value low = slice(corners, 0, 0, bands);
  const Value peak = slice(corners, 0, 1, bands);
  const Value high = slice(corners, 0, 2, bands);
  const Value bin = with_new_axis(cast(positions(call.graph(), call.size(1) / 2 + 1), float64), 1);
  const Value slope = select(is_less(bin, peak), (bin - low) / (peak - low), (high - bin) / (high - peak));
  return cast(select(is_equal(bin, peak), 1.0, max(slope, 0.0)), type_attribute(call, "output_datatype", float32));
}

}  // namespace

Value spectrum_behind(Value value) {
  value = before_casts(value);
  while (keeps_phase(value)) value = before_casts(value.operand(0));
  return is_spectrum(value) ? value : Value();
}

Family signal_importers() {
  return {
      {"BlackmanWindow", blackman_window},    {"DFT", dft},
      {"HammingWindow", hamming_window},      {"HannWindow", hann_window},
      {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft},
  };
}

}  // namespace weft::onnx
