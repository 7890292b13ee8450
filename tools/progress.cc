#include "tools/progress.h"

#include <algorithm>
#include <chrono>
#include <iostream>

#include "base/format.h"
#include "base/os/process.h"

namespace weft::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool is_enabled = false;
Clock::time_point command_start;

}  // namespace

void Progress::enable() {
  is_enabled = os::is_standard_error_a_terminal();
  command_start = Clock::now();
}

Progress::Progress(std::string activity) : text_(std::move(activity) + "...") {
  if (is_enabled) painter_ = std::thread(&Progress::show, this);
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

void Progress::advance(std::string_view activity, size_t done, size_t total) {
  constexpr size_t width = 24;
  const size_t filled = total == 0 ? width : width * done / total;
  const std::scoped_lock lock(mutex_);
  text_ = format("{} [{}{}] {}/{}", activity, std::string(filled, '#'), std::string(width - filled, ' '), done, total);
}

// With carriage returns and spaces alone, which every terminal has.
void Progress::show() {
  std::unique_lock lock(mutex_);
  std::string line;
  for (Clock::time_point next = command_start + 500ms; !ended_.wait_until(lock, next, [&] { return has_ended_; });) {
    const size_t painted = line.size();
    line = format("{:3} s  {}", (Clock::now() - command_start) / 1s, text_);
    line.resize(std::max(painted, line.size()), ' ');
    std::cerr << '\r' + line;
    next = Clock::now() + 500ms;
  }
  if (!line.empty()) std::cerr << '\r' + std::string(line.size(), ' ') + '\r';
}

}  // namespace weft::tools
