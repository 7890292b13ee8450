#include "base/os/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/os/system.h"

namespace weft::os {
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

std::vector<std::string> start_command(int count, char** arguments) { return {arguments, arguments + count}; }

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? std::optional<std::string>(value) : std::nullopt;
}

void set_variable(const char* name, const char* value) { setenv(name, value, 1); }

bool is_standard_error_a_terminal() { return isatty(STDERR_FILENO) != 0; }

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return local;
}

std::chrono::nanoseconds rough_time() {
  timespec now{};
#ifdef __APPLE__
  clock_gettime(CLOCK_MONOTONIC_RAW_APPROX, &now);
#else
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#endif
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

int forks_so_far() {
  static int forks = 0;  // Written only in a new child, which has one thread.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

std::optional<std::string> answer_of_child(FunctionRef<std::string()> work) {
  std::array ends{-1, -1};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  const SystemError error = last_error();
  if (child == 0) answer_and_exit(ends[1], work);
  close(ends[1]);
  std::string answer;
  char letter = 1;
  while (child > 0 && ::read(ends[0], &letter, 1) == 1 && letter != 0) answer += letter;
  close(ends[0]);
  if (child < 0) fail(ErrorKind::io, "cannot start a process: {}", error.cause);
  waitpid(child, nullptr, 0);
  return letter == 0 ? std::optional(answer) : std::nullopt;
}

}  // namespace weft::os
