// A tensor that is never stored: how to compute any one of its elements from memory.
//
// Maps, views, padding and gathers all turn formulas into formulas, so a kernel that evaluates one has fused them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "ir/primitives.h"
#include "plan/place.h"

namespace weft::gpu {

using ir::ScalarOp;
using plan::Order;
using plan::Place;

// An operand of a formula. `guard` and `shift` are earlier instructions.
struct Read {
  static constexpr int none = -1;

  Place place;
  int guard = none;  // Where it is false, memory is not touched and the element is 0.
  int shift = none;  // An int64 that is added to the offset.
  // For positions: the operand is instead whether the position lies in [0, extent).
  std::optional<ir::Dim> extent{};

  bool is_in_memory() const { return place.storage != Place::positions; }
};

struct Formula {
  ir::Shape shape{};
  ir::Expression expression{};  // Operand n is reads[n], and operand -1 - n is the step's total number n.
  std::vector<Read> reads{};
  int result = 0;
  int work = 0;  // Roughly the additions that an element costs, beyond reading and converting.
  // Its result is a rounding that the model allows and does not ask for, so a kernel must say if that overflows.
  bool may_overflow = false;

  DataType type() const { return expression[result].type; }
  // The narrow float that it only widens, or else its own type.
  DataType exact_type() const;
  // The operand whose elements it gives, at most widened. Null if it computes anything, or gathers.
  const Read* sole_read() const;
  int memory_reads() const;
  // The operand with the most elements, which is the most costly to read out of order. Null if none is in memory.
  const Place* main_place() const;
  // The order of its axes, or row-major.
  Order order() const;

  // Each of these appends instructions, makes the last the result, and gives its number.
  int read(Read operand);
  int total(int number, DataType type);
  int apply(ScalarOp op, int a, int b = 0, int c = 0);
  int cast(int value, DataType type);
  int real(double number) { return result = expression.literal(Scalar::from_real(float32, number)); }
  int size(ir::Dim dim) { return result = expression.size(dim); }
  // Copies a formula of the same shape. `adjust` may change each of its reads, and add instructions that they need.
  int splice(const Formula& other, FunctionRef<void(Read&)> adjust);
  int splice(const Formula& other);

  // Gives the result a type to be stored in: its own, its exact type, or a narrow float that it may be rounded to.
  void narrow_to(DataType stored);
};

// Bound the arguments of a kernel, of which OpenCL promises only a kilobyte, and the time to fuse a long chain.
inline constexpr int max_reads = 12;
inline constexpr int max_instructions = 160;

Formula read_of(Place place);
Formula cast_of(Formula formula, DataType type);
// With each read moved to a place of the given shape. Nothing if one cannot be.
std::optional<Formula> move_reads(Formula formula, const ir::Shape& shape,
                                  FunctionRef<std::optional<Place>(const Place&)> move);

// The expression of `map` reads operands[numbers[n]] as its operand n.
Formula map_of(const ir::Map& map, std::span<const Formula> operands, std::span<const int> numbers);
Formula view_of(Formula source, const ir::IndexMap& map, const ir::Shape& shape);
Formula padded_view_of(const Formula& source, const ir::View& view);
// It computes every part for each element, but reads only one.
Formula concat_of(std::span<const Formula> parts, int axis, const ir::Shape& shape);
Formula gather_of(const Formula& source, std::span<const Formula> indices, std::span<const ir::AxisSource> address);

// What an address picks in `place`: the elements that its loops lead to, and the int64 shift that its indices add.
Place addressed_by_loops(const Place& place, std::span<const ir::AxisSource> address, const ir::Shape& shape);
Formula shift_of(const Place& place, std::span<const Formula> indices, std::span<const ir::AxisSource> address);

}  // namespace weft::gpu
