#include "capi/onnxruntime/table.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/vectors.h"

namespace weft::ort {
namespace {

// The release whose results the tests compare with. Bindings read the minor number.
constexpr const char* imitated_version = "1.32.0";

struct Declared {
  std::string_view name;
  bool gives_status;
};

constexpr auto declared = std::to_array<Declared>({
#define STATUS(name) {#name, true},
#define OTHER(name) {#name, false},
#include "capi/onnxruntime/slots.inc"
#undef STATUS
#undef OTHER
});

// Each release only adds slots, so a later one's are served too, though not by name.
constexpr size_t capacity = 2048;
using Table = std::array<Slot, capacity>;

Status* refuse(std::string_view name) noexcept try {
  return make_status(Code::not_implemented,
                     format("{} is not implemented in weft's replacement for ONNX Runtime", name));
} catch (...) {
  return status_of_exception();
}

// In every C calling convention, a function may leave its arguments unread.
template <size_t slot>
Status* not_implemented() noexcept {
  return refuse(declared[slot].name);
}
Status* not_known() noexcept { return refuse("a function newer than release 1.29"); }
void* nothing() noexcept { return nullptr; }

template <size_t... slots>
Table make_table(std::index_sequence<slots...>) {
  const std::array<Status* (*)() noexcept, declared.size()> refusals{&not_implemented<slots>...};
  Table table;
  table.fill(reinterpret_cast<Slot>(&not_known));
  for (size_t slot = 0; slot < declared.size(); ++slot)
    table[slot] =
        declared[slot].gives_status ? reinterpret_cast<Slot>(refusals[slot]) : reinterpret_cast<Slot>(&nothing);
  for (const Function& function : all_functions()) {
    const size_t slot = std::ranges::find(declared, function.name, &Declared::name) - declared.begin();
    ensure(slot < declared.size(), "each function has a slot");
    table[slot] = function.address;
  }
  return table;
}

const Slot* get_api(uint32_t version) noexcept try {
  static const Table table = make_table(std::make_index_sequence<declared.size()>());
  return version >= 1 ? table.data() : nullptr;
} catch (...) {
  return nullptr;
}

}  // namespace

Functions all_functions() {
  Functions all;
  for (const auto family :
       {environment_functions, memory_functions, option_functions, run_functions, session_functions, value_functions}) {
    all = joined(std::move(all), family());
  }
  return all;
}

}  // namespace weft::ort

const weft::ort::ApiBase* OrtGetApiBase() noexcept {
  static constexpr weft::ort::ApiBase base{weft::ort::get_api, [] { return weft::ort::imitated_version; }};
  return &base;
}

weft::ort::Status* OrtSessionOptionsAppendExecutionProvider_CPU(void*, int) noexcept { return nullptr; }
void weft_replaces_onnxruntime() noexcept {}
