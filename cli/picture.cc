#include "picture.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#include <stb_image.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <set>

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/error.h"
#include "inspect/outline.h"
#include "tools/elements.h"
#include "weft/graph_builder.h"

namespace weft::cli {
namespace {

constexpr std::string_view png_signature = "\x89PNG";
constexpr std::string_view jpeg_signature = "\xff\xd8\xff";

// Which of a port's axes are which.
struct Layout {
  std::string_view name;
  int channels = 0;
  int height = 0;
};

Layout layout_of(const Port& port) {
  const std::vector<Dimension> shape = port.shape.value_or(std::vector<Dimension>());
  const int rank = static_cast<int>(shape.size());
  const auto has_channels = [&](int axis) { return std::set<int64_t>{1, 3, 4}.contains(shape[axis].size.value_or(0)); };
  if (rank == 3 || (rank == 4 && shape[0].size.value_or(1) == 1)) {
    if (has_channels(rank - 3) && !has_channels(rank - 1)) return {rank == 4 ? "NCHW" : "CHW", rank - 3, rank - 2};
    if (has_channels(rank - 1) && !has_channels(rank - 3)) return {rank == 4 ? "NHWC" : "HWC", rank - 1, rank - 3};
  }
  fail(ErrorKind::invalid_argument,
       "input {} is {}, but one picture needs a batch of 1, and 1, 3 or 4 channels before or after its height and "
       "width; --shape fixes a dynamic dimension",
       quote(port.name), port);
}

struct Decoded {
  Constant pixels;  // float32[1,channels,height,width], from 0 to 255 whatever the file's depth.
  bool has_lost_alpha = false;
};

// Unless the port has a fourth channel, what is transparent shows white, as in a viewer.
Decoded decode_picture(std::span<const std::byte> file, int channels) {
  constexpr int64_t max_pixels = int64_t{1} << 28;
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const int length = static_cast<int>(std::min<size_t>(file.size(), INT_MAX));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, length, &width, &height, nullptr) != 0 && int64_t{width} * height > max_pixels)
    fail(ErrorKind::unsupported, "the picture is {}x{}, and the limit is {} pixels", width, height, max_pixels);
  const int stored = channels == 1 ? 2 : 4;
  check_limit(&Limits::tensor_bytes, sizeof(float) * width * height * stored);
  const std::unique_ptr<stbi_us, void (*)(void*)> pixels(
      stbi_load_16_from_memory(bytes, length, &width, &height, nullptr, stored), stbi_image_free);
  if (!pixels) fail(ErrorKind::invalid_file, "the picture is damaged or cut short ({})", stbi_failure_reason());

  const int64_t count = int64_t{width} * height;
  Memory memory(sizeof(float) * count * channels);
  auto* planes = reinterpret_cast<float*>(memory.data());
  bool has_lost_alpha = false;
  for (int64_t index = 0; index < count; ++index) {
    const stbi_us* pixel = pixels.get() + index * stored;
    const float opacity = channels == stored ? 1 : pixel[stored - 1] / 65535.0F;
    has_lost_alpha = has_lost_alpha || opacity < 1;
    for (int channel = 0; channel < channels; ++channel)
      planes[channel * count + index] = pixel[channel] / 257.0F * opacity + 255 * (1 - opacity);
  }
  return {{{float32, {1, channels, height, width}}, std::move(memory)}, has_lost_alpha};
}

// How the camera was held, from 1 to 8 as in EXIF; 1 is upright. libexif's licence keeps it out of a static command.
int orientation_of(std::string_view jpeg) {
  constexpr size_t orientation_tag = 0x112;
  bool is_big_endian = true;
  const auto number = [&](std::string_view bytes, size_t at, size_t length) {
    size_t value = 0;
    for (size_t byte = 0; byte < length && at + length <= bytes.size(); ++byte)
      value = value << 8U | static_cast<unsigned char>(bytes[at + (is_big_endian ? byte : length - 1 - byte)]);
    return value;
  };
  // A segment is a marker and a length. The pixels begin at 0xffda.
  for (size_t at = 2; at + 10 < jpeg.size() && number(jpeg, at, 2) != 0xffda; at += 2 + number(jpeg, at + 2, 2)) {
    if (number(jpeg, at, 2) != 0xffe1 || jpeg.substr(at + 4, 4) != "Exif") continue;
    const std::string_view tiff = jpeg.substr(at + 10);
    is_big_endian = tiff.starts_with("MM");
    const size_t directory = number(tiff, 4, 4);
    for (size_t entry = 0; entry < number(tiff, directory, 2); ++entry) {
      const size_t start = directory + 2 + 12 * entry;
      const size_t value = number(tiff, start + 8, 2);
      if (number(tiff, start, 2) == orientation_tag && value >= 1 && value <= 8) return static_cast<int>(value);
    }
    break;
  }
  return 1;
}

class PictureFitter {
 public:
  PictureFitter(const Decoded& picture, std::string_view kind) : pixels_(picture.pixels), builder_(context_) {
    const std::vector<int64_t>& shape = pixels_.descriptor().shape;
    image_ = builder_.identity(builder_.input("pixels", pixels_.descriptor()));
    sizes_ = {shape[2], shape[3]};
    account_.push_back(
        format("a {} of {}x{}{}", kind, shape[3], shape[2], picture.has_lost_alpha ? ", laid on white" : ""));
  }

  void turn_upright(int orientation) {
    if (orientation == 1) return;
    if (orientation >= 5) {
      image_ = builder_.transpose(image_, {.permutation = {{0, 1, 3, 2}}});
      std::swap(sizes_[0], sizes_[1]);
    }
    std::vector<int> mirrored;
    if (std::set{3, 4, 7, 8}.contains(orientation)) mirrored.push_back(2);
    if (std::set{2, 3, 6, 7}.contains(orientation)) mirrored.push_back(3);
    image_ = builder_.reverse(image_, {.axes = mirrored});
    account_.emplace_back("turned upright");
  }

