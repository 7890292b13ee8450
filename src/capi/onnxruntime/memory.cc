#include "capi/onnxruntime/memory.h"

#include <algorithm>
#include <new>

#include "base/memory.h"
#include "capi/onnxruntime/boundary.h"

namespace weft::ort {
namespace {

constexpr std::align_val_t alignment{Memory::alignment};
constexpr uint32_t version_with_reserve = 18;

void* allocate_aligned(Allocator*, size_t size) {
  return size <= PTRDIFF_MAX ? operator new(size, alignment, std::nothrow) : nullptr;
}

MemoryInfo* make_info(std::string_view name, int allocator_type, int device_id, int memory_type) {
  if (name != host_memory().name)
    fail(ErrorKind::unsupported, "memory of the kind {} is not supported; tensors must be in \"Cpu\"", quote(name));
  return new MemoryInfo{std::string(name), allocator_type, device_id, memory_type};
}

// An arena's settings, and a container of packed weights, hold nothing.
struct Token {};

}  // namespace

const MemoryInfo& host_memory() {
  static const MemoryInfo info;
  return info;
}

Allocator& default_allocator() {
  static Allocator allocator{version_with_reserve,
                             allocate_aligned,
                             [](Allocator*, void* block) { operator delete(block, alignment); },
                             [](const Allocator*) { return &host_memory(); },
                             allocate_aligned,
                             {}};
  return allocator;
}

void* allocate_bytes(Allocator& allocator, size_t size) {
  void* block = allocator.allocate(&allocator, std::max<size_t>(size, 1));
  if (block == nullptr) fail(ErrorKind::out_of_memory, "cannot allocate {} bytes", size);
  return block;
}

Block<char> copy_text(Allocator& allocator, std::string_view text) {
  Block<char> copy = allocate<char>(allocator, text.size() + 1);
  *std::ranges::copy(text, copy.get()).out = 0;
  return copy;
}

char** copy_texts(Allocator& allocator, std::span<const std::string_view> texts) {
  if (texts.empty()) return nullptr;
  Block<char*> array = allocate<char*>(allocator, texts.size());
  std::vector<Block<char>> copies;
  for (const std::string_view text : texts) copies.push_back(copy_text(allocator, text));
  std::ranges::transform(copies, array.get(), &Block<char>::release);
  return array.release();
}

Functions memory_functions() {
  using Info = const MemoryInfo&;
  return {
      with_status("CreateMemoryInfo",
                  [](std::string_view name, int allocator_type, int id, int memory_type, MemoryInfo*& made) {
                    made = make_info(name, allocator_type, id, memory_type);
                  }),
      with_status("CreateMemoryInfo_V2",
                  [](std::string_view name, int device_type, uint32_t, int32_t id, int, size_t, int allocator_type,
                     MemoryInfo*& made) { made = make_info(device_type == 0 ? "Cpu" : name, allocator_type, id, 0); }),
      with_status("CreateCpuMemoryInfo",
                  [](int allocator_type, int memory_type, MemoryInfo*& made) {
                    made = make_info("Cpu", allocator_type, 0, memory_type);
                  }),
      releasing<MemoryInfo>("ReleaseMemoryInfo"),
      with_status("CompareMemoryInfo", [](Info a, Info b, int& order) { order = a == b ? 0 : -1; }),
      with_status("MemoryInfoGetName", [](Info info, const char*& name) { name = info.name.c_str(); }),
      with_status("MemoryInfoGetId", [](Info info, int& id) { id = info.device_id; }),
      with_status("MemoryInfoGetMemType", [](Info info, int& type) { type = info.memory_type; }),
      with_status("MemoryInfoGetType", [](Info info, int& type) { type = info.allocator_type; }),
      // For all three, 0 is the CPU's.
      plain("MemoryInfoGetDeviceType", [](Info, int& type) { type = 0; }),
      plain("MemoryInfoGetDeviceMemType", [](Info) { return 0; }),
      plain("MemoryInfoGetVendorId", [](Info) { return 0U; }),

      with_status("GetAllocatorWithDefaultOptions", [](Allocator*& found) { found = &default_allocator(); }),
      with_status("GetSharedAllocator", [](void*, Info, Allocator*& found) { found = &default_allocator(); }),
      // There is only the one, so it is never released, and tensors may outlive any handle to it.
      with_status("CreateAllocator", [](const void*, Info, Allocator*& made) { made = &default_allocator(); }),
      plain("ReleaseAllocator", [](Allocator*) {}),
      with_status("AllocatorAlloc",
                  [](Allocator& allocator, size_t size, void*& block) { block = allocate_bytes(allocator, size); }),
      with_status("AllocatorFree", [](Allocator& allocator, void* block) { allocator.free(&allocator, block); }),
      with_status("AllocatorGetInfo",
                  [](const Allocator& allocator, const MemoryInfo*& info) { info = allocator.info(&allocator); }),

      with_status("CreateArenaCfg", [](size_t, int, int, int, Token*& made) { made = new Token; }),
      with_status("CreateArenaCfgV2", [](const void*, const void*, size_t, Token*& made) { made = new Token; }),
      releasing<Token>("ReleaseArenaCfg"),
      creating<Token>("CreatePrepackedWeightsContainer"),
      releasing<Token>("ReleasePrepackedWeightsContainer"),
      without_effect<void*, Info, const void*>("CreateAndRegisterAllocator"),
      without_effect<void*, const char*, Info, const void*, const void*, const void*, size_t>(
          "CreateAndRegisterAllocatorV2"),
      without_effect<void*, Allocator&>("RegisterAllocator"),
      without_effect<void*, Info>("UnregisterAllocator"),
  };
}

}  // namespace weft::ort
