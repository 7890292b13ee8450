// Every call to the operating system is behind this folder's headers. Each subfolder implements them for one system,
// and posix/ has what Linux and macOS share. No other code asks which system it is on.
//
// Text is UTF-8 on all of them. A function that gives false or nothing has failed, and `last_error` says why.
#pragma once

#include <string>

namespace weft::os {

struct SystemError {
  std::string cause;  // In the C library's words, where it has any: "No such file or directory".
  bool is_out_of_memory = false;
  bool is_missing_file = false;
  bool is_existing_file = false;
};

// Of this thread.
SystemError last_error();

}  // namespace weft::os
