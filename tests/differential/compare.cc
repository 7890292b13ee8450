#include "differential/compare.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backends/cpu/backend.h"
#include "backends/cpu/run/sharing_trials.h"
#include "backends/cpu/run/storages.h"
#include "backends/gpu/backend.h"
#include "backends/reference/backend.h"
#include "base/error.h"
#include "base/os/processors.h"
#include "base/workers.h"
#include "differential/guard_pages.h"
#include "harness/altered_device.h"
#include "harness/array.h"
#include "harness/backends.h"
#include "ir/printer.h"

namespace weft::differential {
namespace {

class GuardedTensor {
 public:
  GuardedTensor(DataType type, size_t bytes)
      : type(type), elements(static_cast<std::byte*>(allocate_guarded(bytes, 1, Guard::after)), bytes) {
    std::ranges::fill(elements, std::byte{0x55});
  }
  GuardedTensor(const GuardedTensor&) = delete;
  GuardedTensor& operator=(const GuardedTensor&) = delete;
  ~GuardedTensor() { free_guarded(elements.data()); }

  DataType type;
  std::span<std::byte> elements;
};

using GuardedTensors = std::deque<GuardedTensor>;

// One graph, compiled by one backend.
class Compiled {
 public:
  Compiled(std::unique_ptr<Backend> backend, const Recipe& recipe, uint64_t seed, Data data)
      : seed_(seed), data_(data), backend_(std::move(backend)) {
    auto graph = std::make_unique<ir::Graph>();
    Maker maker(seed, data, *graph, tape_);
    graph->set_outputs(recipe(maker));
    for (const ir::Value input : graph->inputs()) inputs_.push_back(input.tensor_type());
    for (const ir::Value output : graph->outputs()) outputs_.push_back(output.tensor_type());
    Random others(seed);
    parameters_ = {maker.parameters(nullptr), maker.parameters(&others)};
    text = print(*graph);
    program_ = backend_->compile(std::move(graph), constants_);
    tape_.freeze();
    instance_ = program_->instantiate();
  }

  // Round 0 has the example's sizes and round 1 others. Nothing if the guards refuse those, or none is free.
  std::optional<GuardedTensors> run(int round) {
    if ((round > 0 && parameters_[round].empty()) || !tape_.replay(parameters_[round], sizes_)) return std::nullopt;
    std::vector<void*> input_data;
    std::vector<void*> output_data;
    Random random(seed_);
    const GuardedTensors inputs = allocate(inputs_, input_data);
    for (const GuardedTensor& input : inputs) fill(input.type, input.elements, data_, random);
    GuardedTensors outputs = allocate(outputs_, output_data);
    instance_->bind(sizes_);
    instance_->run({input_data, output_data});
    return outputs;
  }

  std::string plan() {
    tape_.replay(parameters_[0], sizes_);
    instance_->bind(sizes_);
    return instance_->describe();
  }

  size_t arena_bytes() {
    plan();
    return instance_->arena_bytes();
  }

  std::string text;

 private:
  GuardedTensors allocate(const std::vector<ir::TensorType>& types, std::vector<void*>& data) const {
    GuardedTensors tensors;
    for (const auto& [type, shape] : types) {
      const size_t bytes = OperandDescriptor{uint8, sizes_(shape)}.element_count() * element_size(type);
      data.push_back(tensors.emplace_back(type, bytes).elements.data());
    }
    return tensors;
  }

  uint64_t seed_;
  Data data_;
  ir::Tape tape_;
  ir::Sizes sizes_;
  std::vector<std::vector<int64_t>> parameters_;
  std::vector<ir::TensorType> inputs_;
  std::vector<ir::TensorType> outputs_;
  ConstantCache cache_;
  ConstantCache::Lease constants_{cache_};
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Program> program_;
  std::unique_ptr<Instance> instance_;
};

// Empty if there is none. Without a tolerance, the bits must be the same.
std::string first_difference(const GuardedTensors& actual, const GuardedTensors& expected,
                             const std::optional<Tolerance>& tolerance) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const std::span<const std::byte> bytes = expected[output].elements;
    if (std::memcmp(bytes.data(), actual[output].elements.data(), bytes.size()) == 0) continue;
    if (!tolerance) return format("output {} has other bits", output);
    const DataType type = expected[output].type;
    for (size_t index = 0; index < bytes.size() / element_size(type); ++index) {
      const Scalar got = Scalar::load(type, actual[output].elements.data(), index);
      const Scalar wanted = Scalar::load(type, bytes.data(), index);
      if (got == wanted || (is_float(type) && harness::ulp_distance(got, wanted) <= tolerance->ulps)) continue;
      const auto real = [](Scalar number) { return number.cast(float64).real(); };
      if ((is_float(type) || tolerance->absolute > 0) && std::abs(real(got) - real(wanted)) <= tolerance->absolute)
        continue;
      return format("element {} of output {} is {}, not {}", index, output, got, wanted);
    }
  }
  return {};
}

int scaled(int seeds) {
  const char* factor = std::getenv("WEFT_TRIALS");
  return static_cast<int>(std::ceil(seeds * (factor != nullptr ? std::stod(factor) : 1)));
}

