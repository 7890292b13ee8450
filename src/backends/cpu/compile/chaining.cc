#include "backends/cpu/compile/chaining.h"

#include <algorithm>

#include "backends/cpu/steps/chain.h"

namespace weft::cpu {
namespace {

// An attention has a handful. Without a bound, many products might each follow one long chain.
constexpr size_t most_chained_steps = 32;

// The steps that use each storage, in order.
std::vector<std::vector<size_t>> find_users(const Plan& plan) {
  std::vector<std::vector<size_t>> users(plan.storages.size());
  for (size_t number = 0; number < plan.steps.size(); ++number) {
    for (const Place& place : plan.steps[number].places) {
      if (place.storage == Place::positions) continue;
      std::vector<size_t>& list = users[place.storage];
      if (list.empty() || list.back() != number) list.push_back(number);
    }
  }
  return users;
}

}  // namespace

void chain_attention(Plan& plan) {
  const std::vector<std::vector<size_t>> users = find_users(plan);
  std::vector<Step>& steps = plan.steps;
  const auto is_product = [&](size_t number) { return steps[number].is_matrix_product; };
  for (size_t first = 0; first < steps.size(); ++first) {
    if (!is_product(first)) continue;
    std::vector<size_t> chain{first};
    do {
      const Step& writer = steps[chain.back()];
      const std::vector<size_t>& list = users[writer.places[0].storage];
      if (plan.storages[writer.places[0].storage].kind != Storage::Kind::arena || list.size() != 2 ||
          !reads_row_by_row(writer, steps[list[1]])) {
        break;
      }
      chain.push_back(list[1]);
    } while (!is_product(chain.back()) && chain.size() < most_chained_steps);
    if (chain.size() < 3 || !is_product(chain.back())) continue;
    std::vector<Step> links;
    for (const size_t number : chain) links.push_back(std::exchange(steps[number], {}));
    steps[chain.back()] = chain_step(std::move(links));
  }
  std::erase_if(steps, [](const Step& step) { return step.places.empty(); });
}

}  // namespace weft::cpu
