// The record of one trace's size arithmetic, and of the guards under which the trace is valid.
//
// Equal operations share a slot. Two further identities keep sizes comparable without guards: a product is stored as
// a constant times sorted factors, so (b * s * 384) / (s * b) is a static 384; and once a guard says that two sizes are
// equal, one stands for the other.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/dim.h"

namespace weft::ir {

enum class TapeOp : uint8_t {
  constant,
  parameter,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  min,
  max,
  equal,
  less,
  select,
  // On the bit patterns of doubles.
  to_real,
  real_add,
  real_subtract,
  real_multiply,
  real_divide,
  real_remainder,  // With the dividend's sign.
  real_power,
  real_sqrt,
  real_exp,
  real_log,
  real_round_even,
  real_select,
  real_to_float32,
  // From those to integers.
  real_floor,
  real_equal,
  real_less,
};

// Nothing on overflow or division by zero.
std::optional<int64_t> compute(TapeOp op, int64_t a, int64_t b, int64_t c);

// The value of every slot for one set of sizes. Until a replay it gives the example's, as suits static sizes.
class Sizes {
 public:
  int64_t operator()(Dim dim) const { return dim.tape_ == nullptr || slots_.empty() ? dim.value_ : slots_[dim.slot_]; }
  std::vector<int64_t> operator()(const Shape& shape) const;

  // Goes back to the example's.
  void clear() { slots_.clear(); }

 private:
  friend class Tape;
  std::vector<int64_t> slots_;
  size_t levels_ = 0;  // Those of the tape that have been replayed.
  int failed_ = 0;     // The slot at which the last replay stopped, if it did.
};

class Tape {
 public:
  enum class Mode {
    exact,
    // The examples are made up, as in a builder with dynamic dimensions: checks on them pass, and nothing is learnt.
    provisional,
  };

  explicit Tape(Mode mode = Mode::exact) : mode_(mode) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  // The next of the values that replay() is given.
  Dim parameter(int64_t example);

  // The parameters from now on come from data, and not from the inputs' sizes.
  void end_input_sizes() { input_sizes_ = parameters_; }
  static bool depends_on_data(Dim dim);

  // Ends recording, after which any number of threads may replay.
  void freeze() { frozen_ = true; }

  // Computes every slot that needs no more than these first parameters. False if a guard on one fails or an operation
  // has no result. Allocates only when `sizes` is new.
  bool replay(std::span<const int64_t> parameters, Sizes& sizes) const;
  // The same after a replay of fewer of these parameters. It computes only the slots that need the new ones.
  bool resume(std::span<const int64_t> parameters, Sizes& sizes) const;

  // For the log. The guards that this thread records from now on are those of the node with this label.
  static void blame(std::string_view label);
  // After a replay that failed: `at "add_1", 3 == 3 has become 3 == 1`.
  std::string describe_failure(const Sizes& sizes) const;

  // For writers, which write the tape out: how a dynamic size was computed. A parameter has no arguments.
  struct Formula {
    TapeOp op;
    std::array<Dim, 3> arguments;
  };
  static Formula formula(Dim dim);
  // The sizes and conditions that have been forced or branched on.
  std::vector<Dim> guarded();

  // What dim.h is made of.
  static Dim record(TapeOp op, Dim a, Dim b = {}, Dim c = {});
  static Dim simplest(Dim dim);
  static int64_t guard(Dim dim);
  static bool is_provisional(Dim dim);
  static std::optional<int> slot(Dim dim);

 private:
  struct Entry {
    TapeOp op;
    std::array<int, 3> arguments;
    int64_t immediate;  // A constant's value, or a parameter's number.
    bool operator==(const Entry&) const = default;
  };
  struct HashEntry {
    size_t operator()(const Entry& entry) const noexcept;
  };
  struct Product {
    int64_t coefficient = 1;
    std::vector<int> factors;
  };

  Dim append(const Entry& entry, int64_t example);
  Dim append(TapeOp op, Dim a, Dim b, Dim c = {});
  int slot_for(Dim dim);
  Dim at(int slot);
  bool has_replaced_factor(int slot) const;
  bool factorise(Dim dim, Product& product);
  Dim multiply_out(Product product);
  std::optional<Dim> cancel(Dim dividend, Dim divisor);
  void learn(int slot, int64_t value);

  Mode mode_;
  bool frozen_ = false;
  int parameters_ = 0;
  int input_sizes_ = std::numeric_limits<int>::max();
  std::vector<Entry> entries_;
  std::vector<int64_t> examples_;
  std::vector<int> needs_;     // For each slot, how many parameters must be known.
  std::vector<int> stand_in_;  // For each slot, itself or a simpler slot that the guards make equal to it.
  std::vector<std::optional<int64_t>> guards_;  // For each slot, the value that it must have.
  std::vector<std::vector<int>> levels_{1};     // Level n has the slots that need n parameters, in order.
  std::unordered_map<Entry, int, HashEntry> slots_;
  std::unordered_map<int, std::string> culprits_;  // The labels behind guards, if there is a log.
};

}  // namespace weft::ir
