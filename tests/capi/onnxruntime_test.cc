// A program for ONNX Runtime's C API. It runs on weft's replacement, or on the library that its argument names, so the
// real one vouches for what it expects. With `--list` it prints each function's number of parameters.
//
// It reads "state.onnx", which has y = -x and next = h + bias, where bias has the initializer {1, 2}.
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>
#include <vector>

#include "base/os/libraries.h"
#include "check.h"
#include "onnxruntime_table.h"

#define OK(...) CHECK(api_.code(__VA_ARGS__) == 0 || std::printf("  %s\n", api_.message.c_str()) < 0)

namespace {

using weft::testing::OrtTable;
using Floats = std::vector<float>;
using Handle = void*;
using Path = std::filesystem::path;  // Of wchar_t on Windows, as the API's paths are.

constexpr int float_type = 1;
constexpr int invalid_argument = 2;
constexpr int no_such_file = 3;
constexpr int not_implemented = 9;
constexpr Handle none = nullptr;

class Program {
 public:
  explicit Program(const weft::ort::ApiBase* base) : api_(base) {
    Handle threading = nullptr;
    OK("CreateThreadingOptions", &threading);
    OK("SetGlobalIntraOpNumThreads", threading, 2);
    OK("CreateEnvWithGlobalThreadPools", 4, "test", threading, &environment_);
    release("ThreadingOptions", threading);
    OK("DisableTelemetryEvents", environment_);
    OK("CreateSessionOptions", &options_);
    OK("DisablePerSessionThreads", options_);
    OK("SetSessionGraphOptimizationLevel", options_, 99);
    OK("AddSessionConfigEntry", options_, "session.intra_op.allow_spinning", "0");
    OK("GetAllocatorWithDefaultOptions", &allocator_);
    OK("CreateCpuMemoryInfo", 1, 0, &memory_);
    OK("CreateSession", environment_, Path("state.onnx").c_str(), options_, &session_);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    for (Handle value : values_) release("Value", value);
    release("Session", session_);
    release("MemoryInfo", memory_);
    release("SessionOptions", options_);
    release("Env", environment_);
  }

  void describe() {
    start_case("describing");
    size_t count = 0;
    OK("SessionGetInputCount", session_, &count);
    CHECK(count == 2);
    CHECK(text("SessionGetOutputName", session_, size_t{1}) == "next");
    CHECK(text("SessionGetOverridableInitializerName", session_, size_t{0}) == "bias");
    Handle type = nullptr;
    Handle tensor = nullptr;
    OK("SessionGetInputTypeInfo", session_, size_t{0}, &type);
    OK("CastTypeInfoToTensorInfo", type, &tensor);
    int element = 0;
    int64_t size = 0;
    const char* name = "";
    OK("GetTensorElementType", tensor, &element);
    OK("GetDimensions", tensor, &size, size_t{1});
    OK("GetSymbolicDimensions", tensor, &name, size_t{1});
    CHECK(element == float_type && size == -1 && std::strcmp(name, "n") == 0);
    release("TypeInfo", type);

    Handle metadata = nullptr;
    char* labels = nullptr;
    OK("SessionGetModelMetadata", session_, &metadata);
    CHECK(text("ModelMetadataGetGraphName", metadata) == "g");
    OK("ModelMetadataLookupCustomMetadataMap", metadata, allocator_, "labels", &labels);
    CHECK(taken(labels) == "cat dog");
    OK("ModelMetadataLookupCustomMetadataMap", metadata, allocator_, "absent", &labels);
    CHECK(labels == nullptr);
    release("ModelMetadata", metadata);
  }

  void run() {
    start_case("running");
    Floats x{1, 2, 3}, h{10, 20}, bias{5, 5}, y(3);
    const std::array names{"x", "h", "bias"};
    const std::array wanted{"next", "y"};
    const std::array inputs{wrap(x), wrap(h), wrap(bias)};
    for (const size_t given : {2, 3, 2}) {
      std::array outputs{none, wrap(y)};
      OK("Run", session_, none, names.data(), inputs.data(), given, wanted.data(), size_t{2}, outputs.data());
      CHECK(read(outputs[0]) == (given == 2 ? Floats{11, 22} : Floats{15, 25}) && y == Floats{-1, -2, -3});
    }

    Handle output = nullptr;
    Handle stop = nullptr;
    OK("CreateRunOptions", &stop);
    OK("RunOptionsSetTerminate", stop);
    CHECK(api_.code("Run", session_, stop, names.data(), inputs.data(), size_t{2}, wanted.data(), size_t{1}, &output) ==
          1);
    release("RunOptions", stop);
    CHECK(api_.code("Run", session_, none, names.data(), inputs.data(), size_t{2}, names.data(), size_t{1}, &output) ==
          invalid_argument);

    std::promise<bool> done;
    void (*const callback)(void*, Handle*, size_t, Handle) = [](void* user, Handle*, size_t count, Handle status) {
      static_cast<std::promise<bool>*>(user)->set_value(count == 1 && status == nullptr);
    };
    OK("RunAsync", session_, none, names.data(), inputs.data(), size_t{2}, wanted.data(), size_t{1}, &output, callback,
       &done);
    CHECK(done.get_future().get() && read(output) == Floats{11, 22});
  }

