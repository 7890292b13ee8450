#include "gil.h"

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>
#include <utility>

#include "base/budget.h"
#include "base/os/process.h"
#include "weft/error.h"

namespace weft::python {
namespace {

namespace nb = nanobind;
using Time = std::chrono::nanoseconds;

// Taking the GIL from a busy thread takes 5 ms.
constexpr std::chrono::milliseconds signal_interval{50};

// The GIL guards these.
int calls_at_work = 0;
int forks_waiting = 0;
thread_local bool is_at_work = false;  // A signal handler runs in the midst of a call, and may fork.

thread_local const Gil* released_gil = nullptr;

class Lending {
 public:
  explicit Lending(const Gil* gil) : outer_(std::exchange(released_gil, gil)) {}
  Lending(const Lending&) = delete;
  Lending& operator=(const Lending&) = delete;
  ~Lending() { released_gil = outer_; }

 private:
  const Gil* outer_;
};

void take_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Before 3.14 an interpreter that is exiting ends a daemon thread here, by unwinding, which would abort the process
    // at the first destructor. From 3.14 it does this itself.
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class Released {
 public:
  Released() : state_(PyEval_SaveThread()) {}
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() { take_gil(state_); }

  PyThreadState* state() const { return state_; }

 private:
  PyThreadState* state_;
};

void nap() {
  const Released released;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

class NativeSection {
 public:
  NativeSection() {
    // The interrupted call may hold a lock that this one would wait for.
    if (is_at_work)
      throw Error(ErrorKind::invalid_state,
                  "a signal handler cannot call weft while it interrupts a run, nor can a function that weft calls");
    while (forks_waiting > 0) nap();
    ++calls_at_work;
    is_at_work = true;
  }
  NativeSection(const NativeSection&) = delete;
  NativeSection& operator=(const NativeSection&) = delete;
  ~NativeSection() {
    --calls_at_work;
    is_at_work = false;
  }
};

bool is_main_thread() {
  const nb::object threading = nb::module_::import_("threading");
  return threading.attr("get_ident")().equal(threading.attr("main_thread")().attr("ident"));
}

struct Cancelled {};

class Watch {
 public:
  explicit Watch(nb::handle is_cancelled) : is_cancelled_(is_cancelled) {}

  // With the GIL.
  void check_cancelled() const {
    if (!is_cancelled_.is_none() && nb::bool_(is_cancelled_())) throw Cancelled();
  }

  // It is called before every step, and steady_clock is as slow as a small step.
  void poll(const Gil& gil) {
    if (os::rough_time() < due_) return;
    gil.hold([&] {
      if (PyErr_CheckSignals() < 0) nb::raise_python_error();
      check_cancelled();
      due_ = !is_cancelled_.is_none() || is_main_thread() ? os::rough_time() + signal_interval : Time::max();
    });
  }

 private:
  nb::handle is_cancelled_;
  Time due_ = os::rough_time() + signal_interval;
};

}  // namespace

void Gil::hold(FunctionRef<void()> work) const {
  const Lending none(nullptr);
  take_gil(state_);
  try {
    work();
  } catch (...) {
    PyEval_SaveThread();
    throw;
  }
  PyEval_SaveThread();
}

void without_gil(FunctionRef<void(const Gil&)> work, nb::handle is_cancelled) try {
  Watch watch(is_cancelled);
  watch.check_cancelled();
  const NativeSection call;
  const Released released;
  const Gil gil(released.state());
  const Lending lent(&gil);
  const auto check = [&] { watch.poll(gil); };
  const Interruptible interruptible(check);
  work(gil);
} catch (const Cancelled&) {
  throw Error(ErrorKind::cancelled, "the run was cancelled");
}

void with_gil(FunctionRef<void()> work) { released_gil != nullptr ? released_gil->hold(work) : work(); }

void register_fork_hooks() {
  using namespace nb::literals;
  const auto before = [] {
    ++forks_waiting;
    while (calls_at_work > (is_at_work ? 1 : 0)) nap();
  };
  nb::module_::import_("os").attr("register_at_fork")("before"_a = nb::cpp_function(before),
                                                      "after_in_parent"_a = nb::cpp_function([] { --forks_waiting; }),
                                                      "after_in_child"_a = nb::cpp_function([] { forks_waiting = 0; }));
}

}  // namespace weft::python
