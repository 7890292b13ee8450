#include "photograph.h"

#include <libexif/exif-data.h>
#include <stb_image.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <set>
#include <span>
#include <stdexcept>
#include <system_error>
#include <vector>

namespace {

constexpr int colours = 3;

// uint8[1,height,width,3]
weft::Tensor decode(const weft::Context& context, const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_file(file.get(), &width, &height, nullptr, colours), stbi_image_free);
  if (!pixels) {
    throw std::runtime_error(path.string() + ": not a whole JPEG, PNG, BMP or GIF picture: " + stbi_failure_reason());
  }
  const weft::Tensor picture = context.create_tensor({weft::uint8, {1, height, width, colours}}, {.writable = true});
  context.write_tensor(picture, std::as_bytes(std::span(pixels.get(), picture.descriptor().byte_length())));
  return picture;
}

// How a camera was held, from 1 to 8 as in EXIF. 1 is upright.
int orientation_of(const std::filesystem::path& path) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(exif_data_new_from_file(path.c_str()), exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation <= 8 ? orientation : 1;
}

// `image` is [1,3,height,width].
weft::Operand upright(weft::GraphBuilder& builder, weft::Operand image, int orientation) {
  if (orientation >= 5) image = builder.transpose(image, {.permutation = {{0, 1, 3, 2}}});
  std::vector<int> mirrored;
  if (std::set{3, 4, 7, 8}.contains(orientation)) mirrored.push_back(2);
  if (std::set{2, 3, 6, 7}.contains(orientation)) mirrored.push_back(3);
  return builder.reverse(image, {.axes = mirrored});
}

}  // namespace

weft::Tensor load_photograph(const weft::Context& context, const std::filesystem::path& path, int64_t side) {
  const weft::Tensor picture = decode(context, path);
  const int64_t height = picture.descriptor().shape[1];
  const int64_t width = picture.descriptor().shape[2];
  const int64_t crop = std::max<int64_t>(1, std::min(height, width) * 7 / 8);
  // Interpolation alone would skip most pixels of a large picture, so blocks of them are averaged first.
  const int64_t block = std::max<int64_t>(1, crop / side);

  weft::GraphBuilder builder(context);
  const auto per_colour = [&](std::array<float, colours> values) {
    return builder.constant({weft::float32, {colours, 1, 1}}, std::as_bytes(std::span(values)));
  };
  weft::Operand x = builder.input("picture", picture.descriptor());
  x = builder.slice(x, {0, (height - crop) / 2, (width - crop) / 2, 0}, {1, crop, crop, colours});
  x = builder.cast(builder.transpose(x, {.permutation = {{0, 3, 1, 2}}}), weft::float32);
  x = builder.average_pool2d(x, {.window_dimensions = {{block, block}}, .strides = {block, block}});
  x = builder.resample2d(x, {.mode = weft::InterpolationMode::linear, .sizes = {{side, side}}});
  x = upright(builder, x, orientation_of(path));
  x = builder.sub(x, per_colour({123.675F, 116.28F, 103.53F}));  // ImageNet's means and deviations.
  x = builder.div(x, per_colour({58.395F, 57.12F, 57.375F}));
  return context.run(builder.build({{"image", x}}), {{"picture", picture}}).front();
}
