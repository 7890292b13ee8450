#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <mutex>

#include "base/format.h"
#include "base/os/process.h"

namespace weft {
namespace {

std::atomic<bool> is_redirected{false};
std::mutex sink_mutex;
std::function<void(std::string_view)> sink;

}  // namespace

bool is_logging() {
  static const bool is_on = os::variable("WEFT_LOG").value_or("0") != "0";
  return is_on || is_redirected.load(std::memory_order_relaxed);
}

void log_line(std::string_view text) {
  const std::scoped_lock lock(sink_mutex);
  if (sink) return sink(text);
  if (is_logging()) std::fputs(format("weft: {}\n", text).c_str(), stderr);
}

void redirect_log(std::function<void(std::string_view)> callback) {
  const std::scoped_lock lock(sink_mutex);
  sink.swap(callback);
  is_redirected = static_cast<bool>(sink);
}

}  // namespace weft
