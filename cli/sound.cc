#include "sound.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <numeric>
#include <vector>

#include "base/budget.h"
#include "base/error.h"
#include "base/shared_library.h"

namespace weft::cli {
namespace {

// The layouts of libsndfile's SF_INFO and SF_VIRTUAL_IO.
struct SoundFormat {
  int64_t frames = 0;
  int rate = 0;
  int channels = 0;
  int format = 0;
  int sections = 0;
  int is_seekable = 0;
};

struct Cursor {
  std::span<const std::byte> file;
  int64_t offset = 0;
};

struct Callbacks {
  int64_t (*length)(Cursor*) = [](Cursor* cursor) -> int64_t { return std::ssize(cursor->file); };
  int64_t (*seek)(int64_t, int, Cursor*) = [](int64_t offset, int whence, Cursor* cursor) {
    const int64_t size = std::ssize(cursor->file);
    const int64_t start = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? cursor->offset : size);
    return cursor->offset = start + std::clamp(offset, -start, size - start);
  };
  int64_t (*read)(std::byte*, int64_t, Cursor*) = [](std::byte* into, int64_t count, Cursor* cursor) {
    count = std::clamp<int64_t>(count, 0, std::ssize(cursor->file) - cursor->offset);
    std::copy_n(cursor->file.data() + cursor->offset, count, into);
    cursor->offset += count;
    return count;
  };
  void* write = nullptr;
  int64_t (*tell)(Cursor*) = [](Cursor* cursor) { return cursor->offset; };
};

struct Sound {
  SoundFormat format;
  std::vector<float, BudgetAllocator<float>> mono;  // From -1 to 1.
};

// libsndfile would read what there is of a WAV file. Programs that write to a pipe state a length near 2^31 or 2^32.
void check_is_whole(std::span<const std::byte> file) {
  constexpr int64_t unknown_from = 0x7fff0000;
  const int64_t stated = file[0] == std::byte{'R'} ? Scalar::load(uint32, file.data(), 1).integer() : 0;
  if (stated > std::ssize(file) && stated < unknown_from)
    fail(ErrorKind::invalid_file, "the sound is damaged or cut short: it has {} of {} bytes", file.size(), stated + 8);
}

Sound decode_sound(std::span<const std::byte> file) {
  check_is_whole(file);
  const SharedLibrary library(
      {"libsndfile",
       {"WEFT_SNDFILE_LIBRARY"},
       {{"libsndfile.so.1", "sndfile.dll", "libsndfile.1.dylib"}},
       {{"_soundfile_data/libsndfile*.so", "_soundfile_data/libsndfile*.dll", "_soundfile_data/libsndfile*.dylib"}},
       "install the system's libsndfile1 or the Python package soundfile"});
  void* (*open)(Callbacks*, int, SoundFormat*, Cursor*) = nullptr;
  int64_t (*read)(void*, float*, int64_t) = nullptr;
  const char* (*last_error)(void*) = nullptr;
  int (*close)(void*) = nullptr;
  library.find("sf_open_virtual", open);
  library.find("sf_readf_float", read);
  library.find("sf_strerror", last_error);
  library.find("sf_close", close);

  constexpr int to_read = 0x10;
  constexpr int64_t frames_at_once = 4096;
  Callbacks callbacks;
  Cursor cursor{file};
  Sound sound;
  const std::unique_ptr<void, int (*)(void*)> stream(open(&callbacks, to_read, &sound.format, &cursor), close);
  if (!stream) fail(ErrorKind::invalid_file, "the sound is damaged or cut short ({})", last_error(nullptr));
  const int channels = sound.format.channels;
  std::vector<float> frames(frames_at_once * channels);
  while (const int64_t count = read(stream.get(), frames.data(), frames_at_once)) {
    for (const float* frame = frames.data(); frame < frames.data() + count * channels; frame += channels)
      sound.mono.push_back(std::accumulate(frame, frame + channels, 0.0F) / channels);
  }
  if (sound.format.frames != INT64_MAX && std::ssize(sound.mono) < sound.format.frames)
    fail(ErrorKind::invalid_file, "the sound is damaged or cut short: it has {} of {} samples", sound.mono.size(),
         sound.format.frames);
  if (sound.mono.empty()) fail(ErrorKind::invalid_file, "the sound has no samples");
  return sound;
}

// The last axis that is not 1. No other may be known to be longer.
size_t axis_of_samples(const Port& port) {
  const std::vector<Dimension> shape = port.shape.value_or(std::vector<Dimension>());
  size_t end = shape.size();
  while (end > 0 && shape[end - 1].size == 1) --end;
  // [batch,frames,80] is a spectrogram, so beside a static length only a batch may be dynamic.
  const auto is_one = [&](const Dimension& dimension) {
    return dimension.size ? dimension.size == 1 : &dimension == shape.data() || !shape[end - 1].size;
  };
  const bool has_type = is_float(port.data_type) || port.data_type == int16;
  if (has_type && end > 0 && std::all_of(shape.begin(), shape.begin() + end - 1, is_one)) return end - 1;
  fail(ErrorKind::invalid_argument,
       "input {} is {}, but a waveform is one row of floats or int16; give features, such as a spectrogram, as .npy",
       quote(port.name), port);
}

}  // namespace

bool is_sound(std::string_view file) {
  return file.starts_with("fLaC") || (file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WAVE");
}

Fitted fit_sound(std::span<const std::byte> file, const Port& port, const Metadata& metadata) {
  const size_t axis = axis_of_samples(port);
  const Sound sound = decode_sound(file);
  const int rate = sound.format.rate;
  for (const auto& [key, value] : metadata.properties) {
    if (int64_t wanted = 0; key == "sample_rate" && parse_number(value, wanted) && wanted != rate)
      fail(ErrorKind::invalid_argument, "the sound has {} Hz, but the model's sample_rate is {}; resample it first",
           rate, wanted);
  }
  const int64_t recorded = std::ssize(sound.mono);
  std::vector<int64_t> shape(port.shape.value().size(), 1);
  const int64_t length = shape[axis] = port.shape.value()[axis].size.value_or(recorded);
  const bool is_integer = port.data_type == int16;
  const auto sample = [&](int64_t index) {
    const double level = index < recorded ? sound.mono[index] : 0;
    return Scalar::from_real(port.data_type, is_integer ? std::nearbyint(level * 0x1p15) : level);
  };
  std::string account = format("{} samples at {} Hz, not resampled", recorded, rate);
  if (sound.format.channels > 1) account += format(", {} channels mixed to one", sound.format.channels);
  if (length != recorded) account += format(", {} to {}", length < recorded ? "cut" : "padded with silence", length);
  return {Constant::generate({port.data_type, shape}, sample),
          account + (is_integer ? ", as int16" : ", with a full scale of 1")};
}

}  // namespace weft::cli
