// NVRTC's functions, over the host's compiler. A binary is its architecture, its length, and a shared library.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <string_view>

#include "gpu/stand_in/binary.h"

namespace {

constexpr std::array known_architectures{75, 80, 86, 89, 90, 100, 120};

struct Program {
  std::string source;
  std::string log{};
  std::string binary{};
};

// With no name, and so nothing to clean up. The compiler finds it through /proc.
class ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { close(descriptor_); }

  std::string path() const { return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor_); }
  std::string contents() const {
    std::ifstream file(path(), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  int descriptor_ = memfd_create("kernel", MFD_CLOEXEC);
};

int give_size(const std::string& text, size_t* size) {
  *size = text.size();
  return 0;
}

int give(const std::string& text, char* into) {
  std::ranges::copy(text, into);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = known_architectures.size();
  return 0;
}

int nvrtcGetSupportedArchs(int* into) {
  std::ranges::copy(known_architectures, into);
  return 0;
}

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  constexpr std::string_view include = "#include \"ptx.h\"";
  std::string text = source;
  text.erase(text.find(include), include.size());
  *program = new Program{"#include \"cuda_on_host.inc\"\n" + text + "EXPORT_KERNEL(weft_step)\n"};
  return 0;
}

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  weft::stand_in::BinaryHeader header;
  for (const std::string option : std::span(options, count)) {
    if (!option.starts_with("--gpu-architecture=")) continue;
    header.architecture = std::stoi(option.substr(option.find('_') + 1));
    header.is_virtual = option.find("compute_") != std::string::npos;
  }
  const ScratchFile source;
  const ScratchFile library;
  const ScratchFile log;
  std::ofstream(source.path()) << program->source;
  const std::string command =
      "'" WEFT_HOST_COMPILER
      "' -x c++ -std=c++17 -w -shared -fPIC -ffp-contract=off -Wno-narrowing "
      "-fsanitize=alignment,bounds,integer-divide-by-zero -fsanitize-undefined-trap-on-error '-I" WEFT_STAND_IN_FOLDER
      "' -D__CUDA_ARCH__=" +
      std::to_string(10 * header.architecture) + " " + source.path() + " -o " + library.path() + " 2>" + log.path();
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor, concurrency-mt-unsafe)
  program->log = log.contents();
  const std::string bytes = library.contents();
  header.length = bytes.size();
  program->binary = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + bytes;
  return status == 0 ? 0 : 6;
}

int nvrtcGetProgramLogSize(Program* program, size_t* size) { return give_size(program->log, size); }
int nvrtcGetProgramLog(Program* program, char* into) { return give(program->log, into); }
int nvrtcGetCUBINSize(Program* program, size_t* size) { return give_size(program->binary, size); }
int nvrtcGetCUBIN(Program* program, char* into) { return give(program->binary, into); }
int nvrtcGetPTXSize(Program* program, size_t* size) { return give_size(program->binary, size); }
int nvrtcGetPTX(Program* program, char* into) { return give(program->binary, into); }

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
