// Ending long work early. A caller lends its thread a function, and the work calls it wherever it could safely stop:
//
//   const auto check = [&] { if (token.stop_requested()) throw Stopped(); };
//   const Interruptible scope(check);
//   context.dispatch(graph, inputs, outputs);
#pragma once

#include "base/function_ref.h"

namespace weft {

class Interruptible {
 public:
  // `check` must outlive this, and be quick, for a loop calls it at each step. What it throws ends the work. That
  // should not be an Error, which tracing may take for the model's fault.
  explicit Interruptible(FunctionRef<void()> check);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  // Calls the check of this thread's innermost scope, if it has one.
  static void poll();

 private:
  FunctionRef<void()> check_;
  const Interruptible* outer_;
};

}  // namespace weft
