// A stand-in for NVIDIA's driver that runs kernels on the host. WEFT_CUDA_LIBRARY and WEFT_NVRTC_LIBRARY both name it.
//
// It keeps the real one's rules. Calls need a current context, and fail in a fork. What is queued happens only when
// its thread waits. A binary must suit the GPU, and a launch its kernel. Capture is not offered, since any other
// thread could break it. These variables describe the machine:
//
//   WEFT_STAND_IN_ARCHITECTURE   90 unless it is set
//   WEFT_STAND_IN_MEMORY         In bytes
//   WEFT_STAND_IN_FAULT          "refuses" kernels, or is "lost" at the next wait and for good. Read at each call
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "backends/gpu/cuda/api.h"
#include "gpu/stand_in/binary.h"
#include "gpu/stand_in/groups.h"

namespace {

using weft::gpu::cuda::DevicePointer;
using weft::gpu::cuda::Edge;
using weft::gpu::cuda::KernelNode;
namespace cuda = weft::gpu::cuda;
namespace stand_in = weft::stand_in;

enum Code : uint16_t {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  launch_failed = 719,
};

int64_t number_in(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoll(text) : otherwise;
}

bool has_fault(std::string_view fault) {
  const char* text = std::getenv("WEFT_STAND_IN_FAULT");
  return text != nullptr && text == fault;
}

int architecture() { return static_cast<int>(number_in("WEFT_STAND_IN_ARCHITECTURE", 90)); }
int most_shared_bytes() { return architecture() >= 90 ? 227 << 10 : (architecture() >= 80 ? 99 << 10 : 64 << 10); }

struct Module {
  void* library;
  int shared_bytes = 48 << 10;
};

struct Node {
  Module* module;
  unsigned groups;
  unsigned threads;
  unsigned shared_bytes;
  std::vector<unsigned long long> arguments;
  size_t position = 0;
  bool is_ordered = false;  // After the node before it.
};

struct Graph {
  std::deque<Node> nodes;
};

struct Mapping {
  void* start;
  size_t length;
  size_t bytes;
};

std::atomic<pid_t> started_in = 0;
std::atomic<bool> is_lost = false;
std::mutex mutex;  // For the two below, and for running.
std::map<DevicePointer, Mapping> allocations;
size_t allocated_bytes = 0;
thread_local int contexts = 0;
thread_local std::vector<std::function<void()>> queue;

template <class Body>
int in_context(const Body& body) {
  if (started_in != getpid()) return not_initialized;
  if (contexts == 0) return invalid_context;
  if (is_lost) return launch_failed;
  return body();
}

char* on_host(DevicePointer pointer) { return reinterpret_cast<char*>(pointer); }  // NOLINT(performance-no-int-to-ptr)

bool is_allocated(DevicePointer start, size_t bytes) {
  const std::scoped_lock lock(mutex);
  auto found = allocations.upper_bound(start);
  return found-- != allocations.begin() && start + bytes <= found->first + found->second.bytes;
}

int enqueue(bool is_valid, std::function<void()> work) {
  return in_context([&] {
    if (is_valid) queue.push_back(std::move(work));
    return is_valid ? success : invalid_value;
  });
}

int describe(const KernelNode& given, Node& node) {
  auto* module = static_cast<Module*>(given.function);
  if (given.groups[0] == 0 || given.threads[0] > 1024 || std::cmp_greater(given.shared_bytes, module->shared_bytes))
    return invalid_value;
  node = {module, given.groups[0], given.threads[0], given.shared_bytes, {}, node.position, node.is_ordered};
  const unsigned count = *static_cast<stand_in::ArgumentCount*>(dlsym(module->library, "argument_count"));
  for (unsigned index = 0; index < count; ++index)
    node.arguments.push_back(*static_cast<const unsigned long long*>(given.arguments[index]));
  return success;
}

template <class T, class Value>
int give(T* into, Value value) {
  *into = value;
  return success;
}

template <class T>
int destroy(T* object) {
  delete object;
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned) {
  pid_t none = 0;
  started_in.compare_exchange_strong(none, getpid());
  return started_in == getpid() ? success : not_initialized;
}

int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int index) { return give(device, index); }
int cuDevicePrimaryCtxRetain(void** context, int) { return give(context, &allocations); }

