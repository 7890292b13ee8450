#include "formats/writing/output.h"

#include <fstream>

#include "base/error.h"
#include "base/file.h"

namespace weft::writing {

void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write) {
  replace_file(path, [&](const std::filesystem::path& draft) {
    std::ofstream out(draft, std::ios::binary);
    write(out);
    if (!out.flush()) fail(ErrorKind::io, "{}: cannot write; the disk may be full", path);
  });
}

void put(std::ostream& out, std::span<const std::byte> bytes) {
  out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

std::string Names::take(std::string_view wanted) {
  const std::string stem(wanted.empty() ? "value" : wanted);
  std::string name = stem;
  while (!last_numbers_.try_emplace(name).second) name = format("{}_{}", stem, ++last_numbers_[stem]);
  return name;
}

}  // namespace weft::writing
