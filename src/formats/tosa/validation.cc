#include "formats/tosa/validation.h"

#include <algorithm>

#include "base/error.h"
#include "base/verdict.h"
#include "formats/tosa/messages.h"
#include "formats/tosa/rules.h"

namespace weft::tosa {

Verdict judge(const File& file, const Target& target) {
  Demands demands(target);
  Verdict verdict;
  verdict.network = resolve(file, verdict.problems);
  const auto faults_of = [&](const auto& check) {
    std::vector<std::string> faults;
    try {
      check();
    } catch (const Error& error) {
      if (!is_verdict(error)) throw;
      faults.emplace_back(error.what());
    }
    std::ranges::move(demands.take_shortfalls(), std::back_inserter(faults));
    return faults;
  };
  for (const Symbol* variable : verdict.network.variables) {
    for (const std::string& fault : faults_of([&] { check_variable(*variable, demands); })) {
      verdict.problems.push_back(verdict.network.bodies[0].problem(format("variable {}: {}", *variable, fault)));
    }
  }
  for (const Body& body : verdict.network.bodies) {
    for (const Call& call : body.calls) {
      const auto check = [&] {
        check_signature(call, demands);
        check_rules(call, demands);
      };
      for (std::string& fault : faults_of(check)) verdict.problems.push_back(body.problem(call, std::move(fault)));
    }
  }
  verdict.least_target = demands.least_target();
  return verdict;
}

void refuse(const std::vector<Problem>& problems, ErrorKind kind) {
  if (problems.empty()) return;
  const size_t shown = std::min<size_t>(problems.size(), 8);
  fail(kind, "{}{}", join(std::span(problems).first(shown), "; "),
       shown < problems.size() ? format("; and {} more", problems.size() - shown) : "");
}

std::string to_string(const Problem& problem) {
  const auto& [region, block, position, op, message] = problem;
  if (position) return format("{}: {}", describe_place(region, block, *position, op), message);
  if (!block.empty()) return format("{}: {}", describe_place(region, block), message);
  return region.empty() ? message : format("region {}: {}", quote(region), message);
}

std::vector<Problem> validate(const File& file, const Target& target) { return judge(file, target).problems; }

Target least_target(const File& file) {
  const Verdict verdict = judge(file, Target::all());
  refuse(verdict.problems);
  return verdict.least_target;
}

}  // namespace weft::tosa
