// A line on the terminal that says what is taking so long.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace weft::cli {

// Shown on standard error while it lives, if that is a terminal and the command has run for half a second. Nothing else
// may be printed meanwhile.
class Progress {
 public:
  explicit Progress(std::string activity);
  ~Progress();

 private:
  void show(const std::string& activity);

  std::mutex mutex_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::thread painter_;
};

template <class Work>
auto with_progress(std::string activity, const Work& work) {
  const Progress progress(std::move(activity));
  return work();
}

}  // namespace weft::cli
