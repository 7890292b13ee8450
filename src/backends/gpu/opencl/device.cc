#include "backends/gpu/opencl/device.h"

#include <bit>
#include <map>
#include <mutex>

#include "backends/gpu/opencl/choice.h"
#include "backends/gpu/source/kernel.h"
#include "base/error.h"

namespace weft::gpu::opencl {
namespace {

// A buffer cannot be passed with an offset, so that is an argument of its own. float16 needs no extension this way.
constexpr std::string_view prelude = R"(
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef char i8; typedef short i16; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
#define KERNEL(threads, groups) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define FUNCTION static inline
#define BUFFER(qualifier, name) __global qualifier char* restrict name, long name##_offset
#define INPUT_BUFFER BUFFER
#define START(name) (name + name##_offset)
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define SHARED_BLOCK(name, bytes) __local uint4 name[bytes / 16]
#define AWAIT_INPUTS
#define PREFETCH(pointer)
#define UNROLL_SOME _Pragma("unroll 4")
#define THREAD ((u32)get_local_id(0))
#define GROUP ((u32)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define quick_exp2 exp2
#define BITS as_uint
#define FROM_BITS as_float
#define DOUBLE_FROM_BITS as_double
FUNCTION float from_f16(u32 bits) { const u16 stored = (u16)bits; return vload_half(0, (const half*)&stored); }
FUNCTION u16 to_f16(float x) { u16 bits; vstore_half_rte(x, 0, (half*)&bits); return bits; }
)";

using Owned = std::unique_ptr<void, Status (*)(Handle)>;

struct ClAllocation final : Allocation {
  Owned memory{nullptr, api().clReleaseMemObject};
};

struct ClKernel final : Kernel {
  explicit ClKernel(Owned built) : program(std::move(built)) {}

  Owned instantiate() const {
    Status status = 0;
    Owned kernel(api().clCreateKernel(program.get(), kernel_name, &status), api().clReleaseKernel);
    check(status, "find a kernel");
    return kernel;
  }

  Owned program;
};

Handle memory_of(const Allocation* allocation) {
  return allocation != nullptr ? static_cast<const ClAllocation*>(allocation)->memory.get() : nullptr;
}

// Each launch has a kernel object of its own, which keeps its arguments.
class ClRecording final : public Recording {
 public:
  explicit ClRecording(Handle queue) : queue_(queue) {}

  void set(std::vector<Launch> launches) override {
    launches_.resize(launches.size());
    for (size_t index = 0; index < launches.size(); ++index) {
      if (launches[index] != launches_[index].launch) launches_[index] = ready(std::move(launches[index]));
    }
  }

  void replay() override {
    for (const auto& [launch, kernel] : launches_) {
      const auto group_size = static_cast<size_t>(launch.threads);
      const size_t threads = launch.groups * group_size;
      check(api().clEnqueueNDRangeKernel(queue_, kernel.get(), 1, nullptr, &threads, &group_size, 0, nullptr, nullptr),
            "launch a kernel");
    }
  }

 private:
  struct Ready {
    Launch launch{};
    Owned kernel{nullptr, api().clReleaseKernel};
  };

  static Ready ready(Launch launch) {
    Owned kernel = static_cast<const ClKernel&>(*launch.kernel).instantiate();
    uint32_t position = 0;
    const auto pass = [&](auto argument) {
      check(api().clSetKernelArg(kernel.get(), position++, sizeof(argument), static_cast<const void*>(&argument)),
            "pass an argument");
    };
    for (const Address address : launch.pointers) {
      pass(memory_of(address.allocation));
      pass(address.offset);
    }
    for (const int64_t number : launch.numbers) pass(number);
    return {std::move(launch), std::move(kernel)};
  }

