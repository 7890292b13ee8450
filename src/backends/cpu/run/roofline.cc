#include "backends/cpu/run/roofline.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "base/budget.h"
#include "base/function_ref.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

constexpr int64_t depth = 64;

// Calls a second, in the fastest of a few bursts.
double best_rate(int64_t calls, FunctionRef<void()> work) {
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int burst = 0; burst < 5; ++burst) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t call = 0; call < calls; ++call) work();
    least = std::min<std::chrono::duration<double>>(least, std::chrono::steady_clock::now() - start);
  }
  return static_cast<double>(calls) / least.count();
}

// Every row and tap reads the same zeros.
double measure_peak(const Kernels& kernels, DataType factors) {
  Memory zeros(64 << 10);
  Memory sums(16 << 10);
  if (factors == float32) {
    const int rows = kernels.tile_rows(kernels.panel_vectors);
    const int64_t columns = int64_t{kernels.lanes} * kernels.panel_vectors;
    const std::vector<const float*> a(rows, zeros.as<float>());
    const Tile tile{a.data(), 0, 0, 16, depth, zeros.as<float>(), 0, sums.as<float>(), columns, columns};
    return 2.0 * rows * columns * 16 * depth * best_rate(100, [&] { kernels.tile(rows, kernels.panel_vectors)(tile); });
  }
  const NarrowKernels& narrow = kernels.narrow();
  constexpr int64_t rows = 12;
  const int64_t bytes = 2 * depth * NarrowPanel::word;
  const std::vector<const void*> a(rows, zeros.data());
  const std::vector<uint32_t> staged(rows * (2 * depth * narrow.staged_parts + 1));
  const NarrowPanel panel{a.data(),
                          0,
                          0,
                          1,
                          bytes,
                          zeros.as<int8_t>(),
                          sums.as<int32_t>(),
                          rows,
                          narrow.panel_width(),
                          zeros.as<int8_t>(),
                          0,
                          staged.data()};
  const NarrowKernel kernel = (factors == bfloat16 ? narrow.bfloat16 : narrow.bytes)(narrow.panel_vectors);
  return 2.0 * rows * panel.columns * bytes / element_size(factors) * best_rate(200, [&] { kernel(panel); });
}

// In bfloat16, on operands that stay in the first-level cache.
double measure_unit(const MatrixUnit& unit) {
  constexpr int64_t side = 2 * MatrixUnit::side;
  constexpr int64_t bytes = 1024;
  Memory zeros(side * bytes);
  Memory sums(side * side * sizeof(float));
  const NarrowPanel panel{nullptr, 0, 0, 1, bytes, zeros.as<int8_t>(), sums.as<int32_t>(), side, side, nullptr, 0};
  unit.claim();
  const double rate = side * side * bytes * best_rate(200, [&] { unit.bfloat16(panel, zeros.data()); });
  unit.release();
  return rate;
}

// As a product of one row does, which is the engine's fastest reader.
double measure_reading(const Kernels& kernels, int64_t bytes) {
  const int64_t columns = int64_t{kernels.lanes} * kernels.panel_vectors;
  Memory data(bytes);
  std::fill_n(data.as<float>(), bytes / sizeof(float), 1.0F);  // Or every page would be the same one.
  std::vector<float> sums(Kernels::streams * columns);
  const float* a = data.as<float>();
  constexpr int64_t terms = 16;
  const int64_t taps = bytes / (terms * std::ssize(sums) * int64_t{sizeof(float)});
  Tile tile{&a, 0, 0, taps, terms, a, columns, sums.data(), 0, std::ssize(sums)};
  tile.panel_stride = taps * terms * columns;
  return static_cast<double>(bytes) *
         best_rate(std::max<int64_t>((4 << 20) / bytes, 1), [&] { kernels.row_of_panels(tile); });
}

double remembered(const Kernels& kernels, int64_t key, FunctionRef<double()> measure) {
  static std::mutex mutex;
  static std::map<std::pair<const Kernels*, int64_t>, double> known;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find({&kernels, key}); found != known.end()) return found->second;
  const WithinBudget scope(Limits{});  // The memory that it reads is no model's.
  const double rate = measure();
  return known[{&kernels, key}] = rate;
}

// Operations a second.
double peak_rate(const Kernels& kernels, Arithmetic arithmetic) {
  const DataType factors = arithmetic.factors;
  if (arithmetic.parts == 0) {
    return remembered(kernels, static_cast<int64_t>(factors), [&] { return measure_peak(kernels, factors); });
  }
  const int products = arithmetic.parts * (arithmetic.parts + 1) / 2;
  return remembered(kernels, -1, [&] { return measure_unit(*kernels.matrix_unit); }) * (factors == int8 ? 2 : 1) /
         products;
}

// Bytes a second, when reading about that many again and again.
double reading_rate(const Kernels& kernels, double bytes) {
  const auto size = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp(bytes, 0x1p14, 0x1p28))));
  return remembered(kernels, size, [&] { return measure_reading(kernels, size); });
}

}  // namespace

Roofline::Roofline(const Plan& plan, const ir::Sizes& sizes) : plan_(plan), sizes_(sizes) {
  for (const Storage& storage : plan.storages) {
    if (storage.data) constant_bytes_ += static_cast<double>(storage.data->bytes().size());
  }
}

// Windows see an element many times, and a slice skips some. Compressed weights have no axes, and are read whole.
double Roofline::bytes_of(const Place& place) const {
  const std::optional<Constant>& data = plan_.storages[place.storage].data;
  double seen = 1;
  double reach = 1;
  for (const plan::Axis& axis : place.axes) {
    const auto size = static_cast<double>(sizes_(axis.size));
    const auto stride = static_cast<double>(std::abs(sizes_(axis.stride)));
    seen *= stride != 0 ? size : 1;
    reach += stride * std::max(size - 1, 0.0);
  }
  if (data && place.axes.empty()) return static_cast<double>(data->bytes().size());
  return std::min(seen, reach) * static_cast<double>(element_size(place.type));
}

// Constants come from wherever all of them together fit, and other tensors from where the step's own do.
double Roofline::least_seconds(const Step& step, double operations, Arithmetic arithmetic) const {
  double constants = 0;
  double others = 0;
  for (const Place& place : step.usual()) {
    if (place.storage != Place::positions) (plan_.storages[place.storage].data ? constants : others) += bytes_of(place);
  }
  const Kernels& kernels = *plan_.kernels;
  return std::max(constants / reading_rate(kernels, constant_bytes_) + others / reading_rate(kernels, others),
                  operations / peak_rate(kernels, arithmetic));
}

}  // namespace weft::cpu
