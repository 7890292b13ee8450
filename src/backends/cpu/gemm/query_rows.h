// The tensors of an attention that have something for each query: the result, the queries, the sinks and the ranges of
// keys.
#pragma once

#include "backends/cpu/steps/score_modifier.h"

namespace weft::cpu {

class QueryRows {
 public:
  // Those of one head. Methods take a query, and perhaps how many heads further it is along the axis of heads.
  class Head {
   public:
    Head() = default;
    Head(const QueryRows& rows, const Frame& frame, int64_t head) : rows_(&rows) {
      for (int tensor = 0; tensor < tensor_count; ++tensor) {
        const Origin& origin = rows.origins_[tensor];
        if (std::byte* first = frame.address(origin))
          firsts_[tensor] = first + offset_at(rows.heads_, head, tensor) * origin.element_size;
      }
    }

    float* result(int64_t query, int64_t further) const { return entry<float>(of_result, query, further); }
    const float* features(int64_t query, int64_t further) const { return entry<float>(of_query, query, further); }
    float sink(int64_t query, int64_t further) const {
      return firsts_[of_sinks] != nullptr ? *entry<float>(of_sinks, query, further) : -INFINITY;
    }

    // The keys that a query sees, in any head. Its end may lie before its beginning.
    KeySpan range(int64_t query) const {
      const auto limit = [&](Tensor tensor, int64_t otherwise) {
        if (firsts_[tensor] == nullptr) return otherwise;
        return std::clamp(*entry<int64_t>(tensor, query, 0), int64_t{0}, rows_->keys_);
      };
      return {limit(of_begins, 0), limit(of_ends, rows_->keys_)};
    }

    // From the first key that any of `count` queries sees, to the last.
    KeySpan hull_of_ranges(int64_t first, int64_t count) const {
      KeySpan hull = range(first);
      for (int64_t query = first + 1; query < first + count && rows_->has_ranges(); ++query) {
        const KeySpan own = range(query);
        hull = {std::min(hull.begin, own.begin), std::max(hull.end, own.end)};
      }
      return {hull.begin, std::max(hull.begin, hull.end)};
    }

   private:
    enum Tensor { of_result, of_query, of_sinks, of_begins, of_ends, tensor_count };
    friend class QueryRows;

    template <class T>
    T* entry(Tensor tensor, int64_t query, int64_t further) const {
      return reinterpret_cast<T*>(firsts_[tensor]) + query * rows_->queries_.strides[tensor] +
             further * rows_->heads_.back().strides[tensor];
    }

    const QueryRows* rows_ = nullptr;
    std::array<std::byte*, tensor_count> firsts_{};  // Null for an absent tensor.
  };

  // `places` are the result and then the operator's operands. It allocates only the first time.
  void bind(const Binder& binder, std::span<const Place> places) {
    using enum ops::Attention::Operand;
    constexpr std::array<int, Head::tensor_count> positions{0, 1 + query, 1 + sinks, 1 + key_begins, 1 + key_ends};
    const int axis_of_queries = places[0].rank() - 2;
    heads_.resize(std::max(axis_of_queries, 1));
    // The result comes last and so gives the sizes, since the ranges have one head.
    for (int tensor = Head::tensor_count - 1; tensor >= 0; --tensor) {
      const Place& place = places[positions[tensor]];
      origins_[tensor] = binder.origin(place);
      for (int axis = 0; axis <= axis_of_queries && axis < place.rank(); ++axis)
        binder.read_axis(place, axis, tensor, axis < axis_of_queries ? heads_[axis] : queries_);
    }
    keys_ = binder.size(places[1 + key].axes[axis_of_queries].size);
    head_count_ = iterations(heads_);
  }

  int64_t heads() const { return head_count_; }      // Of the whole batch.
  int64_t queries() const { return queries_.size; }  // Of each head.
  int64_t result_stride() const { return queries_.strides[Head::of_result]; }
  int64_t query_stride() const { return queries_.strides[Head::of_query]; }
  bool has_ranges() const {
    return origins_[Head::of_begins].storage != Place::positions || origins_[Head::of_ends].storage != Place::positions;
  }

  // By any one head.
  int64_t most_keys_read(const Frame& frame) const {
    if (!has_ranges()) return keys_;
    int64_t most = 0;
    for (int64_t head = 0; head < heads(); head += heads_.back().size)
      most = std::max(most, Head(*this, frame, head).hull_of_ranges(0, queries()).size());
    return most;
  }

 private:
  std::array<Origin, Head::tensor_count> origins_;
  Nest heads_;  // The last loop is the axis of heads.
  Loop queries_;
  int64_t head_count_ = 0;
  int64_t keys_ = 0;
};

}  // namespace weft::cpu
