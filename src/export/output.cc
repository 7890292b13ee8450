#include "export/output.h"

#include <ostream>

#include "base/format.h"
#include "base/replacement.h"

namespace weft::exporter {

void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write) {
  Replacement file(path);
  file.write(write);
  file.commit();
}

void put(std::ostream& out, std::span<const std::byte> bytes) {
  out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

std::string Names::take(std::string_view wanted) {
  const std::string stem(wanted.empty() ? "value" : wanted);
  std::string name = stem;
  while (!reserve(name)) name = format("{}_{}", stem, ++last_numbers_[stem]);
  return name;
}

}  // namespace weft::exporter
