#include "backends/cpu/run/roofline.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "base/budget.h"
#include "base/function_ref.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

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

// Operations a second, on zeros that stay in the first-level cache.
double measure_peak(const GemmKernel& kernel) {
  const int64_t m = kernel.is_matrix_unit() ? kernel.mr : 48;
  const int64_t k = int64_t{64} * kernel.kr;
  const Memory zeros(64 << 10);
  const Memory sums(32 << 10);
  const std::vector<const void*> a(m, zeros.data());
  const GemmBlock block{.m = m,
                        .n = kernel.nr,
                        .k = k,
                        .a = a.data(),
                        .b = zeros.data(),
                        .ldb = kernel.nr,
                        .c = sums.data(),
                        .ldc = kernel.nr,
                        .packed_a = zeros.data(),
                        .packed_b = zeros.data()};
  if (kernel.enter != nullptr) kernel.enter();
  const double calls = best_rate(200, [&] { kernel.run(block); });
  if (kernel.leave != nullptr) kernel.leave();
  return 2 * GemmSize{m, kernel.nr, 1, k}.multiply_adds() * calls;
}

// Bytes a second, as a gemv reads them, which is the engine's fastest reader.
double measure_reading(const GemmKernel& gemv, int64_t bytes) {
  const Memory data(bytes);
  std::fill_n(data.as<float>(), bytes / sizeof(float), 1.0F);  // Or every page would be the same one.
  std::vector<float> sums(static_cast<size_t>(gemv.panels) * gemv.nr);
  const void* a = data.data();
  constexpr int64_t k = 16;
  const int64_t taps = bytes / (k * std::ssize(sums) * int64_t{sizeof(float)});
  const GemmBlock block{.m = 1,
                        .n = std::ssize(sums),
                        .taps = taps,
                        .k = k,
                        .a = &a,
                        .b = a,
                        .ldb = gemv.nr,
                        .panel_stride = taps * k * gemv.nr,
                        .c = sums.data()};
  return static_cast<double>(bytes) * best_rate(std::max<int64_t>((4 << 20) / bytes, 1), [&] { gemv.run(block); });
}

double remembered(const GemmKernel& kernel, int64_t bytes, FunctionRef<double()> measure) {
  static std::mutex mutex;
  static std::map<std::pair<const GemmKernel*, int64_t>, double> known;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find({&kernel, bytes}); found != known.end()) return found->second;
  const WithinBudget scope(Limits{});  // The memory that it reads is no model's.
  const double rate = measure();
  return known[{&kernel, bytes}] = rate;
}

double peak_rate(const GemmKernel& kernel) {
  return remembered(kernel, 0, [&] { return measure_peak(kernel); });
}

// When reading about that many bytes again and again.
double reading_rate(const Kernels& kernels, double bytes) {
  const GemmKernel& gemv = **std::ranges::find(kernels.gemms, "f32_gemv", &GemmKernel::kind);
  const auto size = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp(bytes, 0x1p14, 0x1p28))));
  return remembered(gemv, size, [&] { return measure_reading(gemv, size); });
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
double Roofline::least_seconds(const Step& step, double operations, const GemmKernel* kernel) const {
  double constants = 0;
  double others = 0;
  for (const Place& place : step.usual()) {
    if (place.storage != Place::positions) (plan_.storages[place.storage].data ? constants : others) += bytes_of(place);
  }
  const Kernels& kernels = *plan_.kernels;
  // Gemvs, dot products and depthwise kernels are held to the peak of float32.
  const bool is_own_peak = kernel != nullptr && kernel->mr > 3 && !kernel->pairs_terms;
  // Where adders are spare, two multiply-adds can do the work of three.
  const bool could_pair = kernels.cpu.has(feature::spare_adders) && (!is_own_peak || kernel == kernels.float_gemm);
  return std::max(constants / reading_rate(kernels, constant_bytes_) + others / reading_rate(kernels, others),
                  operations / peak_rate(is_own_peak ? *kernel : *kernels.float_gemm) / (could_pair ? 1.5 : 1));
}

}  // namespace weft::cpu