  void bind() {
    start_case("binding");
    Floats x{4}, h{0, 0};
    Handle binding = nullptr;
    Handle state = wrap(h);
    OK("CreateIoBinding", session_, &binding);
    OK("BindInput", binding, "x", wrap(x));
    OK("BindInput", binding, "h", state);
    OK("BindOutputToDevice", binding, "y", memory_);
    OK("BindOutput", binding, "next", state);
    for (int step = 0; step < 3; ++step) OK("RunWithBinding", session_, none, binding);
    Handle* outputs = nullptr;
    size_t count = 0;
    OK("GetBoundOutputValues", binding, allocator_, &outputs, &count);
    CHECK(count == 2 && read(outputs[0]) == Floats{-4} && read(outputs[1]) == Floats{3, 6} && h == Floats{3, 6});
    OK("AllocatorFree", allocator_, outputs);
    release("IoBinding", binding);
  }

  void load() {
    start_case("loading");
    Handle session = nullptr;
    CHECK(api_.code("CreateSession", environment_, Path("absent.onnx").c_str(), options_, &session) == no_such_file);
    std::ifstream file("state.onnx", std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    CHECK(api_.code("CreateSessionFromArray", environment_, bytes.data(), bytes.size() / 2, options_, &session) == 7);
    Handle second = nullptr;  // It has the first one's threads.
    OK("CreateEnv", 4, "second", &second);
    OK("EnableProfiling", options_, Path("profile").c_str());
    OK("CreateSessionFromArray", second, bytes.data(), bytes.size(), options_, &session);
    CHECK(std::ifstream(text("SessionEndProfiling", session)).get() == '[');
    release("Session", session);
    release("Env", second);
  }

  // ONNX Runtime has all of these, and does not look for nulls.
  void meet_refusals() {
    start_case("refusals");
    const weft::ort::Functions implemented = weft::ort::all_functions();
    for (const std::string_view name : OrtTable::names) {
      if (std::ranges::count(implemented, name, &weft::ort::Function::name) > 0) continue;
      const int code = api_.code(name);
      CHECK(code == 0 || (code == not_implemented && api_.message.starts_with(name)));
    }
    CHECK(api_.code("FillStringTensor") == not_implemented);
    CHECK(api_.code("SessionGetInputCount", session_, none) == invalid_argument);
    CHECK(api_.code("SessionOptionsAppendExecutionProvider", options_, "QNN", none, none, size_t{0}) ==
          not_implemented);
  }

 private:
  void release(const std::string& kind, Handle handle) { api_.call<void>("Release" + kind, handle); }

  std::string taken(char* text) {
    std::string copy = text != nullptr ? text : "";
    OK("AllocatorFree", allocator_, text);
    return copy;
  }

  template <class... Arguments>
  std::string text(std::string_view function, Arguments... arguments) {
    char* found = nullptr;
    OK(function, arguments..., allocator_, &found);
    return taken(found);
  }

  Handle wrap(Floats& data) {
    const int64_t size = std::ssize(data);
    OK("CreateTensorWithDataAsOrtValue", memory_, data.data(), data.size() * sizeof(float), &size, size_t{1},
       float_type, &values_.emplace_back());
    return values_.back();
  }

  // It also takes the value over.
  Floats read(Handle value) {
    Handle info = nullptr;
    size_t count = 0;
    float* data = nullptr;
    OK("GetTensorTypeAndShape", values_.emplace_back(value), &info);
    OK("GetTensorShapeElementCount", info, &count);
    OK("GetTensorMutableData", value, &data);
    release("TensorTypeAndShapeInfo", info);
    return {data, data + count};
  }

  OrtTable api_;
  Handle environment_ = nullptr;
  Handle options_ = nullptr;
  Handle allocator_ = nullptr;
  Handle memory_ = nullptr;
  Handle session_ = nullptr;
  std::vector<Handle> values_;
};

}  // namespace

int main(int count, char** arguments) {
  if (count > 1 && std::string_view(arguments[1]) == "--list") {
    for (const weft::ort::Function& function : weft::ort::all_functions())
      std::printf("%s %zu %d\n", std::string(function.name).c_str(), function.arity, function.gives_status ? 1 : 0);
    return 0;
  }
  auto* entry = OrtGetApiBase;
  if (count > 1) {
    std::string reason;
    void* library = weft::os::open_library(arguments[1], reason);
    if (library == nullptr) {
      std::puts(reason.c_str());
      return 1;
    }
    entry = reinterpret_cast<decltype(entry)>(weft::os::find_symbol(library, "OrtGetApiBase"));
  }
  {
    Program program(entry());
    program.describe();
    program.run();
    program.bind();
    program.load();
    if (count == 1) program.meet_refusals();
  }
  return finish_checks();
}
