#include "backends/gpu/formula.h"

#include <algorithm>

namespace weft::gpu {
namespace {

using ir::Dim;

int work_of(ScalarOp op) {
  if (op <= ScalarOp::cast) return 0;
  const bool is_slow = (op >= ScalarOp::sqrt && op <= ScalarOp::gelu) || (op >= ScalarOp::div && op <= ScalarOp::pow);
  return is_slow ? 8 : 1;
}

// Appends an instruction of another expression, whose earlier ones have the numbers in `copies` here.
int copy(ir::Instruction instruction, std::span<const int> copies, Formula& formula) {
  for (size_t at = 0; at < instruction.reads().size(); ++at) {
    instruction.arguments[at] = copies[instruction.arguments[at]];
  }
  return formula.expression.append(instruction);
}

bool stays_inside(const ir::IndexExpr& index, const ir::Shape& shape, Dim extent) {
  if (const std::optional<int> loop = index.bare_loop(); loop && same(shape[*loop], extent)) return true;
  Dim lowest = index.offset;
  Dim highest = lowest;
  for (const auto [loop, coefficient] : index.terms) {
    Dim& end = coefficient > 0 ? highest : lowest;
    end = end + (shape[loop] - 1) * coefficient;
  }
  return (lowest >= 0 && highest < extent).is_certain();
}

// An index as a position in an axis: clamped to [-size, size - 1], and counted from the end if negative.
int position(int index, Dim size, Formula& formula) {
  ir::Expression& code = formula.expression;
  if (code[index].type == uint64) {
    index = code.apply(ScalarOp::min, index, code.literal(Scalar::highest(int64).cast(uint64)));
  }
  index = code.apply(ScalarOp::min, code.cast(index, int64), code.size(size - 1));
  index = code.apply(ScalarOp::max, index, code.size(-size));
  const int is_negative = code.apply(ScalarOp::less, index, code.size(0));
  return code.apply(ScalarOp::select, is_negative, code.apply(ScalarOp::add, index, code.size(size)), index);
}

// For each axis that indices address, the instruction that gives the position along it.
std::vector<int> positions(const ir::Shape& sizes, std::span<const Formula> indices,
                           std::span<const ir::AxisSource> address, Formula& formula) {
  std::vector<int> along(address.size(), Read::none);
  for (size_t axis = 0; axis < address.size(); ++axis) {
    if (address[axis].kind == ir::AxisSource::Kind::loop) continue;
    along[axis] = position(formula.splice(indices[address[axis].number]), sizes[axis], formula);
  }
  return along;
}

int add_shift(int shift, const Place& place, std::span<const int> along, ir::Expression& code) {
  for (int axis = 0; axis < place.rank(); ++axis) {
    if (along[axis] == Read::none || same(place.axes[axis].stride, 0)) continue;
    const int term = code.apply(ScalarOp::mul, along[axis], code.size(place.axes[axis].stride));
    shift = shift == Read::none ? term : code.apply(ScalarOp::add, shift, term);
  }
  return shift;
}

// The first instruction to have the same number, through casts from a narrow float to float32 and back.
int origin_of(const ir::Expression& code, int value) {
  if (code[value].op != ScalarOp::cast) return value;
  const int origin = origin_of(code, code[value].arguments[0]);
  const DataType from = code[origin].type;
  return from == code[value].type || (is_narrow_float(from) && code[value].type == float32) ? origin : value;
}

}  // namespace

DataType Formula::exact_type() const { return expression[origin_of(expression, result)].type; }

const Read* Formula::sole_read() const {
  const ir::Instruction& origin = expression[origin_of(expression, result)];
  if (origin.op != ScalarOp::operand || origin.arguments[0] < 0 || memory_reads() != 1) return nullptr;
  const Read& operand = reads[origin.arguments[0]];
  return operand.is_in_memory() && operand.shift == Read::none ? &operand : nullptr;
}

int Formula::memory_reads() const { return static_cast<int>(std::ranges::count_if(reads, &Read::is_in_memory)); }

void Formula::narrow_to(DataType stored) {
  may_overflow = stored != type() && stored != exact_type();
  cast(result, stored);
}

const Place* Formula::main_place() const {
  const Place* largest = nullptr;
  for (const Read& operand : reads) {
    if (operand.is_in_memory() && (largest == nullptr || typical_count(operand.place) > typical_count(*largest))) {
      largest = &operand.place;
    }
  }
  return largest;
}

Order Formula::order() const {
  const Place* place = main_place();
  return place != nullptr ? order_of(*place) : plan::row_major(static_cast<int>(shape.size()));
}

int Formula::read(Read operand) {
  result = expression.operand(static_cast<int>(reads.size()), operand.extent ? boolean : operand.place.type);
  reads.push_back(std::move(operand));
  return result;
}

int Formula::total(int number, DataType type) { return result = expression.operand(-1 - number, type); }

int Formula::apply(ScalarOp op, int a, int b, int c) { return result = expression.apply(op, a, b, c); }

int Formula::cast(int value, DataType type) {
  return result = expression[value].type == type ? value : expression.cast(value, type);
}

int Formula::splice(const Formula& other, FunctionRef<void(Read&)> adjust) {
  std::vector<int> copies;
  for (const ir::Instruction& instruction : other.expression.instructions()) {
    if (instruction.op != ScalarOp::operand || instruction.arguments[0] < 0) {
      copies.push_back(copy(instruction, copies, *this));
      continue;
    }
    Read operand = other.reads[instruction.arguments[0]];
    for (int* link : {&operand.guard, &operand.shift}) {
      if (*link != Read::none) *link = copies[*link];
    }
    adjust(operand);
    copies.push_back(read(std::move(operand)));
  }
  work += other.work;
  return result = copies[other.result];
}

int Formula::splice(const Formula& other) {
  return splice(other, [](Read&) {});
}

Formula read_of(Place place) {
  Formula formula{place.shape()};
  formula.read({std::move(place)});
  return formula;
}

Formula cast_of(Formula formula, DataType type) {
  formula.cast(formula.result, type);
  return formula;
}

std::optional<Formula> move_reads(Formula formula, const ir::Shape& shape,
                                  FunctionRef<std::optional<Place>(const Place&)> move) {
  for (Read& operand : formula.reads) {
    std::optional<Place> moved = move(operand.place);
    if (!moved) return std::nullopt;
    operand.place = std::move(*moved);
  }
  formula.shape = shape;
  return formula;
}

Formula map_of(const ir::Map& map, std::span<const Formula> operands, std::span<const int> numbers) {
  Formula formula{map.shape};
  std::vector<int> results;
  for (const Formula& operand : operands) results.push_back(formula.splice(operand));
  std::vector<int> copies;
  for (const ir::Instruction& instruction : map.expression.instructions()) {
    const int first = instruction.arguments[0];
    if (instruction.op == ScalarOp::operand) {
      copies.push_back(results[numbers[first]]);
    } else if (instruction.op == ScalarOp::index) {
      copies.push_back(formula.read({plan::positions_along(map.shape, first)}));
    } else {
      copies.push_back(copy(instruction, copies, formula));
    }
    formula.work += work_of(instruction.op);
  }
  formula.result = copies.back();
  return formula;
}

Formula view_of(Formula source, const ir::IndexMap& map, const ir::Shape& shape) {
  return *move_reads(std::move(source), shape, [&](const Place& place) { return view_of(place, map, shape); });
}

Formula padded_view_of(const Formula& source, const ir::View& view) {
  Formula formula{view.shape};
  int inside = Read::none;
  const auto and_inside = [&](int fact) {
    return fact == Read::none ? inside : (inside == Read::none ? fact : formula.apply(ScalarOp::bit_and, inside, fact));
  };
  for (size_t axis = 0; axis < view.map.size(); ++axis) {
    const Dim extent = source.shape[axis];
    if (stays_inside(view.map[axis], view.shape, extent)) continue;
    const Place along = view_of(Place{.axes = {{extent, 1, 0}}}, {view.map[axis]}, view.shape);
    inside = and_inside(formula.read({.place = along, .extent = extent}));
  }
  const int element = formula.splice(view_of(source, view.map, view.shape), [&](Read& operand) {
    if (operand.is_in_memory()) operand.guard = and_inside(operand.guard);
  });
  // A choice would have to wait for the load, which a matmul wants to overlap with its arithmetic.
  const bool guard_suffices = source.sole_read() != nullptr && *view.padding == Scalar::from_integer(source.type(), 0);
  if (inside != Read::none && !guard_suffices) {
    formula.apply(ScalarOp::select, inside, element, formula.expression.literal(*view.padding));
  }
  return formula;
}

Formula concat_of(std::span<const Formula> parts, int axis, const ir::Shape& shape) {
  constexpr int work_of_a_choice = 4;
  Formula formula{.shape = shape, .work = work_of_a_choice};
  Dim start = 0;
  for (const Formula& part : parts) {
    ir::IndexMap map = ir::identity_map(static_cast<int>(shape.size()));
    map[axis].offset = -start;
    const int earlier = formula.result;
    const Place along = view_of(Place{.axes = {{part.shape[axis], 1, 0}}}, {map[axis]}, shape);
    const int inside = formula.read({.place = along, .extent = part.shape[axis]});
    const int element = formula.splice(view_of(part, map, shape), [&](Read& operand) {
      if (!operand.is_in_memory()) return;
      operand.guard = operand.guard == Read::none ? inside : formula.apply(ScalarOp::bit_and, inside, operand.guard);
    });
    if (&part != parts.data()) formula.apply(ScalarOp::select, inside, element, earlier);
    start = start + part.shape[axis];
  }
  return formula;
}

Formula gather_of(const Formula& source, std::span<const Formula> indices, std::span<const ir::AxisSource> address) {
  constexpr int work_of_an_index = 4;
  Formula formula{.shape = indices[0].shape, .work = work_of_an_index};
  const std::vector<int> along = positions(source.shape, indices, address, formula);
  formula.splice(source, [&](Read& operand) {
    operand.shift = add_shift(operand.shift, operand.place, along, formula.expression);
    operand.place = addressed_by_loops(operand.place, address, formula.shape);
  });
  return formula;
}

Place addressed_by_loops(const Place& place, std::span<const ir::AxisSource> address, const ir::Shape& shape) {
  ir::IndexMap map;
  for (const auto [kind, number] : address) {
    map.push_back(kind == ir::AxisSource::Kind::loop ? ir::loop(number) : ir::fixed_index(0));
  }
  return view_of(place, map, shape);
}

Formula shift_of(const Place& place, std::span<const Formula> indices, std::span<const ir::AxisSource> address) {
  Formula formula{indices[0].shape};
  const std::vector<int> along = positions(place.shape(), indices, address, formula);
  formula.result = add_shift(formula.expression.size(0), place, along, formula.expression);
  return formula;
}

}  // namespace weft::gpu