int cuGetErrorString(int code, const char** text) {
  static const std::map<int, const char*> texts{{out_of_memory, "out of memory"},
                                                {no_binary_for_gpu, "no kernel image is available"},
                                                {launch_failed, "unspecified launch failure"}};
  return give(text, texts.contains(code) ? texts.at(code) : "a rule was broken");
}

int cuDeviceGetName(char* name, int length, int) {
  std::strncpy(name, "CUDA stand-in", length);
  return success;
}

int cuDeviceGetAttribute(int* value, int which, int) {
  const std::map<int, int> attributes{{cuda::attribute_units, 132},
                                      {cuda::attribute_major_version, architecture() / 10},
                                      {cuda::attribute_minor_version, architecture() % 10},
                                      {cuda::attribute_unit_shared_bytes, most_shared_bytes() + (1 << 10)},
                                      {cuda::attribute_group_shared_bytes, most_shared_bytes()}};
  return attributes.contains(which) ? give(value, attributes.at(which)) : invalid_value;
}

int cuCtxPushCurrent_v2(void* context) {
  if (context != &allocations) return invalid_context;
  ++contexts;
  return success;
}

int cuCtxPopCurrent_v2(void** context) { return contexts-- > 0 ? give(context, &allocations) : invalid_context; }

int cuModuleLoadData(Module** module, const char* binary) {
  return in_context([&]() -> int {
    stand_in::BinaryHeader header;
    std::memcpy(&header, binary, sizeof(header));
    const bool suits =
        header.is_virtual != 0 ? header.architecture <= architecture() : header.architecture == architecture();
    if (!suits || has_fault("refuses")) return no_binary_for_gpu;
    // The loader knows a library by its path, so no two may have had the same.
    static std::atomic<int> count = 0;
    std::string path = "/proc/self/fd/";
    for (int bits = ++count; bits > 0; bits /= 2) path += bits % 2 == 0 ? "./" : ".//";
    const int file = memfd_create("kernel", MFD_CLOEXEC);
    const bool is_written = std::cmp_equal(write(file, binary + sizeof(header), header.length), header.length);
    void* library = is_written ? dlopen((path + std::to_string(file)).c_str(), RTLD_NOW) : nullptr;
    close(file);
    return library != nullptr ? give(module, new Module{library}) : invalid_value;
  });
}

int cuModuleGetFunction(Module** function, Module* module, const char* name) {
  return in_context([&] { return dlsym(module->library, name) != nullptr ? give(function, module) : invalid_value; });
}

int cuModuleUnload(Module* module) {
  return in_context([&] {
    dlclose(module->library);
    return destroy(module);
  });
}

int cuFuncGetAttribute(int* value, int which, Module*) {
  return which == cuda::function_static_shared_bytes ? give(value, 2 << 10) : invalid_value;
}

int cuFuncSetAttribute(Module* module, int which, int value) {
  const bool is_valid = which == cuda::function_dynamic_shared_bytes && value + (2 << 10) <= most_shared_bytes();
  return is_valid ? give(&module->shared_bytes, value) : invalid_value;
}

