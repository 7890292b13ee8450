// What a session keeps from one run to the next: the model's variables, and the ports that a stream carries.
//
// A run that fails changes none of it. State that is replaced whole is written to a second buffer. State that is
// updated in place is mostly written beyond its length, and a journal keeps whatever else is overwritten. On a device,
// the backend keeps that.
#pragma once

#include <map>
#include <set>

#include "base/budget.h"
#include "runtime/stage_runner.h"
#include "runtime/state_buffer.h"
#include "runtime/trace_cache.h"

namespace weft::runtime {

class State final : public Journal {
 public:
  State(const ir::Source& source, const Carrying& carrying, Backend& backend);

  // For a run, in this order.

  // Whether an axis that could be either a length or the batch has yet to get its first size.
  bool is_ambiguous() const;
  // Gives state that has no value yet its first: zeros, of length 0. Other dynamic sizes come from the given inputs.
  void start(std::span<const TensorView> inputs, bool are_ambiguous_axes_batches);
  // A size that no port tells, such as a head's in [batch, 3, past, head_size], starts as 0. The first trace then
  // fails, and tells what it expected. False if that is nothing new.
  bool learn(std::span<const ExpectedSize> expected);
  // Sets its own entries of both, and lengths().
  void lend(std::span<TensorView> inputs, std::span<Buffer*> buffers);
  std::span<const int64_t> lengths() const { return lengths_; }
  // Notes what the run will make of each tensor, and refuses one that would not fit its input.
  void foresee(const Trace& trace, const ir::Sizes& sizes);
  bool grows_along_ambiguous_axis() const;
  bool lacks_room() const;
  void make_room();
  // Sets its own entries of both.
  void direct(StageRunner& runner, std::span<void*> outputs, std::span<Buffer*> buffers);
  void before_writing(size_t output, size_t offset, size_t bytes) override;
  // One of these ends the run. The first tells whether any size changed.
  bool commit();
  void roll_back();

  // For a stream's caller, as weft/stream.h describes them.

  int64_t length() const;
  void reset();
  void truncate(int64_t length);
  void reorder(std::span<const int64_t> indices);
  HostTensor get(std::string_view input) const;
  void set(std::string_view input, TensorView value);

 private:
  // How a tensor came by its value.
  enum class History : uint8_t {
    none,
    filled,    // From nothing, so it may be a cache.
    appended,  // It is a cache.
    kept,      // It has not grown since it was filled, and was at most scattered into.
    replaced,
  };

  struct Slot {
    size_t input;
    size_t output;
    const Carry* carry;  // Null for a variable.
    StateBuffer buffer;
    StateTensor next;  // What a run writes, unless it is in place.
    History history = History::none;
    bool has_grown = false;

    // Of the run in hand.
    OperandDescriptor result{};
    int64_t next_length = 0;
    bool keeps_buffer = false;
    bool is_in_place = false;
  };

  Slot empty_slot(size_t input, size_t output, const Carry* carry) const;
  const Port& port_of(const Slot& slot) const { return source_.inputs()[slot.input]; }
  std::span<Slot> carried() { return std::span(slots_).first(carried_); }
  std::span<const Slot> carried() const { return std::span(slots_).first(carried_); }
  size_t find(std::string_view input) const;
  const Slot* first_cache() const;
  OperandDescriptor first_descriptor(const Slot& slot, std::span<const TensorView> inputs, bool is_batch) const;
  int batch_axis(const Slot& slot, std::span<const int64_t> indices) const;

  const ir::Source& source_;
  Backend& backend_;
  std::vector<size_t> given_;  // The inputs that are not carried.
  std::vector<Slot> slots_;    // Those that are carried, and then the variables.
  size_t carried_;
  std::vector<Slot*> by_output_;
  std::vector<int64_t> lengths_;
  std::map<std::pair<size_t, size_t>, int64_t> learnt_;  // By input and axis.
  std::set<std::pair<size_t, size_t>> taught_;           // Those that a trace told of directly.
  OperandDescriptor seen_;                               // Scratch for foresee(),
  StateTensor scratch_;                                  // and for reorder().
  BudgetedVector<std::span<std::byte>> overwritten_;
  BudgetedVector<std::byte> journal_;  // What those held, end to end.
};

// Refuses a tensor that an input cannot take.
void check_fits(const Port& input, const OperandDescriptor& given);

}  // namespace weft::runtime
