#include "backends/gpu/cuda/device.h"

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/source/kernel.h"
#include "base/error.h"

namespace weft::gpu::cuda {
namespace {

constexpr std::string_view prelude = R"(
typedef signed char i8; typedef short i16; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads, 1)
#define FUNCTION static __device__ __forceinline__
#define BUFFER(qualifier, name) qualifier char* __restrict__ name
#define START(name) name
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER __syncthreads()
#define BITS __float_as_uint
#define FROM_BITS __uint_as_float
#define DOUBLE_FROM_BITS(bits) __longlong_as_double((i64)(bits))
FUNCTION float from_f16(u32 bits) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((u16)bits)); return x; }
FUNCTION u16 to_f16(float x) { u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
)";

// Kernels say where they fuse a multiplication into an addition.
std::vector<std::string> options_for(int architecture) {
  return {format("--gpu-architecture=sm_{}", architecture), "--fmad=false", "--disable-warnings", "--ptxas-options=-v"};
}

std::string text_of(Handle program, Result (*get_size)(Handle, size_t*), Result (*get)(Handle, char*)) {
  size_t size = 0;
  get_size(program, &size);
  std::string text(size, '\0');
  if (size > 0) get(program, text.data());
  return text;
}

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

Compiled compile(const std::string& source, int architecture) {
  const CompilerApi& api = nvrtc();
  const std::string text = std::string(prelude) + source;
  Handle program = nullptr;
  if (api.nvrtcCreateProgram(&program, text.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0) throw std::bad_alloc();
  const std::unique_ptr<Handle, Result (*)(Handle*)> owner(&program, api.nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const Result result = api.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  std::string log = text_of(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != 0) fail(ErrorKind::unsupported, "NVRTC cannot compile a kernel for sm_{}: {}", architecture, log);
  return {text_of(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN), std::move(log)};
}

std::string compiler_identity(int architecture) {
  int major = 0;
  int minor = 0;
  nvrtc().nvrtcVersion(&major, &minor);
  return format("NVRTC {}.{} {}{}", major, minor, options_for(architecture), prelude);
}

Device& open_device(int index) {
  static std::mutex mutex;
  // Never destroyed, since a static object of the user's may still hold a tensor.
  static auto& devices = *new std::map<int, CudaDevice>;
  const std::scoped_lock lock(mutex);
  return devices.try_emplace(index, index).first->second;
}

}  // namespace weft::gpu::cuda