// Small tensors reach the kernels of large ones on a device that seems to be another.
void alter(gpu::Traits& traits, int seed) {
  traits.units = seed % 2 == 0 ? 1 : 100;
  if (seed % 3 == 1) traits.tiling = seed / 3;
  if (seed % 4 == 1) traits.splits = 2 + seed / 4 % 3;
  if (seed % 5 == 2) traits.least_specialised_work = 0;
  if (seed % 7 == 3) traits.largest_short_index = 0;
}

void compare_on_device(int seeds, const Recipe& recipe, Data data, const Tolerance& tolerance) {
  for (int seed = 0; seed < scaled(seeds); ++seed) {
    harness::AlteredDevice device(harness::open_device(harness::chosen_backend()));
    alter(device.altered, seed);
    Compiled model(reference::make_backend(), recipe, seed, data);
    SCOPED_TRACE(format("seed {}\n{}", seed, model.text));
    Compiled engine(gpu::make_backend(device, {os::allowed_processors(), tolerance.precision}), recipe, seed, data);
    for (const int round : {1, 0}) {
      const std::optional<GuardedTensors> expected = model.run(round);
      const std::optional<GuardedTensors> actual = engine.run(round);
      ASSERT_TRUE(actual || round > 0);
      if (!actual || !expected) continue;
      ASSERT_EQ(first_difference(*actual, *expected, tolerance), "") << "round " << round;
    }
  }
}

// With the reference backend or, if there is no tolerance, with the same kernels on one thread.
void compare(int seeds, const Recipe& recipe, Data data, const std::optional<Tolerance>& tolerance,
             const cpu::Kernels* only) {
  const Precision precision = tolerance ? tolerance->precision : Precision::standard;
  const auto tables = only != nullptr ? std::span<const cpu::Kernels* const>(&only, 1) : cpu::supported_kernels();
  for (int seed = 0; seed < scaled(seeds); ++seed) {
    std::array<std::optional<GuardedTensors>, 2> expected;
    for (const cpu::Kernels* kernels : tables) {
      if (!tolerance || !expected[0]) {
        Compiled model(tolerance ? reference::make_backend()
                                 : cpu::make_backend(std::make_shared<Workers>(1), precision, *kernels),
                       recipe, seed, data);
        expected = {model.run(0), model.run(1)};
      }
      const auto check_engine = [&](int threads, std::string_view manner) {
        Compiled engine(cpu::make_backend(std::make_shared<Workers>(threads), precision, *kernels,
                                          tolerance ? tolerance->skipped : std::vector<std::string>()),
                        recipe, seed, data);
        for (const int round : {1, 0}) {
          const std::optional<GuardedTensors> actual = engine.run(round);
          ASSERT_TRUE(actual || round > 0);
          if (!actual || !expected[round]) continue;
          ASSERT_EQ(first_difference(*actual, *expected[round], tolerance), "")
              << "seed " << seed << ", " << kernels->name << ", " << threads << " threads, round " << round << manner
              << "\n"
              << engine.text;
        }
      };
      ASSERT_NO_FATAL_FAILURE(check_engine(tolerance ? 1 + seed % 3 : 2 + seed % 4, ""));
      if (!tolerance || seed % 2 != 0) continue;
      // On one thread, whose scratch then has no neighbour.
      const cpu::StoragesApart apart;
      const GuardedAllocations guarded(seed % 8 == 6 ? Guard::before : Guard::after);
      ASSERT_NO_FATAL_FAILURE(check_engine(1, ", between guard pages"));
    }
  }
}

}  // namespace

void expect_like_reference(int seeds, const Recipe& recipe, Data data, const Tolerance& tolerance) {
  if (!harness::chosen_backend().empty()) return compare_on_device(seeds, recipe, data, tolerance);
  compare(seeds, recipe, data, tolerance, tolerance.kernels);
}

std::string plan_of(const Recipe& recipe, const Engine& engine, uint64_t seed, Data data) {
  return Compiled(cpu::make_backend(std::make_shared<Workers>(1), engine.precision, *engine.kernels, engine.skipped),
                  recipe, seed, data)
      .plan();
}

size_t arena_bytes_of(const Recipe& recipe, const Engine& engine, int threads, uint64_t seed) {
  return Compiled(
             cpu::make_backend(std::make_shared<Workers>(threads), engine.precision, *engine.kernels, engine.skipped),
             recipe, seed, Data::integers)
      .arena_bytes();
}

void expect_same_at_any_thread_count(int seeds, const Recipe& recipe, const cpu::Kernels* kernels) {
  if (!harness::chosen_backend().empty()) GTEST_SKIP() << "skipped: only the CPU engine has a thread count";
  compare(seeds, recipe, Data::reals, std::nullopt, kernels);
}

void expect_same_at_every_run(int seeds, const Recipe& recipe) {
  using cpu::SharingTrials;
  for (int seed = 0; seed < scaled(seeds); ++seed) {
    Compiled engine(cpu::make_backend(std::make_shared<Workers>(2), Precision::standard, *cpu::supported_kernels()[0]),
                    recipe, seed, Data::reals);
    const GuardedTensors first = engine.run(0).value();
    for (int run = 0; run < SharingTrials::first_rest + 2 * SharingTrials::timed_runs; ++run)
      ASSERT_EQ(first_difference(engine.run(0).value(), first, std::nullopt), "") << "run " << run << "\n"
                                                                                  << engine.text;
  }
}

}  // namespace weft::differential
