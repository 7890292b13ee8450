// The message that a C function leaves behind when it fails. Each C API keeps one for each thread.
#pragma once

#include <new>
#include <string>

namespace weft::capi {

class LastError {
 public:
  void set(const char* message) noexcept {
    try {
      copy_ = message;
      text_ = copy_.c_str();
    } catch (const std::bad_alloc&) {
      text_ = "out of memory";
    }
  }

  const char* text() const { return text_; }

 private:
  std::string copy_;
  const char* text_ = "";
};

}  // namespace weft::capi