// It holds garbage, and ends within a vector of a page that may not be touched.
int cuMemAlloc_v2(DevicePointer* pointer, size_t bytes) {
  return in_context([&]() -> int {
    const std::scoped_lock lock(mutex);
    if (bytes == 0) return invalid_value;
    if (std::cmp_greater(allocated_bytes + bytes, number_in("WEFT_STAND_IN_MEMORY", int64_t{8} << 30)))
      return out_of_memory;
    const auto page = static_cast<size_t>(getpagesize());
    const size_t usable = (bytes + page - 1) / page * page;
    auto* start =
        static_cast<char*>(mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (start == MAP_FAILED) return out_of_memory;
    std::memset(start, 0xff, usable);
    mprotect(start + usable, page, PROT_NONE);
    *pointer = reinterpret_cast<DevicePointer>(start + usable - (bytes + 15) / 16 * 16);
    allocations[*pointer] = {start, usable + page, bytes};
    allocated_bytes += bytes;
    return success;
  });
}

int cuMemFree_v2(DevicePointer pointer) {
  return in_context([&] {
    const std::scoped_lock lock(mutex);
    const auto entry = allocations.extract(pointer);
    if (!entry) return invalid_value;
    munmap(entry.mapped().start, entry.mapped().length);
    allocated_bytes -= entry.mapped().bytes;
    return success;
  });
}

int cuMemHostAlloc(DevicePointer* pointer, size_t bytes, unsigned) { return cuMemAlloc_v2(pointer, bytes); }
int cuMemHostGetDevicePointer_v2(DevicePointer* pointer, DevicePointer host, unsigned) { return give(pointer, host); }
int cuMemFreeHost(DevicePointer pointer) { return cuMemFree_v2(pointer); }

int cuPointerGetAttribute(int* value, int which, DevicePointer pointer) {
  return which == cuda::pointer_device && is_allocated(pointer, 1) ? give(value, 0) : invalid_value;
}

int cuMemsetD8Async(DevicePointer start, unsigned char byte, size_t bytes, void*) {
  return enqueue(is_allocated(start, bytes), [=] { std::memset(on_host(start), byte, bytes); });
}

int cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t bytes, void*) {
  return enqueue(is_allocated(to, bytes), [=] { std::memcpy(on_host(to), from, bytes); });
}

int cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t bytes, void*) {
  return enqueue(is_allocated(from, bytes), [=] { std::memcpy(to, on_host(from), bytes); });
}

int cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes, void*) {
  return enqueue(is_allocated(to, bytes) && is_allocated(from, bytes),
                 [=] { std::memcpy(on_host(to), on_host(from), bytes); });
}

int cuStreamSynchronize(void*) {
  if (has_fault("lost")) is_lost = true;
  const std::vector<std::function<void()>> queued = std::exchange(queue, {});
  return in_context([&] {
    const std::scoped_lock lock(mutex);
    for (const std::function<void()>& work : queued) work();
    return success;
  });
}

int cuGraphCreate(Graph** graph, unsigned) {
  return in_context([&] { return give(graph, new Graph); });
}
int cuGraphDestroy(Graph* graph) { return destroy(graph); }
int cuGraphExecDestroy(Graph* graph) { return destroy(graph); }

int cuGraphAddDependencies_v2(Graph*, Node* const* from, Node* const* to, const Edge* edge, size_t count) {
  if (count != 1 || (edge != nullptr && architecture() < 90)) return invalid_value;
  (*to)->is_ordered = (*from)->position + 1 == (*to)->position;
  return success;
}

int cuGraphAddKernelNode_v2(Node** node, Graph* graph, Node* const* after, size_t count, const KernelNode* given) {
  return in_context([&] {
    *node = &graph->nodes.emplace_back(Node{nullptr, 0, 0, 0, {}, graph->nodes.size(), graph->nodes.empty()});
    if (count > 0) cuGraphAddDependencies_v2(graph, after, node, nullptr, count);
    return describe(*given, **node);
  });
}

// Nodes that no edge orders could run at the same time.
int cuGraphInstantiateWithFlags(Graph** executable, const Graph* graph, unsigned long long) {
  return in_context([&] {
    return std::ranges::all_of(graph->nodes, &Node::is_ordered) ? give(executable, new Graph(*graph)) : invalid_value;
  });
}

int cuGraphExecKernelNodeSetParams_v2(Graph* executable, const Node* node, const KernelNode* given) {
  return in_context([&] { return describe(*given, executable->nodes[node->position]); });
}

int cuGraphLaunch(const Graph* executable, void*) {
  return enqueue(true, [nodes = executable->nodes] {
    for (const Node& node : nodes) {
      const auto entry = reinterpret_cast<stand_in::Entry>(dlsym(node.module->library, "entry"));
      stand_in::run_groups(entry, node.arguments.data(), node.groups, node.threads, node.shared_bytes);
    }
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
