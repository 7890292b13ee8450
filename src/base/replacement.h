// A new file that takes the place of another in one step, or else leaves no trace.
#pragma once

#include <filesystem>
#include <iosfwd>

#include "base/function_ref.h"

namespace weft {

// Files that belong together are all written before the first is committed, so that a full disk changes none.
class Replacement {
 public:
  enum class Readers { as_before, owner };

  // Makes an empty draft beside `path`, which need not exist. A link stays a link. Throws if it is write-protected.
  explicit Replacement(std::filesystem::path path, Readers readers = Readers::as_before);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::filesystem::path& draft() const { return draft_; }
  // Each returns once the draft is on the disk.
  void write(FunctionRef<void(std::ostream&)> fill);
  void write_by_path(FunctionRef<void(const std::filesystem::path& draft)> fill);

  // Whether a file is there, and differs from the draft.
  bool changes_a_file() const;
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  Readers readers_;
  std::filesystem::path target_;  // Where the links end.
  std::filesystem::path draft_;   // Empty once it is committed.
  int draft_file_ = -1;
  int old_file_ = -1;  // While it is open, a commit does not wait for its blocks to be freed.
};

}  // namespace weft
