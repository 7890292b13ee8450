#include "base/process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/error.h"

namespace weft {
namespace {

// A zero ends the answer, which tells a whole one from what a crash has left.
[[noreturn]] void answer_and_exit(int pipe_end, FunctionRef<std::string()> work) noexcept {
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  dprintf(pipe_end, "%s%c", work().c_str(), 0);
  _exit(0);
}

}  // namespace

int process_id() { return getpid(); }

std::optional<std::string> answer_of_child(FunctionRef<std::string()> work) {
  std::array ends{-1, -1};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  const std::error_code error(errno, std::generic_category());
  if (child == 0) answer_and_exit(ends[1], work);
  close(ends[1]);
  std::string answer;
  char letter = 1;
  while (child > 0 && read(ends[0], &letter, 1) == 1 && letter != 0) answer += letter;
  close(ends[0]);
  if (child < 0) fail(ErrorKind::io, "cannot start a process: {}", error.message());
  waitpid(child, nullptr, 0);
  return letter == 0 ? std::optional(answer) : std::nullopt;
}

}  // namespace weft