  Handle queue_;
  std::vector<Ready> launches_;
};

// Calls a function that is asked first for the size of its answer.
template <class Ask>
std::string text_from(const Ask& ask) {
  size_t size = 0;
  check(ask(0, nullptr, &size), "answer a query");
  std::string text(size, '\0');
  check(ask(size, text.data(), nullptr), "answer a query");
  std::erase(text, '\0');
  return text;
}

std::string describe(Handle device, uint32_t what) {
  return text_from(
      [&](size_t size, void* text, size_t* needed) { return api().clGetDeviceInfo(device, what, size, text, needed); });
}

template <class Number>
Number measure(Handle device, uint32_t what) {
  Number number = 0;
  check(api().clGetDeviceInfo(device, what, sizeof(number), &number, nullptr), "describe the device");
  return number;
}

int group_size_within(size_t most) { return static_cast<int>(std::bit_floor(std::min<size_t>(most, max_group_size))); }

class ClDevice final : public Device {
 public:
  explicit ClDevice(Handle device)
      : device_(device),
        name_(describe(device, device_name)),
        largest_allocation_(measure<uint64_t>(device, device_largest_allocation)) {
    constexpr uint32_t intel = 0x8086;  // Its GPUs have a quarter as many registers for a thread as others.
    traits_ = {.units = static_cast<int>(measure<uint32_t>(device, device_units)),
               .shared_bytes = std::min<size_t>(measure<uint64_t>(device, device_local_memory), 64 << 10),
               .group_size = group_size_within(measure<size_t>(device, device_max_group_size)),
               .most_sums = measure<uint32_t>(device, device_vendor_id) == intel ? 16 : 64,
               .argument_bytes = measure<size_t>(device, device_argument_bytes),
               .has_float64 = describe(device, device_extensions).find("cl_khr_fp64") != std::string::npos};
    traits_.unit_shared_bytes = 2 * traits_.shared_bytes;  // OpenCL does not tell.
    if ((measure<uint64_t>(device, device_float_config) & rounds_division_correctly) != 0) {
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    identity_ = format("{}, {}, driver {}, {}{}", name_, describe(device, device_version),
                       describe(device, driver_version), options_, prelude);
    Status status = 0;
    context_ = api_.clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &status);
    check(status, "make a context");
    queue_ = api_.clCreateCommandQueue(context_, device_, 0, &status);
    check(status, "make a queue");
  }

  const std::string& name() const override { return name_; }
  const std::string& compiler_identity() const override { return identity_; }
  const Traits& traits() const override { return traits_; }

  std::string compile(const std::string& source) override {
    const std::string text = std::string(prelude) + source;
    const char* start = text.c_str();
    Status status = 0;
    const Owned program(api_.clCreateProgramWithSource(context_, 1, &start, nullptr, &status), api_.clReleaseProgram);
    build(program, status);
    size_t size = 0;
    check(api_.clGetProgramInfo(program.get(), program_binary_sizes, sizeof(size), &size, nullptr), "give a binary");
    std::string binary(size, '\0');
    char* into = binary.data();
    check(api_.clGetProgramInfo(program.get(), program_binaries, sizeof(into), static_cast<void*>(&into), nullptr),
          "give a binary");
    return binary;
  }

  std::unique_ptr<Kernel> load(std::string_view binary) override {
    const size_t size = binary.size();
    const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
    Status status = 0;
    Owned program(api_.clCreateProgramWithBinary(context_, 1, &device_, &size, &start, nullptr, &status),
                  api_.clReleaseProgram);
    build(program, status);
    auto kernel = std::make_unique<ClKernel>(std::move(program));
    size_t most = 0;
    check(api_.clGetKernelWorkGroupInfo(kernel->instantiate().get(), device_, kernel_group_size, sizeof(most), &most,
                                        nullptr),
          "describe a kernel");
    kernel->group_size = group_size_within(most);
    return kernel;
  }

  std::unique_ptr<Allocation> allocate(size_t bytes, Placement /*placement*/) override {
    // Some drivers would say nothing until a kernel touched it.
    if (bytes > largest_allocation_) {
      fail(ErrorKind::out_of_memory, "OpenCL cannot allocate {} bytes on {}, which takes {} at most in one block",
           bytes, name_, largest_allocation_);
    }
    auto allocation = std::make_unique<ClAllocation>();
    Status status = 0;
    allocation->memory.reset(api_.clCreateBuffer(context_, read_and_write, bytes, nullptr, &status));
    check(status, format("allocate {} bytes on {}", bytes, name_).c_str());
    return allocation;
  }

