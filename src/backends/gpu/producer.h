// A step that is held back, so that the maps after it can join its epilogue, even across transposes and reshapes. Their
// other operands are carried back to the step's own shape.
#pragma once

#include <optional>
#include <vector>

#include "backends/gpu/plan.h"

namespace weft::gpu {

class Producer {
 public:
  // A contraction's constant operands are copied, once, into the order in which the kernel reads them.
  static Producer contraction(const ir::Contract& contract, Formula left, Formula right, PlanBuilder& builder);
  static Producer reduction(const ir::Reduce& reduce, Formula source);
  static Producer rows(Step step);
  // `shape` is the operator's.
  static Producer attention(Step step, const ir::Shape& shape);

  void set_label(std::string_view label) { step_.label = label; }
  void set_factor_type(std::optional<DataType> type) { step_.factor_type = type; }
  const Formula& epilogue() const { return step_.epilogue; }
  // The layout that `store` would choose, in no storage.
  Place layout() const { return lay_out(Place::positions)->seen; }

  // Each of these declines if strides cannot express it, and then changes nothing.
  bool try_view(const ir::View& view);
  bool try_reshape(const ir::Shape& shape);
  // As `map_of`, with the producer's own value after the `others`.
  bool try_map(const ir::Map& map, std::vector<Formula> others, std::span<const int> numbers);
  bool try_store(const Place& result, bool writes_all, PlanBuilder& builder);

  // The type, here and of a place above, is one that Formula::narrow_to takes.
  Place store(DataType type, PlanBuilder& builder);

 private:
  struct Move {
    ir::Shape from;
    ir::Shape to;
    std::optional<std::vector<int>> axes{};  // Of a transpose: where each axis goes.
  };
  // One storage, as the step writes it and as its readers see it.
  struct Layout {
    Place written;
    Place seen;
  };

  Producer(Step step, Order kept, Order reduced)
      : step_(std::move(step)), kept_(std::move(kept)), reduced_(std::move(reduced)) {}

  const ir::Shape& shape() const { return moves_.empty() ? step_.epilogue.shape : moves_.back().to; }
  bool try_move(Move move);
  std::optional<Place> carry_forward(Place place) const;
  std::optional<Place> carry_back(Place place) const;
  std::optional<Layout> lay_out(int storage) const;
  void add_step(const Place& written, bool writes_all, PlanBuilder& builder);

  Step step_;  // Its epilogue spans only the result's loops, which come first.
  Order kept_;
  Order reduced_;  // The rest.
  std::vector<Move> moves_;
};

}  // namespace weft::gpu
