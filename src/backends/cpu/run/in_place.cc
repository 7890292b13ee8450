#include "backends/cpu/run/in_place.h"

#include <algorithm>

namespace weft::cpu {
namespace {

template <class T>
T& grown_to(std::vector<T>& list, size_t position, const T& filler) {
  if (position >= list.size()) list.resize(position + 1, filler);
  return list[position];
}

bool lie_alike(const Place& a, const Place& b, const ir::Sizes& sizes) {
  const auto stride = [&](const plan::Axis& axis) { return sizes(axis.stride); };
  return sizes(a.offset) == sizes(b.offset) && std::ranges::equal(a.axes, b.axes, {}, stride, stride);
}

}  // namespace

InPlaceOutputs::InPlaceOutputs(const Plan& plan) : plan_(plan) {
  for (int number = 0; number < std::ssize(plan.storages); ++number) {
    const Storage& storage = plan.storages[number];
    if (storage.kind == Storage::Kind::input) grown_to(inputs_, storage.position, Place::positions) = number;
  }
  for (int number = 0; number < std::ssize(plan.steps); ++number) {
    const Storage& storage = plan.storages[plan.steps[number].places[0].storage];
    if (storage.kind == Storage::Kind::output) grown_to(writers_, storage.position, {}).push_back(number);
  }
}

bool InPlaceOutputs::allows(size_t input, size_t output, const ir::Sizes& sizes) const {
  if (input >= inputs_.size() || inputs_[input] == Place::positions || output >= writers_.size()) return false;
  return std::ranges::all_of(writers_[output], [&](int number) {
    const Step& step = plan_.steps[number];
    const Place& result = step.places[0];
    if (std::ranges::any_of(result.axes, [&](const plan::Axis& axis) { return sizes(axis.size) == 0; })) return true;
    if (step.effect == Effect::updates) return number > plan_.storages[inputs_[input]].last_step;
    return step.effect == Effect::copies && step.places[1].storage == inputs_[input] &&
           lie_alike(result, step.places[1], sizes);
  });
}

}  // namespace weft::cpu
