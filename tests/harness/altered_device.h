// A real device with other traits, which counts what is asked of it.
#pragma once

#include <algorithm>
#include <atomic>

#include "backends/gpu/device.h"
#include "weft/error.h"

namespace weft::harness {

// The first device of "cuda" or "opencl".
gpu::Device& open_device(const std::string& backend);

class AlteredDevice final : public gpu::Device {
 public:
  explicit AlteredDevice(gpu::Device& real) : altered(real.traits()), identity(real.compiler_identity()), real_(real) {}

  const std::string& name() const override { return real_.name(); }
  const std::string& compiler_identity() const override { return identity; }
  const gpu::Traits& traits() const override { return altered; }

  std::string compile(const std::string& source) override {
    ++compilations;
    return real_.compile(source);
  }
  std::unique_ptr<gpu::Kernel> load(std::string_view binary) override {
    if (refuses_next_binary.exchange(false)) throw Error(ErrorKind::unsupported, "the binary is invalid");
    std::unique_ptr<gpu::Kernel> kernel = real_.load(binary);
    kernel->group_size = std::min(kernel->group_size, kernel_group_size);
    return kernel;
  }

  std::unique_ptr<gpu::Allocation> allocate(size_t bytes, gpu::Placement placement) override {
    return real_.allocate(bytes, placement);
  }
  std::unique_ptr<gpu::Allocation> borrow(void* pointer, size_t bytes) override { return real_.borrow(pointer, bytes); }
  std::byte* pointer_to(gpu::Address address) override { return real_.pointer_to(address); }
  void clear(gpu::Address start, size_t bytes) override { real_.clear(start, bytes); }
  void write(gpu::Address to, std::span<const std::byte> bytes) override {
    transferred += bytes.size();
    real_.write(to, bytes);
  }
  void read(gpu::Address from, std::span<std::byte> bytes) override {
    transferred += bytes.size();
    real_.read(from, bytes);
  }
  void copy(gpu::Address to, gpu::Address from, size_t bytes) override { real_.copy(to, from, bytes); }

  std::unique_ptr<gpu::Recording> record() override { return std::make_unique<CountedRecording>(*this); }
  void finish() override { real_.finish(); }

  gpu::Traits altered;
  std::string identity;
  int kernel_group_size = gpu::max_group_size;
  std::atomic<int> largest_group = 0;  // Of the last recording.
  std::atomic<bool> refuses_next_binary = false;
  std::atomic<int> compilations = 0;
  std::atomic<size_t> transferred = 0;  // Bytes, to or from the host.
  std::atomic<size_t> last_recording_length = 0;

 private:
  class CountedRecording final : public gpu::Recording {
   public:
    explicit CountedRecording(AlteredDevice& device) : device_(device), real_(device.real_.record()) {}

    void set(std::vector<gpu::Launch> launches) override {
      device_.last_recording_length = launches.size();
      if (!launches.empty()) device_.largest_group = std::ranges::max(launches, {}, &gpu::Launch::threads).threads;
      real_->set(std::move(launches));
    }
    void replay() override { real_->replay(); }

   private:
    AlteredDevice& device_;
    std::unique_ptr<gpu::Recording> real_;
  };

  gpu::Device& real_;
};

}  // namespace weft::harness
