#include "backends/cpu/gemm/keys_or_values.h"

#include <algorithm>

#include "base/error.h"

namespace weft::cpu {

KeysOrValues::KeysOrValues(const Kernels& kernels, bool are_keys, float scale)
    : kernels_(kernels), are_keys_(are_keys) {
  ensure(kernels.float_gemm->nr <= std::ssize(scales_), "there is a scale for each column of a panel");
  scales_.fill(scale);
}

void KeysOrValues::bind(const Binder& binder, const Place& place, int64_t query_heads) {
  type_ = place.type;
  origin_ = binder.origin(place);
  heads_.resize(place.rank() - 2);
  for (int axis = 0; axis < place.rank() - 2; ++axis) binder.read_axis(place, axis, 0, heads_[axis]);
  binder.read_axis(place, place.rank() - 2, 0, rows_);
  binder.read_axis(place, place.rank() - 1, 0, features_);
  group_ = query_heads / iterations(heads_);
  repeats_ = !heads_.empty() && heads_.back().strides[0] == 0 ? heads_.back().size : 1;
}

void KeysOrValues::choose(const Use& use, ScratchParts& scratch) {
  // Dot products end in sums across lanes, which for more rows cost more than transposing does.
  constexpr int64_t most_rows_of_dots = 32;
  constexpr int64_t most_packed_bytes = 8 << 20;
  gemm_ = use.gemm;
  const bool rows_are_lines = features_.strides[0] == 1 || features() <= 1;
  const bool are_dots = rows_are_lines == are_keys_;
  const bool is_in_place = use.has_few_queries && bit_width(type_) >= 16 && (rows_are_lines || rows_.strides[0] == 1) &&
                           (!are_dots || use.most_rows <= most_rows_of_dots);
  thin_ = is_in_place ? kernels_.thin_product(type_, are_dots) : nullptr;
  line_stride_ = (rows_are_lines ? rows_ : features_).strides[0];
  slots_ = 0;
  if (is_in_place) return;

  slot_bytes_ = divide_up(columns_of(use.most_keys), gemm_->nr) * panel_bytes(use.most_keys);
  slots_ = std::max(std::min(use.tiles, most_packed_bytes / std::max(slot_bytes_, int64_t{1})), int64_t{1});
  contents_ = scratch.take<Run>(slots_);
  packed_ = scratch.take<std::byte>(slots_ * slot_bytes_);
  const bool rounds = gemm_->a == bfloat16;
  const int64_t tile = rounds || type_ != float32 ? round_up(use.most_keys, 2) * round_up(features(), 2) : 0;
  const int64_t rows = rounds ? use.most_rows : 0;
  narrow_ = scratch.take<uint16_t>(std::max(tile, rows * depth_of(use.most_keys)));
  wide_ = scratch.take<float>(std::max(tile, rows * features() + spill_room(features())));
  const GemmSize size{rows, gemm_->nr, 1, depth_of(use.most_keys)};
  packed_a_ = scratch.take<std::byte>(gemm_->pack_a ? round_up(rows, gemm_->mr) * gemm_->packed_bytes(size) : 0);
}

bool KeysOrValues::lies_like(const KeysOrValues& other) const {
  return row_bytes() == other.row_bytes() && rows_.strides[0] == other.rows_.strides[0] &&
         features_.strides[0] == other.features_.strides[0];
}

Interval KeysOrValues::bounds(Run run) const {
  return bounds_of(kernels_, type_, {run.first, rows_.strides[0], features_.strides[0]}, run.count, features());
}

void KeysOrValues::forget_packed(std::byte* scratch) const {
  std::fill_n(reinterpret_cast<Run*>(scratch + contents_), slots_, Run());
}

void KeysOrValues::multiply(const Product& product, std::byte* scratch) const {
  if (thin_ != nullptr) {
    const int64_t n = columns_of(product.count);
    return thin_({product.m, n, depth_of(product.count), product.a, product.rows.first, line_stride_, product.c, n,
                  scales_[0], product.accumulates, product.next});
  }
  const bool rounds = gemm_->a == bfloat16;
  const int64_t slot = std::min(product.tile, slots_ - 1);
  std::byte* panels = scratch + packed_ + slot * slot_bytes_;
  if (std::exchange(reinterpret_cast<Run*>(scratch + contents_)[slot], product.rows) != product.rows && features() > 0)
    rounds ? pack_bfloat16(product.rows, panels, scratch) : pack_floats(product.rows, panels, scratch);
  rounds ? multiply_bfloat16(product, panels, scratch) : multiply_floats(product, panels);
}

// Every panel is as wide as the kernel's widest, so that any leading part of a tile is a B too.
int64_t KeysOrValues::panel_bytes(int64_t keys) const {
  return round_up(round_up(depth_of(keys), gemm_->kr), gemm_->k_multiple) * gemm_->nr *
         static_cast<int64_t>(element_size(gemm_->b));
}

// A row of float32 for each key. They are dense if they are to be rounded.
Plane<const void*> KeysOrValues::widened(Run run, std::byte* scratch) const {
  Plane<const void*> rows{run.first, rows_.strides[0], features_.strides[0]};
  if (type_ == float32 && gemm_->b == float32) return rows;
  if (rows.row_stride != features() || rows.column_stride != 1) {
    std::byte* dense = scratch + (type_ == float32 ? wide_ : narrow_);
    kernels_.copy(origin_.element_size)(rows, {dense, features(), 1}, run.count, features());
    rows = {dense, features(), 1};
  }
  if (type_ == float32) return rows;
  const Stream narrow{rows.data};
  kernels_.cast(type_, float32)(&narrow, scratch + wide_, run.count * features());
  return {scratch + wide_, features(), 1};
}

void KeysOrValues::pack_floats(Run run, std::byte* panels, std::byte* scratch) const {
  Plane<const void*> b = widened(run, scratch);
  if (are_keys_) std::swap(b.row_stride, b.column_stride);
  const int64_t n = columns_of(run.count);
  for (int64_t column = 0; column < n; column += gemm_->nr, panels += panel_bytes(run.count)) {
    const float* first = static_cast<const float*>(b.data) + column * b.column_stride;
    kernels_.copy(sizeof(float))({first, b.row_stride, b.column_stride}, {panels, gemm_->nr, 1}, depth_of(run.count),
                                 std::min<int64_t>(gemm_->nr, n - column));
  }
}

// A word of a panel holds two neighbours along K. Those of a key are a word already.
void KeysOrValues::pack_bfloat16(Run run, std::byte* panels, std::byte* scratch) const {
  const auto* wide = static_cast<const float*>(widened(run, scratch).data);
  auto* narrow = reinterpret_cast<uint16_t*>(scratch + narrow_);
  const int64_t stride = round_up(features(), 2);
  const ElementKernel round = kernels_.cast(float32, bfloat16);
  const int64_t rows_at_once = stride == features() ? run.count : 1;
  for (int64_t row = 0; row < run.count; row += rows_at_once) {
    const Stream from{wide + row * features()};
    round(&from, narrow + row * stride, rows_at_once * features());
    if (stride > features()) narrow[row * stride + features()] = 0;
  }
  if (run.count % 2 != 0) std::fill_n(narrow + run.count * stride, stride, 0);

  const int64_t nr = gemm_->nr;
  const int64_t n = columns_of(run.count);
  const int64_t words = divide_up(depth_of(run.count), 2);
  const int64_t line_bytes = nr * int64_t{sizeof(uint32_t)};
  for (int64_t column = 0; column < n; column += nr, panels += panel_bytes(run.count)) {
    const int64_t width = std::min(nr, n - column);
    if (are_keys_) {
      kernels_.copy(sizeof(uint32_t))({narrow + column * stride, 1, stride / 2}, {panels, nr, 1}, words, width);
    } else {
      for (int64_t word = 0; word < words; ++word) {
        kernels_.copy(sizeof(uint16_t))({narrow + 2 * word * stride + column, 1, stride},
                                        {panels + word * line_bytes, 2, 1}, width, 2);
      }
    }
    std::fill(panels + words * line_bytes, panels + panel_bytes(run.count), std::byte{});
  }
}

void KeysOrValues::multiply_floats(const Product& product, const std::byte* panels) const {
  const int64_t n = columns_of(product.count);
  const int64_t bytes = panel_bytes(product.rows.count);
  const EpilogueHead scaling{.scale = scales_.data()};
  GemmBlock block{.m = product.m,
                  .k = depth_of(product.count),
                  .a = product.a,
                  .ldb = gemm_->nr,
                  .ldc = n,
                  .accumulates = product.accumulates,
                  .head = scales_[0] != 1 ? &scaling : nullptr};
  for (int64_t column = 0; column < n; column += gemm_->nr, panels += bytes) {
    block.n = std::min<int64_t>(gemm_->nr, n - column);
    block.b = panels;
    block.c = product.c + column;
    gemm_->run(block);
  }
}

// These kernels neither scale nor accumulate.
void KeysOrValues::multiply_bfloat16(const Product& product, const std::byte* panels, std::byte* scratch) const {
  const int64_t n = columns_of(product.count);
  const int64_t k = depth_of(product.count);
  const ElementKernel round = kernels_.cast(float32, bfloat16);
  std::array<const void*, SoftmaxTile::max_rows> a;
  for (int64_t row = 0; row < product.m; ++row) {
    const Stream from{product.a[row]};
    uint16_t* rounded = reinterpret_cast<uint16_t*>(scratch + narrow_) + row * k;
    round(&from, rounded, k);
    a[row] = rounded;
  }
  float* c = product.accumulates ? reinterpret_cast<float*>(scratch + wide_) : product.c;
  GemmBlock block{.m = product.m, .k = k, .a = a.data(), .ldb = gemm_->nr, .ldc = n, .packed_a = scratch + packed_a_};
  if (gemm_->pack_a != nullptr) gemm_->pack_a(block);
  // From the right, so that what spills past the end of a row is overwritten.
  for (int64_t panel = divide_up(n, gemm_->nr) - 1; panel >= 0; --panel) {
    block.n = std::min<int64_t>(gemm_->nr, n - panel * gemm_->nr);
    block.b = panels + panel * panel_bytes(product.rows.count);
    block.c = c + panel * gemm_->nr;
    gemm_->run(block);
  }
  const auto combine = [&](ScalarOp op, Stream other, float* to) {
    const std::array arguments{Stream{c}, other};
    kernels_.element(op, float32)(arguments.data(), to, product.m * n);
  };
  if (scales_[0] != 1) combine(ScalarOp::mul, {scales_.data(), 0}, c);
  if (product.accumulates) combine(ScalarOp::add, {product.c}, product.c);
}

}  // namespace weft::cpu
