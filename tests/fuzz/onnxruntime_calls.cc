// Sequences of calls to the replacement for ONNX Runtime. Every pointer is null or valid, but any number, name or order
// may be wrong.
#include <unistd.h>

#include <filesystem>

#include "../capi/onnxruntime_table.h"
#include "base/file.h"
#include "choices.h"
#include "verdict.h"
#include "weft/graph_builder.h"

namespace weft::fuzz {
namespace {

using Handle = void*;

constexpr auto input_names = std::to_array<const char*>({"x", "past", "y", "", nullptr});
constexpr auto output_names = std::to_array<const char*>({"y", "present", "x", "", nullptr});

const std::string& model_bytes() {
  static const std::string bytes = [] {
    GraphBuilder builder(Context({.threads = 1}));
    const Operand x = builder.input("x", {float32, {Dimension::free("n")}});
    const Operand past = builder.input("past", {float32, {Dimension::free("m")}});
    const auto path = std::filesystem::temp_directory_path() / format("weft-fuzz-{}.onnx", getpid());
    builder.build_model({{"y", builder.neg(x)}, {"present", builder.concat({past, x}, 0)}}).save(path);
    const FileSnapshot file(path);
    std::string contents(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
    std::filesystem::remove(path);
    return contents;
  }();
  return bytes;
}

class OrtCaller {
 public:
  explicit OrtCaller(Bytes input) : choices_(input) {}
  OrtCaller(const OrtCaller&) = delete;
  OrtCaller& operator=(const OrtCaller&) = delete;
  ~OrtCaller() {
    for (const Kind kind : {bindings, values, infos, run_options, sessions, options, places, environments}) {
      for (Handle handle : handles_[kind]) api_.call<void>(releases[kind], handle);
    }
  }

  void call_all() {
    call("GetAllocatorWithDefaultOptions", &allocator_);
    make(environments, "CreateEnv", 4, "fuzz");
    make(places, "CreateCpuMemoryInfo", 0, 0);
    make(options, "CreateSessionOptions");
    call("SetIntraOpNumThreads", any(options), 1);
    create_session();
    make(bindings, "CreateIoBinding", any(sessions));
    constexpr std::array steps{&OrtCaller::create_value, &OrtCaller::create_value, &OrtCaller::run,
                               &OrtCaller::bind,         &OrtCaller::bind,         &OrtCaller::inspect,
                               &OrtCaller::configure};
    while (!choices_.spent()) (this->*choices_.one_of(steps))();
  }

 private:
  enum Kind : uint8_t { environments, places, options, sessions, run_options, infos, values, bindings };
  static constexpr std::array releases{"ReleaseEnv",     "ReleaseMemoryInfo", "ReleaseSessionOptions",
                                       "ReleaseSession", "ReleaseRunOptions", "ReleaseTensorTypeAndShapeInfo",
                                       "ReleaseValue",   "ReleaseIoBinding"};

  template <class... Arguments>
  bool call(std::string_view name, Arguments... arguments) {
    const int code = api_.code(name, arguments...);
    require(api_.message.find("internal error") == std::string::npos, api_.message.c_str());
    return code == 0;
  }

  template <class... Arguments>
  void make(Kind kind, std::string_view name, Arguments... arguments) {
    handles_[kind].reserve(handles_[kind].size() + 1);
    Handle made = nullptr;
    if (call(name, arguments..., &made)) handles_[kind].push_back(made);
  }

  Handle any(Kind kind) { return choices_.handle(handles_[kind]); }
  size_t count() { return choices_.below(4); }
  int small() { return static_cast<int>(choices_.number()); }

  void create_session() {
    std::string bytes = model_bytes();
    if (choices_.mistake()) bytes[choices_.below(bytes.size())] = static_cast<char>(choices_.below(256));
    make(sessions, "CreateSessionFromArray", any(environments), bytes.data(), bytes.size(), any(options));
  }

  void configure() {
    const char* name =
        choices_.one_of(std::array<const char*, 4>{"n", "memory.enable_memory_arena_shrinkage", "", nullptr});
    call("AddFreeDimensionOverrideByName", any(options), name, choices_.number());
    call("SetSessionGraphOptimizationLevel", any(options), small());
    make(run_options, "CreateRunOptions");
    call("AddRunConfigEntry", any(run_options), name, "cpu:0");
    if (choices_.below(4) == 3) call("RunOptionsSetTerminate", any(run_options));
    if (choices_.below(4) == 3) create_session();
  }

  // Those that wrap memory may overlap, or be misaligned.
  void create_value() {
    const std::vector shape = choices_.numbers<int64_t>(choices_.below(8) < 6 ? 1 : choices_.below(10));
    const int type = choices_.below(8) < 7 ? 1 : static_cast<int>(choices_.below(40)) - 2;
    // The budget does not see this allocator, so a large tensor is only ever wrapped, which is refused.
    double elements = 1;
    for (const int64_t size : shape) elements *= static_cast<double>(size);
    if (choices_.below(2) == 0 && elements <= 65536)
      return make(values, "CreateTensorAsOrtValue", allocator_, shape.data(), shape.size(), type);
    const size_t offset = choices_.below(16) * 4 + (choices_.mistake() ? 1 : 0);
    make(values, "CreateTensorWithDataAsOrtValue", any(places), choices_.mistake() ? nullptr : &memory_[offset],
         memory_.size() - offset, shape.data(), shape.size(), type);
  }

  void run() {
    std::array<const char*, 3> given{}, wanted{};
    std::array<Handle, 3> inputs{}, outputs{};
    for (size_t index = 0; index < 3; ++index) {
      given[index] = choices_.mistake() ? choices_.one_of(input_names) : input_names[index];
      wanted[index] = choices_.mistake() ? choices_.one_of(output_names) : output_names[index];
      inputs[index] = any(values);
      outputs[index] = choices_.below(2) == 1 ? any(values) : nullptr;
    }
    const std::array before = outputs;
    handles_[values].reserve(handles_[values].size() + 3);
    call("Run", any(sessions), any(run_options), given.data(), inputs.data(), choices_.mistake() ? count() : 2,
         wanted.data(), count(), outputs.data());
    for (size_t index = 0; index < 3; ++index) {
      if (outputs[index] != before[index]) handles_[values].push_back(outputs[index]);
    }
  }

  void bind() {
    call("BindInput", any(bindings), choices_.one_of(input_names), any(values));
    if (choices_.below(2) == 1) call("BindOutput", any(bindings), choices_.one_of(output_names), any(values));
    if (choices_.below(2) == 1) call("BindOutputToDevice", any(bindings), choices_.one_of(output_names), any(places));
    if (choices_.mistake()) api_.call<void>(count() < 2 ? "ClearBoundInputs" : "ClearBoundOutputs", any(bindings));
    call("RunWithBinding", any(sessions), any(run_options), any(bindings));
    Handle* outputs = nullptr;
    size_t length = 0;
    if (!call("GetBoundOutputValues", any(bindings), allocator_, &outputs, &length)) return;
    std::for_each_n(outputs, length, [&](Handle value) { api_.call<void>("ReleaseValue", value); });
    call("AllocatorFree", allocator_, outputs);
  }

  void inspect() {
    make(infos, "GetTensorTypeAndShape", any(values));
    make(infos, "SessionGetInputTypeInfo", any(sessions), count());
    std::vector sizes = choices_.numbers<int64_t>(count());
    std::vector<const char*> names(count());
    size_t elements = 0;
    Handle element = nullptr;
    call("TensorAt", any(values), sizes.data(), sizes.size(), &element);
    call(count() < 2 ? "GetDimensions" : "SetDimensions", any(infos), sizes.data(), sizes.size());
    call(count() < 2 ? "GetSymbolicDimensions" : "SetSymbolicDimensions", any(infos), names.data(), names.size());
    call("GetTensorShapeElementCount", any(infos), &elements);
    if (call("SessionGetOutputName", any(sessions), count(), allocator_, &element))
      call("AllocatorFree", allocator_, element);
  }

  Choices choices_;
  testing::OrtTable api_{OrtGetApiBase()};
  std::array<std::vector<Handle>, releases.size()> handles_;
  Handle allocator_ = nullptr;
  alignas(8) std::array<std::byte, 128> memory_{};
};

}  // namespace

void run_onnxruntime_calls(Bytes input) { OrtCaller(input).call_all(); }

}  // namespace weft::fuzz
