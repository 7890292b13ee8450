#include "backends/gpu/cuda/device.h"

#include <array>
#include <map>
#include <mutex>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/cuda/compiler.h"
#include "backends/gpu/source/kernel.h"
#include "base/error.h"

namespace weft::gpu::cuda {
namespace {

Handle stream() { return reinterpret_cast<Handle>(this_threads_stream); }  // NOLINT(performance-no-int-to-ptr)

// Makes a context current for a scope, and so leaves a program's own use of CUDA as it was.
class Current {
 public:
  explicit Current(Handle context) : is_pushed_(driver().cuCtxPushCurrent_v2(context) == 0) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    Handle popped = nullptr;
    if (is_pushed_) driver().cuCtxPopCurrent_v2(&popped);
  }

 private:
  bool is_pushed_;
};

// Something of the driver's, which `release` frees.
template <class Value>
class Owned {
 public:
  Owned(Handle context, Result (*release)(Value)) : context(context), release_(release) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    const Current current(context);
    if (value != Value{}) release_(value);
  }

  Handle context;
  Value value{};

 private:
  Result (*release_)(Value);
};

struct CudaAllocation final : Allocation {
  explicit CudaAllocation(Handle context) : memory(context, driver().cuMemFree_v2) {}
  Owned<DevicePointer> memory;
};

struct CudaKernel final : Kernel {
  explicit CudaKernel(Handle context) : module(context, driver().cuModuleUnload) {}
  Owned<Handle> module;
  Handle function = nullptr;
};

struct CudaRecording final : Recording {
  explicit CudaRecording(Handle context) : graph(context, driver().cuGraphExecDestroy) {}

  void replay() override {
    const Current current(graph.context);
    if (graph.value != nullptr) check(driver().cuGraphLaunch(graph.value, stream()), "launch a graph");
  }

  Owned<Handle> graph;
};

DevicePointer pointer_to(Address address) {
  const auto* allocation = static_cast<const CudaAllocation*>(address.allocation);
  return allocation != nullptr ? allocation->memory.value + address.offset : 0;
}

Result enqueue(const Launch& launch, Handle into) {
  std::vector<uint64_t> arguments;
  for (const Address address : launch.pointers) arguments.push_back(pointer_to(address));
  arguments.insert(arguments.end(), launch.numbers.begin(), launch.numbers.end());
  std::vector<void*> addresses;
  for (uint64_t& argument : arguments) addresses.push_back(&argument);
  return driver().cuLaunchKernel(static_cast<const CudaKernel&>(*launch.kernel).function, launch.groups, 1, 1,
                                 launch.threads, 1, 1, 0, into, addresses.data(), nullptr);
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) {
    check(api_.cuInit(0), "start");
    int count = 0;
    check(api_.cuDeviceGetCount(&count), "count its devices");
    if (index >= count) fail(ErrorKind::unsupported, "there is no CUDA device {}; this machine has {}", index, count);
    int device = 0;
    check(api_.cuDeviceGet(&device, index), "open the device");
    const auto attribute = [&](int which) {
      int value = 0;
      check(api_.cuDeviceGetAttribute(&value, which, device), "describe the device");
      return value;
    };
    std::array<char, 256> name{};
    check(api_.cuDeviceGetName(name.data(), name.size() - 1, device), "name the device");
    int version = 0;
    check(api_.cuDriverGetVersion(&version), "give its version");
    name_ = name.data();
    architecture_ = 10 * attribute(attribute_major_version) + attribute(attribute_minor_version);
    identity_ = format("{}, driver {}, {}", name_, version, cuda::compiler_identity(architecture_));
    traits_ = {.units = attribute(attribute_units), .shared_bytes = 48 << 10};
    check(api_.cuDevicePrimaryCtxRetain(&context_, device), "make a context");
  }

  const std::string& name() const override { return name_; }
  const std::string& compiler_identity() const override { return identity_; }
  const Traits& traits() const override { return traits_; }

  std::string compile(const std::string& source) override { return cuda::compile(source, architecture_).binary; }

  std::unique_ptr<Kernel> load(std::string_view binary) override {
    const Current current(context_);
    auto kernel = std::make_unique<CudaKernel>(context_);
    check(api_.cuModuleLoadData(&kernel->module.value, binary.data()),
          "load a kernel (is NVRTC newer than the driver?)");
    check(api_.cuModuleGetFunction(&kernel->function, kernel->module.value, kernel_name), "find a kernel");
    return kernel;
  }

  std::unique_ptr<Allocation> allocate(size_t bytes) override {
    const Current current(context_);
    auto allocation = std::make_unique<CudaAllocation>(context_);
    check(api_.cuMemAlloc_v2(&allocation->memory.value, bytes),
          format("allocate {} bytes on {}", bytes, name_).c_str());
    return allocation;
  }

  void clear(const Allocation& allocation, size_t bytes) override {
    const Current current(context_);
    check(api_.cuMemsetD8Async(pointer_to({&allocation}), 0, bytes, stream()), "clear memory");
  }

  void write(Address to, std::span<const std::byte> bytes) override {
    const Current current(context_);
    check(api_.cuMemcpyHtoDAsync_v2(pointer_to(to), bytes.data(), bytes.size(), stream()), "copy to the device");
  }

  void read(Address from, std::span<std::byte> bytes) override {
    const Current current(context_);
    check(api_.cuMemcpyDtoHAsync_v2(bytes.data(), pointer_to(from), bytes.size(), stream()), "copy from the device");
  }

  void copy(Address to, Address from, size_t bytes) override {
    const Current current(context_);
    check(api_.cuMemcpyDtoDAsync_v2(pointer_to(to), pointer_to(from), bytes, stream()), "copy on the device");
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    const Current current(context_);
    auto recording = std::make_unique<CudaRecording>(context_);
    if (launches.empty()) return recording;
    // While a blocking stream is captured, no thread of the program may use the default stream.
    Owned<Handle> captured(context_, api_.cuStreamDestroy_v2);
    check(api_.cuStreamCreate(&captured.value, non_blocking_stream), "make a stream");
    check(api_.cuStreamBeginCapture_v2(captured.value, capture_on_this_thread), "start a graph");
    Result result = 0;  // The capture must end even if a launch is refused.
    for (size_t index = 0; result == 0 && index < launches.size(); ++index) {
      result = enqueue(launches[index], captured.value);
    }
    Owned<Handle> graph(context_, api_.cuGraphDestroy);
    const Result ending = api_.cuStreamEndCapture(captured.value, &graph.value);
    check(result != 0 ? result : ending, "record a graph");
    check(api_.cuGraphInstantiateWithFlags(&recording->graph.value, graph.value, 0), "instantiate a graph");
    return recording;
  }

  void finish() override {
    const Current current(context_);
    check(api_.cuStreamSynchronize(stream()), "finish a run");
  }

 private:
  const DriverApi& api_ = driver();
  Handle context_ = nullptr;
  int architecture_ = 0;
  std::string name_;
  std::string identity_;
  Traits traits_;
};

}  // namespace

Device& open_device(int index) {
  static std::mutex mutex;
  // Never destroyed, since a static object of the user's may still hold a tensor.
  static auto& devices = *new std::map<int, CudaDevice>;
  const std::scoped_lock lock(mutex);
  return devices.try_emplace(index, index).first->second;
}

}  // namespace weft::gpu::cuda
