#include "backends/gpu/cuda/device.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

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
  ~Owned() { reset(); }

  void reset() {
    if (value == Value{}) return;
    const Current current(context);
    release_(std::exchange(value, {}));
  }

  Handle context;
  Value value{};

 private:
  Result (*release_)(Value);
};

// It owns one of the two kinds of memory, or neither.
struct CudaAllocation final : Allocation {
  explicit CudaAllocation(Handle context)
      : device_memory(context, driver().cuMemFree_v2), host_memory(context, driver().cuMemFreeHost) {}

  using Allocation::identify_by;
  std::byte* on_host() const override { return static_cast<std::byte*>(host_memory.value); }

  Owned<DevicePointer> device_memory;
  Owned<void*> host_memory;
  DevicePointer start = 0;
};

struct CudaKernel final : Kernel {
  explicit CudaKernel(Handle context) : module(context, driver().cuModuleUnload) {}
  Owned<Handle> module;
  Handle function = nullptr;
};

DevicePointer device_pointer(Address address) {
  const auto* allocation = static_cast<const CudaAllocation*>(address.allocation);
  return allocation != nullptr ? allocation->start + address.offset : 0;
}

// A chain of kernel nodes. It is built and not captured, since another thread's synchronisation would break a capture.
class CudaRecording final : public Recording {
 public:
  CudaRecording(Handle context, bool overlaps)
      : overlaps_(overlaps), graph_(context, api_.cuGraphDestroy), executable_(context, api_.cuGraphExecDestroy) {}

  void set(std::vector<Launch> launches) override {
    const Current current(graph_.context);
    const std::vector<Launch> before = std::exchange(launches_, {});  // After a failure it is built anew.
    if (launches.empty() || !std::ranges::equal(launches, before, {}, &Launch::kernel, &Launch::kernel)) {
      build(launches);
    } else {
      for (size_t index = 0; index < launches.size(); ++index) {
        if (launches[index] == before[index]) continue;
        const KernelNode node = node_for(launches[index]);
        check(api_.cuGraphExecKernelNodeSetParams_v2(executable_.value, nodes_[index], &node), "update a graph");
      }
    }
    launches_ = std::move(launches);
  }

  void replay() override {
    const Current current(graph_.context);
    if (!launches_.empty()) check(api_.cuGraphLaunch(executable_.value, stream()), "launch a graph");
  }

 private:
  // Valid until the next call.
  KernelNode node_for(const Launch& launch) {
    arguments_.clear();
    for (const Address address : launch.pointers) arguments_.push_back(device_pointer(address));
    arguments_.insert(arguments_.end(), launch.numbers.begin(), launch.numbers.end());
    addresses_.clear();
    for (uint64_t& argument : arguments_) addresses_.push_back(&argument);
    return {static_cast<const CudaKernel&>(*launch.kernel).function,
            {static_cast<unsigned>(launch.groups), 1, 1},
            {static_cast<unsigned>(launch.threads), 1, 1},
            static_cast<unsigned>(launch.shared_bytes),
            addresses_.data()};
  }

  void build(const std::vector<Launch>& launches) {
    executable_.reset();
    graph_.reset();
    if (launches.empty()) return;
    check(api_.cuGraphCreate(&graph_.value, 0), "start a graph");
    nodes_.assign(launches.size(), nullptr);
    for (size_t index = 0; index < launches.size(); ++index) {
      const KernelNode node = node_for(launches[index]);
      const Handle* previous = index > 0 ? &nodes_[index - 1] : nullptr;
      const bool follows = previous != nullptr && !overlaps_;
      check(api_.cuGraphAddKernelNode_v2(&nodes_[index], graph_.value, follows ? previous : nullptr, follows ? 1 : 0,
                                         &node),
            "add a kernel to a graph");
      if (previous == nullptr || follows) continue;
      check(api_.cuGraphAddDependencies_v2(graph_.value, previous, &nodes_[index], &programmatic_edge, 1),
            "order the kernels of a graph");
    }
    check(api_.cuGraphInstantiateWithFlags(&executable_.value, graph_.value, 0), "instantiate a graph");
  }

