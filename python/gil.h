// Doing weft's work without the GIL, in such a way that Ctrl-C, fork and the interpreter's exit still work.
#pragma once

#include <nanobind/nanobind.h>

#include "base/function_ref.h"

namespace weft::python {

// The GIL that this thread has released.
class Gil {
 public:
  explicit Gil(PyThreadState* state) : state_(state) {}

  // Takes it back for a moment.
  void hold(FunctionRef<void()> work) const;

 private:
  PyThreadState* state_;
};

// Other threads run meanwhile. On the main thread signal handlers do too, and what one raises ends the work. So does
// `is_cancelled`, a function or None, once it gives true.
void without_gil(FunctionRef<void(const Gil&)> work, nanobind::handle is_cancelled = nanobind::handle(Py_None));

// For what weft calls back, on a thread that is in `without_gil` or has the GIL.
void with_gil(FunctionRef<void()> work);

// Makes a fork wait until no other thread is in `without_gil`, so that the child inherits none of weft's locks held.
void register_fork_hooks();

}  // namespace weft::python
