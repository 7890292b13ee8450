// Brings tiles of one term into shared memory. The term is any formula, and its side and depth are each any number of
// loops, so this is a convolution's im2col too.
#pragma once

#include "backends/gpu/source/kernel_writer.h"

namespace weft::gpu {

class TileLoader {
 public:
  struct Loops {
    Indices batch;
    std::vector<int> side;
    std::vector<int> depth;
    bool starts_anywhere =
        false;  // If not, tiles start at multiples of their size, and the depth ends with one or all.
  };

  TileLoader(KernelWriter& writer, const Formula& term, const Tile& tile, Loops loops);

  bool is_constant() const { return out_.is_constant(term_); }

  // `tile` is a pointer to bytes that no thread still reads. Past the end of the side the last lines stand in, and from
  // `depth_end` on are zeros. The tile is there after `finish`, AWAIT_COPIES and a barrier. What lies between the two
  // calls overlaps the loads.
  void start(const std::string& tile, const std::string& first_line, const std::string& first_term,
             const std::string& depth_end);
  void finish(const std::string& tile);

 private:
  int runs() const { return tile_.side * tile_.depth / tile_.loading.width; }
  int loads() const;
  int loads_at_once() const;
  bool is_in_batches() const { return loads_at_once() < loads(); }
  int registers_a_load() const;
  DataType register_element() const;
  bool is_even(const std::vector<int>& loops, int length) const;
  std::string open_loads(const std::string& tile);
  std::array<Indices, 3> locate(const std::string& first_line, const std::string& first_term);
  void fetch(const std::string& tile, const std::string& first_line, const std::string& first_term,
             const std::string& depth_end);
  // From registers to shared memory.
  void stage(const std::string& tile);

  KernelWriter& out_;
  const Formula& term_;
  Tile tile_;
  Loops loops_;
  std::string registers_;
};

// `loops` at `position`, or at their last run of `width` if that lies past their end. `is_inside` says that it cannot.
Indices locate_within(KernelWriter& writer, const Indices& at, const std::vector<int>& loops,
                      const std::string& position, int width, bool is_inside);

}  // namespace weft::gpu
