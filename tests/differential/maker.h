// Seeded random graphs. Their data are small integers, so that sums are exact in any order and engines must agree
// exactly: no tolerance can hide an element that was dropped or read twice.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include "ir/build.h"
#include "ir/tape.h"

namespace weft::differential {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  int below(int64_t count) { return static_cast<int>(between(0, count - 1)); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  std::vector<int> permutation(int rank);

 private:
  std::mt19937_64 engine_;
};

enum class Data : uint8_t {
  integers,  // From -3 to 3.
  reals,     // Whose sums round.
  extremes,  // Of each type's range, and everything between.
};

void fill(DataType type, std::span<std::byte> elements, Data data, Random& random);

// Adds random things to a graph. The same seed makes the same graph.
class Maker : public Random {
 public:
  Maker(uint64_t seed, Data data, ir::Graph& graph, ir::Tape& tape)
      : Random(seed), graph(graph), data_(data), tape_(tape) {}

  // A size that is sometimes free.
  ir::Dim size(int64_t low, int64_t high);
  // A plain size that is often at the edge of a vector or a tile.
  int64_t width(int64_t most);
  ir::Shape shape(int rank, int64_t elements);
  ir::Value input(DataType type, const ir::Shape& shape) { return graph.add_input({type, shape}); }
  ir::Value constant(DataType type, const ir::Shape& shape);
  // An input or a constant, which sometimes lies transposed or inside a larger tensor.
  ir::Value tensor(DataType type, const ir::Shape& shape);

  // The example's dynamic sizes, or others from their ranges.
  std::vector<int64_t> parameters(Random* others) const;

  ir::Graph& graph;
  bool has_dynamic_shape = true;

 private:
  struct Parameter {
    int64_t example, low, high;
  };

  Data data_;
  ir::Tape& tape_;
  std::vector<Parameter> parameters_;
};

using Recipe = std::function<std::vector<ir::Value>(Maker&)>;

}  // namespace weft::differential
