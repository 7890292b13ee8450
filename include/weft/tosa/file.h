// What a .tosa file holds. Names, sizes and data point into the file's bytes, which must outlive them; only the lists
// are allocated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/export.h"
#include "weft/limits.h"
#include "weft/tosa/attributes.h"
#include "weft/tosa/op.h"

namespace weft::tosa {

struct Version {
  int32_t major = 1;
  int32_t minor = 0;
  int32_t patch = 0;
  bool draft = false;

  bool operator==(const Version&) const = default;
};

// "1.0.0", or "1.1.0 draft".
WEFT_API std::string to_string(const Version& version);

struct Tensor {
  std::string_view name{};
  DType type = DType::unknown;
  std::span<const int32_t> shape{};
  std::span<const std::byte> data{};  // Of a constant or a variable. It may be padded, and need not be aligned.
  bool is_unranked = false;
  bool is_variable = false;
  std::string_view variable_name{};
};

// A list of sizes, as RESHAPE and its kin take them.
struct WEFT_API Shape {
  std::string_view name{};
  uint32_t rank = 0;  // The number of values.
  std::span<const std::byte> data{};

  // Throws if `data` does not hold it.
  int64_t operator[](size_t index) const;
};

struct Operator {
  Op op{};
  // Of `op`, except that Arm's tools read and write a variable by IDENTITY with the table of VARIABLE_READ or
  // VARIABLE_WRITE.
  OpAttributes attributes{};
  std::vector<std::string_view> inputs{};  // Tensors and shapes share one set of names.
  std::vector<std::string_view> outputs{};
  std::string_view location{};
};

struct Block {
  std::string_view name{};
  std::vector<Operator> operators{};  // In the file's order, which need not be one that they can run in.
  std::vector<Tensor> tensors{};
  std::vector<Shape> shapes{};
  std::vector<std::string_view> inputs{};
  std::vector<std::string_view> outputs{};
};

struct Region {
  std::string_view name{};
  std::vector<Block> blocks{};
};

// A run starts at the first block of the first region.
struct File {
  Version version{};
  std::vector<Region> regions{};
};

// Verifies the FlatBuffer, the version, and that every operator, type and attribute is one of TOSA 1.0. Whether they
// make a valid graph is for `validate` to say. The bytes must be aligned to 8, as those of a vector or a mapping are.
WEFT_API File parse(std::span<const std::byte> bytes, const Limits& limits = {});

}  // namespace weft::tosa
