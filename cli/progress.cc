#include "progress.h"

#include <unistd.h>

#include <chrono>
#include <iostream>

#include "base/format.h"

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

const Clock::time_point command_start = Clock::now();

}  // namespace

Progress::Progress(std::string activity) {
  if (isatty(STDERR_FILENO) != 0) painter_ = std::thread(&Progress::show, this, std::move(activity));
}

Progress::~Progress() {
  if (!painter_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
  }
  ended_.notify_one();
  painter_.join();
}

// With carriage returns and spaces alone, which every terminal has.
void Progress::show(const std::string& activity) {
  std::unique_lock lock(mutex_);
  std::string line;
  for (Clock::time_point next = command_start + 500ms; !ended_.wait_until(lock, next, [&] { return has_ended_; });) {
    line = format("{:3} s  {}...", (Clock::now() - command_start) / 1s, activity);
    std::cerr << '\r' + line;
    next = Clock::now() + 500ms;
  }
  if (!line.empty()) std::cerr << '\r' + std::string(line.size(), ' ') + '\r';
}

}  // namespace weft::cli
