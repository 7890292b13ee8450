// The sums of a block of a product, in the registers of a group's warps: on tensor cores if the tiles are narrow
// floats, and otherwise by multiply-adds.
#pragma once

#include "backends/gpu/source/kernel_writer.h"
#include "base/function_ref.h"

namespace weft::gpu {

class BlockSums {
 public:
  // They start at 0.
  BlockSums(KernelWriter& writer, const Tiling& tiling, const Tile& left, const Tile& right);

  DataType type() const { return uses_tensor_cores() ? float32 : left_.type; }

  // The product of two tiles, given as pointers to bytes.
  void add(const std::string& left, const std::string& right);
  // Each row by its entry in an array.
  void scale_rows(const std::string& factors);
  // To shared memory, with the slices one after another. `position` maps a column to its place in the row, and keeps
  // each four together.
  using Position = FunctionRef<std::string(const std::string&)>;
  void store(const std::string& to, int pitch, Position position);

 private:
  bool uses_tensor_cores() const { return is_narrow_float(left_.type); }
  // A thread's own part, and a constant. They stay apart in addresses, where the second then costs nothing.
  struct Index {
    std::string own;
    std::string step;
  };
  // In the block, of this thread's sum [i][j].
  Index row() const;
  Index column(const std::string& j) const;
  std::string address(const Tile& tile, const std::string& start, const Index& line, Index term) const;
  std::string read_lines(const Tile& tile, const std::string& start, bool is_left);
  std::string read_fragments(const Tile& tile, const std::string& start, bool is_left);

  KernelWriter& out_;
  Tiling tiling_;
  Tile left_;
  Tile right_;
  int rows_each_;
  int columns_each_;
  std::string first_row_;  // The warp's.
  std::string first_column_;
  std::string slice_;
  std::string sums_;
};

// The block of results that a group has: any number of loops each way, from a first row and a first column.
struct Block {
  Block(KernelWriter& writer, const Tiling& tiling);

  Indices locate_row(KernelWriter& writer, const std::string& row) const;

  // Has the sums meet in the shared block, which must be free, and shares out the epilogue in runs of whole vectors.
  // `totals` makes the step's totals from a row's number in the block and a run of its sums.
  using Totals = FunctionRef<std::vector<Values>(const std::string&, const Values&)>;
  void finish(KernelWriter& writer, BlockSums& sums, Totals totals) const;

  Tiling tiling;
  std::vector<int> rows;
  std::vector<int> columns;
  Indices batch;
  std::string first_row;
  std::string first_column;
};

}  // namespace weft::gpu
