#include "base/budget.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace weft {
namespace {

struct Setting {
  std::string_view name;
  Limit limit;
  // A refusal has the amount between these.
  std::string_view before;
  std::string_view after;
  uint64_t ceiling = UINT64_MAX;
};

constexpr auto settings = std::to_array<Setting>({
    {"rank", &Limits::rank, "a tensor has", "axes", max_rank},
    // Nested graphs are parsed, traced and run by recursion.
    {"nesting", &Limits::nesting, "graphs are nested", "deep", 256},
    {"nodes", &Limits::nodes, "the model comes to", "nodes or more", 1 << 28},
    {"tensor_bytes", &Limits::tensor_bytes, "the model needs", "bytes or more"},
    {"folded_bytes", &Limits::folded_bytes, "folding would add", "bytes of constants"},
    {"loop_steps", &Limits::loop_steps, "the run takes", "steps or more"},
});

thread_local const std::shared_ptr<Budget>* budget_in_force = nullptr;

void check_ceiling(const Setting& setting, uint64_t value) {
  if (value <= setting.ceiling) return;
  fail(ErrorKind::invalid_argument, "the limit {} is {}, but can be {} at most", quote(setting.name), value,
       setting.ceiling);
}

[[noreturn]] void refuse_excess(const Limits& limits, Limit limit, uint64_t amount) {
  const Setting& setting = *std::ranges::find(settings, limit, &Setting::limit);
  fail(ErrorKind::over_limit, "{} {} {}, but the limit {} is {}", setting.before, amount, setting.after,
       quote(setting.name), limits.*limit);
}

thread_local const Interruptible* innermost = nullptr;

}  // namespace

void set_limit(Limits& limits, std::string_view name, uint64_t value) {
  const auto* setting = std::ranges::find(settings, name, &Setting::name);
  if (setting == settings.end()) {
    std::vector<std::string_view> names(settings.size());
    std::ranges::transform(settings, names.begin(), &Setting::name);
    fail(ErrorKind::invalid_argument, "there is no limit {}; there are {}", quote(name), join(names, ", "));
  }
  check_ceiling(*setting, value);
  limits.*setting->limit = value;
}

void check_ceilings(const Limits& limits) {
  for (const Setting& setting : settings) check_ceiling(setting, limits.*setting.limit);
}

void Budget::take(size_t bytes) {
  uint64_t held = held_;
  do {
    if (bytes > limits_.tensor_bytes - held)
      refuse_excess(limits_, &Limits::tensor_bytes, std::max<uint64_t>(held + bytes, bytes));
  } while (!held_.compare_exchange_weak(held, held + bytes));
}

WithinBudget::WithinBudget(const std::shared_ptr<Budget>& budget) : outer_(std::exchange(budget_in_force, &budget)) {}

WithinBudget::WithinBudget(const Limits& limits)
    : own_(std::make_shared<Budget>(limits)), outer_(std::exchange(budget_in_force, &own_)) {}

WithinBudget::~WithinBudget() { budget_in_force = outer_; }

std::shared_ptr<Budget> WithinBudget::current() { return budget_in_force != nullptr ? *budget_in_force : nullptr; }

const Limits& limits_in_force() {
  static constexpr Limits defaults;
  return budget_in_force != nullptr ? (*budget_in_force)->limits() : defaults;
}

void check_limit(Limit limit, uint64_t amount) {
  if (const Limits& limits = limits_in_force(); amount > limits.*limit) refuse_excess(limits, limit, amount);
}

Interruptible::Interruptible(FunctionRef<void()> check) : check_(check), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void Interruptible::poll() {
  if (const Interruptible* scope = innermost) scope->check_();
}

}  // namespace weft
