#include "backends/cpu/steps/evaluator.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

constexpr size_t uniform_bytes = Stream::uniform_length * sizeof(int64_t);

void write_positions(Plane<int64_t> first, int64_t* to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, first.data += first.row_stride) {
    for (int64_t column = 0; column < columns; ++column)
      to[row * columns + column] = first.data + column * first.column_stride;
  }
}

}  // namespace

Evaluator::Evaluator(const Binder& binder, std::span<const Place> places, std::shared_ptr<const ElementProgram> program)
    : kernels_(binder.kernels),
      program_(std::move(program)),
      copy_(kernels_.copy(element_size(program_->type))),
      uniforms_(program_->uniforms.size() * uniform_bytes) {
  for (const Place& place : places.subspan(1)) operands_.push_back(binder.origin(place));
  std::byte* copies = uniforms_.data();
  for (const auto& [slot, number, size] : program_->uniforms) {
    std::array<std::byte, sizeof(int64_t)> bits{};
    (size ? Scalar::from_integer(int64, binder.size(*size)) : number).store(bits.data());
    kernels_.copy(element_size(number.type()))({bits.data(), 0, 0}, {copies, 0, 1}, 1, Stream::uniform_length);
    copies += uniform_bytes;
  }
}

bool Evaluator::is_unbuffered(const Loop& columns) const {
  for (size_t operand = 0; operand < operands_.size(); ++operand) {
    const int64_t stride = columns.strides[operand + 1];
    if (stride != 0 && (stride != 1 || operands_[operand].storage == Place::positions)) return false;
  }
  return program_->calls.size() == 1;
}

size_t Evaluator::scratch_bytes() const {
  return buffer_count() * buffer_bytes + round_up(program_->slots * sizeof(Stream), Memory::alignment);
}

Evaluator::Pass::Pass(const Evaluator& evaluator, const Frame& frame, const Loop& rows, const Loop& columns,
                      std::byte* scratch)
    : evaluator_(evaluator),
      frame_(frame),
      row_strides_(rows.strides),
      column_strides_(columns.strides),
      buffers_(scratch),
      slots_(reinterpret_cast<Stream*>(buffer(evaluator.buffer_count()))) {
  const std::byte* copies = evaluator.uniforms_.data();
  for (const ElementProgram::Uniform& uniform : evaluator.program().uniforms) {
    slots_[uniform.slot] = {copies, 0};
    copies += uniform_bytes;
  }
  for (const ElementProgram::Table& table : evaluator.program().tables) slots_[table.slot] = {table.entries.data()};
}

Stream Evaluator::Pass::load(int operand, const Block& block) {
  const Origin& origin = evaluator_.operands_[operand];
  const int64_t offset = block.offsets[operand + 1];
  const int64_t row_stride = block.rows == 1 ? 0 : row_strides_[operand + 1];
  const int64_t column_stride = block.columns == 1 ? 0 : column_strides_[operand + 1];
  const std::byte* source = frame_.address(origin);
  if (source != nullptr && is_contiguous(block, row_stride, column_stride))
    return {source + offset * origin.element_size};

  const bool is_uniform = row_stride == 0 && column_stride == 0;
  if (is_uniform && source != nullptr && origin.element_size == sizeof(float)) {
    // A parameter of each row. The call of a copy would wait for every store of the row before.
    if (std::exchange(loaded_[operand], {offset, -1, 0}) != Loaded{offset, -1, 0}) {
      uint32_t bits = 0;
      std::memcpy(&bits, source + offset * origin.element_size, sizeof(bits));
      std::fill_n(reinterpret_cast<uint32_t*>(buffer(operand)), Stream::uniform_length, bits);
    }
    return {buffer(operand), 0};
  }
  const Loaded wanted{offset, is_uniform ? 1 : block.rows, is_uniform ? Stream::uniform_length : block.columns};
  // A negative count of rows tells a repeated element from a row of the same length.
  const Loaded mark{offset, is_uniform ? -1 : wanted.rows, wanted.columns};
  if (std::exchange(loaded_[operand], mark) != mark) {
    if (source == nullptr) {
      write_positions({origin.offset + offset, row_stride, column_stride}, reinterpret_cast<int64_t*>(buffer(operand)),
                      wanted.rows, wanted.columns);
    } else {
      evaluator_.kernels_.copy(origin.element_size)({source + offset * origin.element_size, row_stride, column_stride},
                                                    {buffer(operand), wanted.columns, 1}, wanted.rows, wanted.columns);
    }
  }
  return {buffer(operand), is_uniform ? 0 : -1};
}

const std::byte* Evaluator::Pass::evaluate(const Block& block, std::byte* destination) {
  const ElementProgram& program = evaluator_.program();
  const auto operands = static_cast<int>(evaluator_.operands_.size());
  for (int operand = 0; operand < operands; ++operand) {
    if (!is_supplied_[operand]) slots_[operand] = load(operand, block);
  }
  for (const auto& [kernel, from, result, number] : program.calls) {
    // A field at a time, as they were just stored: one wide load would wait for both stores to retire.
    const auto argument = [&, &slots = from](int at) {
      const volatile Stream& slot = slots_[slots[at]];
      return Stream{slot.data, slot.mask};
    };
    const std::array arguments{argument(0), argument(1), argument(2), argument(3), argument(4)};
    std::byte* to = result == program.result ? destination : buffer(operands + number);
    kernel(arguments.data(), to, block.elements());
    slots_[result] = {to};
  }
  const Stream result = slots_[program.result];
  if (result.mask != 0) return static_cast<const std::byte*>(result.data);
  evaluator_.copy_({result.data, 0, 0}, {destination, 0, 1}, 1, block.elements());
  return destination;
}

void Evaluator::Pass::store(const Block& block, const Origin& result, std::byte* spare) {
  const int64_t row_stride = row_strides_[0];
  const int64_t column_stride = column_strides_[0];
  std::byte* to = frame_.address(result) + block.offsets[0] * result.element_size;
  const std::byte* values = evaluate(block, is_contiguous(block, row_stride, column_stride) ? to : spare);
  if (values != to)
    evaluator_.copy_({values, block.columns, 1}, {to, row_stride, column_stride}, block.rows, block.columns);
}

void Evaluator::Pass::supply(int operand, Stream elements) {
  is_supplied_[operand] = true;
  slots_[operand] = elements;
}

}  // namespace weft::cpu
