#include "base/os/system.h"

#include <array>
#include <cerrno>
#include <system_error>

#include "base/format.h"
#include "base/os/windows/win32.h"

namespace weft::os {
namespace {

// The C library's number for a common error, so that messages are the same on every system. Otherwise 0.
int errno_for(DWORD code) {
  switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
      return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      return EEXIST;
    case ERROR_ACCESS_DENIED:
      return EACCES;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT:
      return ENOMEM;
    default:
      return 0;
  }
}

std::string cause_of(DWORD code) {
  if (errno_for(code) != 0) return std::generic_category().message(errno_for(code));
  if (code == ERROR_SHARING_VIOLATION || code == ERROR_LOCK_VIOLATION) return "another program has it open";
  std::array<wchar_t, 512> text{};
  const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, code, 0,
                                      text.data(), text.size(), nullptr);
  const std::string message = narrowed({text.data(), length});
  return format("{} (error {})", message.substr(0, message.find_last_not_of(". \r\n") + 1), code);
}

}  // namespace

SystemError last_error() {
  const DWORD code = GetLastError();
  return {cause_of(code), errno_for(code) == ENOMEM, errno_for(code) == ENOENT, errno_for(code) == EEXIST};
}

}  // namespace weft::os
