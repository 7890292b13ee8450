#include "base/os/process.h"

#include <cstdlib>

#include "base/os/windows/win32.h"

namespace weft::os {

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

// What `main` is given has been through a code page.
std::vector<std::string> start_command(int count, char**) {
  static const UINT old_page = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8)) std::atexit([] { SetConsoleOutputCP(old_page); });
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  if (wide == nullptr) throw std::bad_alloc();
  const Local owner(wide);
  std::vector<std::string> arguments;
  for (int at = 0; at < count; ++at) arguments.push_back(narrowed(wide[at]));
  return arguments;
}

std::optional<std::string> variable(const char* name) {
  const std::wstring value =
      text_from([&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(widened(name).c_str(), text, size); });
  return value.empty() ? std::nullopt : std::optional(narrowed(value));
}

// That sets the C library's copy as well as the system's.
void set_variable(const char* name, const char* value) { _wputenv_s(widened(name).c_str(), widened(value).c_str()); }

bool is_standard_error_a_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_s(&local, &now);
  return local;
}

std::chrono::nanoseconds rough_time() { return std::chrono::milliseconds(GetTickCount64()); }

int forks_so_far() { return 0; }

std::optional<std::string> answer_of_child(FunctionRef<std::string()> work) { return work(); }

}  // namespace weft::os