  void clear(Address start, size_t bytes) override {
    const char zero = 0;
    check(api_.clEnqueueFillBuffer(queue_, memory_of(start.allocation), &zero, 1, start.offset, bytes, 0, nullptr,
                                   nullptr),
          "clear memory");
  }

  // These two wait, so that the caller's memory is not in use if a later call fails.
  void write(Address to, std::span<const std::byte> bytes) override {
    check(api_.clEnqueueWriteBuffer(queue_, memory_of(to.allocation), 1, to.offset, bytes.size(), bytes.data(), 0,
                                    nullptr, nullptr),
          "copy to the device");
  }

  void read(Address from, std::span<std::byte> bytes) override {
    check(api_.clEnqueueReadBuffer(queue_, memory_of(from.allocation), 1, from.offset, bytes.size(), bytes.data(), 0,
                                   nullptr, nullptr),
          "copy from the device");
  }

  void copy(Address to, Address from, size_t bytes) override {
    check(api_.clEnqueueCopyBuffer(queue_, memory_of(from.allocation), memory_of(to.allocation), from.offset, to.offset,
                                   bytes, 0, nullptr, nullptr),
          "copy on the device");
  }

  std::unique_ptr<Recording> record() override { return std::make_unique<ClRecording>(queue_); }

  void finish() override { check(api_.clFinish(queue_), "finish a run"); }

 private:
  void build(const Owned& program, Status creation) const {
    check(creation, "make a program");
    const Status status = api_.clBuildProgram(program.get(), 1, &device_, options_.c_str(), nullptr, nullptr);
    if (status == 0) return;
    const std::string log = text_from([&](size_t size, void* text, size_t* needed) {
      return api_.clGetProgramBuildInfo(program.get(), device_, program_build_log, size, text, needed);
    });
    fail(ErrorKind::unsupported, "OpenCL cannot compile a kernel for {} (error {}): {}", name_, status, log);
  }

  const Api& api_ = api();
  Handle device_;
  Handle context_ = nullptr;
  Handle queue_ = nullptr;
  std::string name_;
  uint64_t largest_allocation_;
  std::string options_ = "-cl-std=CL1.2 -w";
  std::string identity_;
  Traits traits_;
};

// Having none is an error to these functions, and an empty list to weft.
template <class List>
std::vector<Handle> handles_from(const List& list) {
  uint32_t count = 0;
  if (list(0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<Handle> handles(count);
  check(list(count, handles.data(), nullptr), "list its devices");
  return handles;
}

std::vector<ListedDevice> list_devices() {
  std::vector<ListedDevice> devices;
  for (const auto& kind : {std::pair{DeviceType::gpu, type_gpu}, std::pair{DeviceType::npu, type_accelerator},
                           std::pair{DeviceType::cpu, type_cpu}}) {
    for (Handle platform : handles_from(api().clGetPlatformIDs)) {
      const auto list = [&](uint32_t room, Handle* into, uint32_t* count) {
        return api().clGetDeviceIDs(platform, kind.second, room, into, count);
      };
      for (Handle device : handles_from(list)) {
        // OpenCL 2 no longer requires an answer to this.
        uint32_t is_integrated = 0;
        api().clGetDeviceInfo(device, device_shares_host_memory, sizeof(is_integrated), &is_integrated, nullptr);
        devices.push_back(
            {kind.first, describe(device, device_name), describe(device, device_version), is_integrated == 0, device});
      }
    }
  }
  return devices;
}

}  // namespace

Device& open_device(DeviceType type, int index) {
  static std::mutex mutex;
  // Never destroyed, since a static object of the user's may still hold a tensor.
  static auto& opened = *new std::map<Handle, ClDevice>;
  const std::scoped_lock lock(mutex);
  const std::vector<ListedDevice> devices = usable_devices(list_devices(), type);
  if (index >= std::ssize(devices)) {
    fail(ErrorKind::unsupported, "there is no OpenCL {} {}; the installed drivers offer {}",
         type == DeviceType::any ? "device" : to_string(type), index, devices.size());
  }
  return opened.try_emplace(devices[index].handle, devices[index].handle).first->second;
}

}  // namespace weft::gpu::opencl
