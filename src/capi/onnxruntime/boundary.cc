#include "capi/onnxruntime/boundary.h"

#include <new>

namespace weft::ort {
namespace {

Status* no_memory() {
  static Status status{Code::fail, "out of memory"};  // Short enough to need none.
  return &status;
}

Code code_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return Code::invalid_argument;
    case ErrorKind::invalid_file:
      return Code::invalid_protobuf;
    case ErrorKind::io:
      return Code::no_such_file;
    case ErrorKind::unsupported:
      return Code::not_implemented;
    default:
      return Code::fail;
  }
}

}  // namespace

Status* make_status(Code code, std::string_view message) noexcept try {
  return new Status{code, std::string(message)};
} catch (const std::bad_alloc&) {
  return no_memory();
}

Status* status_of_exception() noexcept try { throw; } catch (const Error& error) {
  return make_status(code_of(error.kind()), error.what());
} catch (const std::bad_alloc&) {
  return no_memory();
} catch (const std::exception& error) {
  return make_status(Code::runtime_exception, error.what());
} catch (...) {
  return make_status(Code::runtime_exception, "an unknown exception was thrown");
}

void release(Status* status) noexcept {
  if (status != no_memory()) delete status;
}

}  // namespace weft::ort