  void resize(const Dimension& height, const Dimension& width) {
    const std::array wanted{height.size.value_or(sizes_[0]), width.size.value_or(sizes_[1])};
    if (wanted == sizes_) return;
    // Interpolation alone would skip most pixels of a large picture. So it goes up to a multiple of the size, and
    // blocks of that are averaged.
    const auto block = [&](int axis) { return divide_up(sizes_[axis], std::max<int64_t>(1, wanted[axis])); };
    image_ = builder_.resample2d(
        image_, {.mode = InterpolationMode::linear, .sizes = {{wanted[0] * block(0), wanted[1] * block(1)}}});
    image_ =
        builder_.average_pool2d(image_, {.window_dimensions = {{block(0), block(1)}}, .strides = {block(0), block(1)}});
    sizes_ = wanted;
    account_.push_back(format("resized to {}x{}", wanted[1], wanted[0]));
  }

  // Gives whether the values are real numbers, which a quantised port has yet to encode.
  bool scale(const Port& port, const std::optional<Quantization>& quantization, const Normalization& normalization) {
    const auto& [means, deviations] = normalization;
    const bool normalizes = !means.empty() || !deviations.empty();
    // Most .tflite files quantise their input so that its integers are the pixels, whatever those stand for.
    const bool takes_pixels = !quantization || !normalizes;
    if (!is_float(port.data_type) && takes_pixels) {
      if (normalizes || bit_width(port.data_type) < 8 || port.data_type == boolean)
        fail(ErrorKind::invalid_argument, "input {} is {}, which cannot hold {}", quote(port.name), port,
             normalizes ? "what --mean and --std give" : "pixels");
      const bool is_shifted = port.data_type == int8;
      image_ = builder_.sub(builder_.round_even(image_), per_channel({is_shifted ? 128.0F : 0.0F}, ""));
      account_.emplace_back(is_shifted ? "from -128 to 127" : "from 0 to 255");
      if (quantization)
        account_.back() +=
            format(" (with the scale {}; --mean and --std would quantise it by that)", quantization->scales[0]);
      return false;
    }
    if (std::ranges::count(deviations, 0) > 0) fail(ErrorKind::invalid_argument, "--std cannot be 0");
    if (std::ranges::any_of(means, [](float mean) { return mean > 1; }))
      fail(ErrorKind::invalid_argument, "--mean and --std are for values from 0 to 1, so divide both by 255");
    image_ = builder_.div(image_, per_channel({255}, ""));
    if (!means.empty()) image_ = builder_.sub(image_, per_channel(means, "--mean"));
    if (!deviations.empty()) image_ = builder_.div(image_, per_channel(deviations, "--std"));
    account_.emplace_back(normalizes ? "from 0 to 1 and then normalised"
                                     : "from 0 to 1 (--mean and --std would normalise it)");
    return true;
  }

  Fitted finish(const Port& port, const Layout& layout, const std::optional<Quantization>& quantization) {
    std::vector<int64_t> shape(port.shape.value().size(), 1);
    std::ranges::copy(sizes_, shape.begin() + layout.height);
    shape[layout.channels] = channels();
    if (layout.channels > layout.height) image_ = builder_.transpose(image_, {.permutation = {{0, 2, 3, 1}}});
    const inspect::Arrays inputs{{"pixels", pixels_}};
    const Tensor result =
        context_.run(builder_.build({{"image", image_}}), inspect::tensors_of(context_, inputs)).front();
    const std::string_view colours = channels() == 1 ? "grey" : (channels() == 3 ? "RGB" : "RGBA");
    return {tools::recoded(Constant::copy_of({float32, shape}, result.bytes()), {}, {port.data_type, quantization}),
            format("{}, as {} in {}", join(account_, ", "), colours, layout.name)};
  }

 private:
  int64_t channels() const { return pixels_.descriptor().shape[1]; }

  Operand per_channel(const std::vector<float>& numbers, std::string_view option) {
    if (numbers.size() != 1 && std::ssize(numbers) != channels())
      fail(ErrorKind::invalid_argument, "{} has {} numbers, but the input has {} channels", option, numbers.size(),
           channels());
    return builder_.constant({float32, {std::ssize(numbers), 1, 1}}, std::as_bytes(std::span(numbers)));
  }

  Constant pixels_;
  Context context_{{"cpu", 1}};
  GraphBuilder builder_;
  Operand image_;  // float32[1,channels,height,width]
  std::array<int64_t, 2> sizes_{};
  std::vector<std::string> account_;
};

}  // namespace

bool is_picture(std::string_view file) { return file.starts_with(png_signature) || file.starts_with(jpeg_signature); }

Fitted fit_picture(std::span<const std::byte> file, const Port& port, const std::optional<Quantization>& quantization,
                   const Normalization& normalization) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const bool is_jpeg = text.starts_with(jpeg_signature);
  const Layout layout = layout_of(port);
  const std::vector<Dimension>& shape = port.shape.value();
  const int64_t channels = shape[layout.channels].size.value();
  PictureFitter fitter(decode_picture(file, static_cast<int>(channels)), is_jpeg ? "JPEG" : "PNG");
  if (is_jpeg) fitter.turn_upright(orientation_of(text));
  fitter.resize(shape[layout.height], shape[layout.height + 1]);
  const bool are_reals = fitter.scale(port, quantization, normalization);
  return fitter.finish(port, layout, are_reals ? quantization : std::nullopt);
}

}  // namespace weft::cli
