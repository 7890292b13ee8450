#include "backends/cpu/compile/plan_builder.h"

#include <algorithm>

#include "backends/cpu/steps/copy.h"
#include "base/format.h"

namespace weft::cpu {
namespace {

ir::Dim bytes_of(const ir::TensorType& type) {
  return product(type.shape) * static_cast<int64_t>(element_size(type.element));
}

std::string describe(const Place& place) {
  ir::Shape strides;
  for (const plan::Axis& axis : place.axes) strides.push_back(axis.stride);
  return format("{}+{}{}{}", place.type, place.offset, place.shape(), strides);
}

// `type`, with the gap that allocate_spaced() leaves after each row.
ir::TensorType spaced(ir::TensorType type, const Order& order) {
  const auto row =
      std::ranges::find_if(order.rbegin(), order.rend(), [&](int axis) { return !same(type.shape[axis], 1); });
  if (row == order.rend() || !type.shape[*row].is_static() || same(product(type.shape), type.shape[*row])) return type;
  const auto size = static_cast<int64_t>(element_size(type.element));
  const int64_t bytes = type.shape[*row].example() * size;
  if (bytes >= 1024 && bytes % 512 == 0) type.shape[*row] = (bytes + int64_t{Memory::alignment}) / size;
  return type;
}

}  // namespace

int PlanBuilder::add_storage(Storage storage) {
  plan_.storages.push_back(std::move(storage));
  return static_cast<int>(plan_.storages.size()) - 1;
}

void PlanBuilder::add(Step step) {
  if (same(product(step.places[0].shape()), 0)) return;
  step.label = label_;
  step.flushes_subnormals = flushes_subnormals_;
  plan_.steps.push_back(std::move(step));
}

Place PlanBuilder::input(int position, const ir::TensorType& type) {
  return plan::dense(add_storage({Storage::Kind::input, position, bytes_of(type)}), type,
                     plan::row_major(std::ssize(type.shape)));
}

Place PlanBuilder::allocate(const ir::TensorType& type, const Order& order) {
  return plan::dense(add_storage({.bytes = bytes_of(type)}), type, order);
}

Place PlanBuilder::allocate_spaced(const ir::TensorType& type, const Order& order) {
  Place place = allocate(spaced(type, order), order);
  for (int axis = 0; axis < place.rank(); ++axis) place.axes[axis].size = type.shape[axis];
  return place;
}

Place PlanBuilder::constant(ir::Value value) {
  const int storage = add_storage({Storage::Kind::constant});
  values_.emplace(storage, value);
  return plan::dense(storage, value.tensor_type(), plan::row_major(value.rank()));
}

Place PlanBuilder::uniform(Scalar number, const ir::Shape& shape) {
  Memory element(element_size(number.type()));
  number.store(element.data());
  const int storage = add_storage({.kind = Storage::Kind::constant, .data = as_bytes(std::move(element))});
  return plan::view_of({storage, number.type()}, {}, shape);
}

Place PlanBuilder::copy(const Place& place, const Order& order) {
  Place result = allocate({place.type, place.shape()}, order);
  add(copy_step(result, place));
  return result;
}

Place PlanBuilder::contiguous(const Place& place, const Order& inner) {
  const Order order = plan::with_innermost(order_of(place), inner);
  if (is_dense(place, order, static_cast<int>(inner.size()))) return place;
  Place distinct = place;
  for (const int axis : std::span(order).first(order.size() - inner.size())) {
    if (same(place.axes[axis].stride, 0)) distinct.axes[axis] = {};
  }

  Place result;
  if (is_constant(distinct)) {
    ir::TensorType type{place.type, distinct.shape()};
    if (inner.size() == 1) type = spaced(type, order);
    result = plan::dense(Place::positions, type, order);
    const Copier copier(kernels(), Binder{kernels()}.nest(std::array{result, distinct}, order),
                        element_size(place.type));
    result.storage = derive(distinct, format("{} in order {}", type.shape, order), bytes_of(type).example(),
                            [&](const std::byte* first, std::byte* to) { copier(to, first); });
  } else {
    result = copy(distinct, order);
  }
  for (int axis = 0; axis < place.rank(); ++axis) result.axes[axis].size = place.axes[axis].size;
  return result;
}

// What is made from a storage that has no value, such as one number, is not cached, so it must be small.
bool PlanBuilder::is_constant(const Place& place) const {
  constexpr int64_t few = 1 << 18;
  if (place.storage == Place::positions || !place.is_static()) return false;
  return values_.contains(place.storage) ||
         (plan_.storages[place.storage].data && product(place.shape()).example() <= few);
}

int PlanBuilder::derive(const Place& place, std::string_view recipe, size_t bytes,
                        FunctionRef<void(const std::byte*, std::byte*)> fill) {
  const auto always = [&](const std::byte* first, std::byte* result) {
    fill(first, result);
    return true;
  };
  return try_derive(place, recipe, bytes, always).value_or(Place::positions);
}

std::optional<int> PlanBuilder::try_derive(const Place& place, std::string_view recipe, size_t bytes,
                                           FunctionRef<bool(const std::byte*, std::byte*)> fill) {
  const int64_t offset = place.offset.example() * static_cast<int64_t>(element_size(place.type));
  if (const std::optional<Constant>& given = plan_.storages[place.storage].data) {
    Memory result(bytes);
    if (!fill(given->bytes().data() + offset, result.data())) return std::nullopt;
    return add_storage({.kind = Storage::Kind::constant, .data = as_bytes(std::move(result))});
  }
  const Constant& data = constants_.derived({&values_.at(place.storage), 1}, format("{} {}", describe(place), recipe),
                                            [&](std::span<const Constant> sources, Constants::Allocate allocate) {
                                              return fill(sources[0].bytes().data() + offset, allocate(bytes));
                                            });
  if (data.bytes().size() != bytes) return std::nullopt;
  return add_storage({.kind = Storage::Kind::constant, .data = data});
}

Place PlanBuilder::derive(ir::Operands values, const std::string& recipe, Constants::Derive make) {
  const Constant& data = constants_.derived(values, recipe, make);
  return plan::dense(add_storage({.kind = Storage::Kind::constant, .data = data}), {uint8, {std::ssize(data.bytes())}},
                     {0});
}

// A result that fills its storage in row-major order is computed in the caller's memory.
void PlanBuilder::give_output(int position, const Place& place) {
  const ir::TensorType type{place.type, place.shape()};
  const Order order = plan::row_major(place.rank());
  Storage& storage = plan_.storages[place.storage];
  if (storage.kind == Storage::Kind::arena && same(place.offset, 0) && is_dense(place, order) &&
      same(storage.bytes, bytes_of(type))) {
    storage.kind = Storage::Kind::output;
    storage.position = position;
  } else {
    add(copy_step(plan::dense(add_storage({Storage::Kind::output, position, bytes_of(type)}), type, order), place));
  }
}

// A file's weights lie wherever its format put them, so those that are read as numbers may have to be aligned. Small
// ones are copied anyway, or each would keep the pages around it in memory.
void PlanBuilder::settle_constant(int storage, ir::Value value, bool needs_alignment) {
  constexpr size_t small = 64 << 10;
  Constant data = constants_.data(value);
  const bool is_aligned = reinterpret_cast<uintptr_t>(data.bytes().data()) % element_size(value.type()) == 0;
  if ((needs_alignment && !is_aligned) || (data.is_in_file() && data.bytes().size() <= small)) {
    data =
        constants_.derived({&value, 1}, "aligned", [](std::span<const Constant> sources, Constants::Allocate allocate) {
          std::ranges::copy(sources[0].bytes(), allocate(sources[0].bytes().size()));
          return true;
        });
  }
  plan_.storages[storage].data = std::move(data);
}

Plan PlanBuilder::finish(std::span<const Place> outputs, const Choices& choices) && {
  label_ = {};
  for (int position = 0; position < std::ssize(outputs); ++position) give_output(position, outputs[position]);
  plan_.takes_micro_batches = choices.allows("micro_batching");
  plan_.tiles_depth_first = choices.allows("depth_first_tiling");
  std::vector<bool> needs_alignment(plan_.storages.size());
  for (int number = 0; number < std::ssize(plan_.steps); ++number) {
    const Step& step = plan_.steps[number];
    for (size_t position = 0; position < step.places.size(); ++position) {
      const Place& place = step.places[position];
      if (place.storage == Place::positions) continue;
      Storage& storage = plan_.storages[place.storage];
      if (storage.last_step < 0) storage.first_step = number;
      storage.last_step = number;
      if (step.needs_alignment && position < step.usual_places) needs_alignment[place.storage] = true;
    }
  }
  for (const auto& [storage, value] : values_) {
    if (plan_.storages[storage].last_step >= 0) settle_constant(storage, value, needs_alignment[storage]);
  }
  return std::move(plan_);
}

}  // namespace weft::cpu