  const DriverApi& api_ = driver();
  bool overlaps_;  // Each kernel starts, and fetches its weights, while the one before it runs.
  std::vector<Launch> launches_;
  Owned<Handle> graph_;
  Owned<Handle> executable_;
  std::vector<Handle> nodes_;
  std::vector<uint64_t> arguments_;
  std::vector<void*> addresses_;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) : index_(index) {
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
    target_ = target_for(10 * attribute(attribute_major_version) + attribute(attribute_minor_version));
    identity_ = format("{}, driver {}, {}", name_, version, cuda::compiler_identity(target_));
    traits_ = {.units = attribute(attribute_units),
               .shared_bytes = static_cast<size_t>(attribute(attribute_group_shared_bytes)),
               .unit_shared_bytes = static_cast<size_t>(attribute(attribute_unit_shared_bytes)),
               .most_sums = 128,
               .has_shuffles = true,
               .has_async_copies = target_.architecture >= 80};
    if (target_.architecture >= 75) traits_.tensor_core_types = {float16};
    if (target_.architecture >= 80) traits_.tensor_core_types = {float16, bfloat16};
    check(api_.cuDevicePrimaryCtxRetain(&context_, device), "make a context");
  }

  const std::string& name() const override { return name_; }
  const std::string& compiler_identity() const override { return identity_; }
  const Traits& traits() const override { return traits_; }

  std::string compile(const std::string& source) override { return cuda::compile(source, target_).binary; }

  std::unique_ptr<Kernel> load(std::string_view binary) override {
    const Current current(context_);
    auto kernel = std::make_unique<CudaKernel>(context_);
    check(api_.cuModuleLoadData(&kernel->module.value, binary.data()),
          "load a kernel (is NVRTC newer than the driver?)");
    check(api_.cuModuleGetFunction(&kernel->function, kernel->module.value, kernel_name), "find a kernel");
    int taken = 0;
    check(api_.cuFuncGetAttribute(&taken, function_static_shared_bytes, kernel->function), "describe a kernel");
    check(api_.cuFuncSetAttribute(kernel->function, function_dynamic_shared_bytes,
                                  static_cast<int>(traits_.shared_bytes) - taken),
          "give a kernel its shared memory");
    return kernel;
  }

  std::unique_ptr<Allocation> allocate(size_t bytes, Placement placement) override {
    const Current current(context_);
    auto made = std::make_unique<CudaAllocation>(context_);
    const std::string action = format("allocate {} bytes on {}", bytes, name_);
    if (placement == Placement::device) {
      check(api_.cuMemAlloc_v2(&made->device_memory.value, bytes), action.c_str());
      made->start = made->device_memory.value;
    } else {
      check(api_.cuMemHostAlloc(&made->host_memory.value, bytes, mapped_to_device), action.c_str());
      check(api_.cuMemHostGetDevicePointer_v2(&made->start, made->host_memory.value, 0), action.c_str());
    }
    return made;
  }

  std::unique_ptr<Allocation> borrow(void* pointer, size_t bytes) override {
    auto borrowed = std::make_unique<CudaAllocation>(context_);
    borrowed->start = reinterpret_cast<uintptr_t>(pointer);
    borrowed->identify_by(pointer);
    // A kernel that was given any other would take the whole context with it.
    const Current current(context_);
    for (const DevicePointer byte : {borrowed->start, borrowed->start + bytes - 1}) {
      int owner = -1;
      if (bytes > 0 && (api_.cuPointerGetAttribute(&owner, pointer_device, byte) != 0 || owner != index_))
        fail(ErrorKind::invalid_argument, "the data does not lie in the memory of CUDA device {}", index_);
    }
    return borrowed;
  }

  std::byte* pointer_to(Address address) override {
    return reinterpret_cast<std::byte*>(device_pointer(address));  // NOLINT(performance-no-int-to-ptr)
  }

  void clear(Address start, size_t bytes) override {
    const Current current(context_);
    check(api_.cuMemsetD8Async(device_pointer(start), 0, bytes, stream()), "clear memory");
  }

  void write(Address to, std::span<const std::byte> bytes) override {
    const Current current(context_);
    check(api_.cuMemcpyHtoDAsync_v2(device_pointer(to), bytes.data(), bytes.size(), stream()), "copy to the device");
  }

  void read(Address from, std::span<std::byte> bytes) override {
    const Current current(context_);
    check(api_.cuMemcpyDtoHAsync_v2(bytes.data(), device_pointer(from), bytes.size(), stream()),
          "copy from the device");
  }

  void copy(Address to, Address from, size_t bytes) override {
    const Current current(context_);
    check(api_.cuMemcpyDtoDAsync_v2(device_pointer(to), device_pointer(from), bytes, stream()), "copy on the device");
  }

  std::unique_ptr<Recording> record() override {
    return std::make_unique<CudaRecording>(context_,
                                           target_.architecture >= 90 && api_.cuGraphAddDependencies_v2 != nullptr);
  }

  void finish() override {
    const Current current(context_);
    check(api_.cuStreamSynchronize(stream()), "finish a run");
  }

 private:
  const DriverApi& api_ = driver();
  int index_;
  Handle context_ = nullptr;
  Target target_;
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
