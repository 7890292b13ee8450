// A line on the terminal that says what is taking so long.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace weft::tools {

// Shown on standard error while it lives, from half a second after `enable`. Nothing else may be printed meanwhile.
class Progress {
 public:
  // For a command's `main`. It does nothing unless standard error is a terminal.
  static void enable();

  explicit Progress(std::string activity);
  ~Progress();

  // From now on it shows this activity, with a bar.
  void advance(std::string_view activity, size_t done, size_t total);

 private:
  void show();

  std::mutex mutex_;
  std::condition_variable ended_;
  std::string text_;
  bool has_ended_ = false;
  std::thread painter_;
};

template <class Work>
auto with_progress(std::string activity, const Work& work) {
  const Progress progress(std::move(activity));
  return work();
}

}  // namespace weft::tools
