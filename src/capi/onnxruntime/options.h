// What environments, sessions and runs are told.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "weft/context_options.h"
#include "weft/thread_pool.h"

namespace weft::ort {

using Entries = std::map<std::string, std::string, std::less<>>;

struct Environment {
  std::shared_ptr<const ThreadPool> shared_threads{};  // For the sessions that have none of their own. It may be empty.
  bool receives_log = false;
};

struct SessionOptions {
  ContextOptions context{};
  bool has_own_threads = true;
  std::optional<std::string> profile_prefix{};
  std::filesystem::path copy_path{};       // Where the "optimised" model goes.
  std::map<std::string, int64_t> sizes{};  // Of dynamic dimensions, by name.
  Entries entries{};
  // These have no effect, but can be read back.
  int execution_mode = 0;
  bool has_memory_pattern = true;
};

struct RunOptions {
  std::atomic<bool> is_terminated{false};
  Entries entries{};
  // These have no effect, but can be read back.
  std::string tag{};
  int log_severity = -1;
  int log_verbosity = 0;
};

}  // namespace weft::ort
