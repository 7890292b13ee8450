#include "ops/host/detection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/budget.h"
#include "base/error.h"
#include "ir/host_op.h"

namespace weft::ops::host {
namespace {

// Intersection over union.
float overlap(const float* a, const float* b) {
  float shared = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  const auto area = [](const float* box) { return std::abs((box[2] - box[0]) * (box[3] - box[1])); };
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

// Greedy NMS of one list of candidates.
class Suppression {
 public:
  void add(float score, int64_t box) { heap_.emplace_back(score, -box); }

  // From the best on. It forgets the candidates.
  std::span<const int64_t> keep(std::span<const float> corners, int64_t most, float max_overlap) {
    kept_.clear();
    for (std::ranges::make_heap(heap_); !heap_.empty() && std::ssize(kept_) < most; heap_.pop_back()) {
      Interruptible::poll();
      std::ranges::pop_heap(heap_);
      const int64_t box = -heap_.back().second;
      const auto hides = [&](int64_t other) { return overlap(&corners[box * 4], &corners[other * 4]) > max_overlap; };
      if (std::ranges::none_of(kept_, hides)) kept_.push_back(box);
    }
    heap_.clear();
    return kept_;
  }

 private:
  std::vector<std::pair<float, int64_t>> heap_;  // With the box's number negated, so that the earlier wins a tie.
  std::vector<int64_t> kept_;
};

struct SuppressOverlaps {
  static const ir::Definition definition;

  struct Lists {
    std::vector<int64_t> rows;
    Suppression suppression;
    OperandDescriptor descriptor{int64};
  };

  static void run(ir::Invocation& call) {
    const std::span<const TensorView> in = call.operands();
    const std::vector<int64_t>& shape = in[1].descriptor->shape;
    const int64_t most = in[2].elements<int64_t>()[0];
    const float max_overlap = in[3].elements<float>()[0];
    const float min_score = in[4].elements<float>()[0];
    auto& [rows, suppression, descriptor] = call.workspace().as<Lists>();
    rows.clear();
    for (int64_t list = 0; list * shape[2] < in[1].descriptor->element_count(); ++list) {
      const int64_t batch = list / shape[1];
      const std::span<const float> scores = in[1].elements<float>().subspan(list * shape[2], shape[2]);
      for (int64_t box = 0; box < shape[2]; ++box) {
        if (scores[box] > min_score) suppression.add(scores[box], box);
      }
      for (const int64_t box :
           suppression.keep(in[0].elements<float>().subspan(batch * shape[2] * 4), most, max_overlap))
        rows.insert(rows.end(), {batch, list % shape[1], box});
    }
    descriptor.shape = {std::ssize(rows) / 3, 3};
    call.results().resize(1);
    call.results()[0].assign({&descriptor, rows.data()});
  }
};
constinit const ir::Definition SuppressOverlaps::definition = ir::define_host_op<SuppressOverlaps>("NonMaxSuppression");

struct BestDetections {
  static const ir::Definition definition;
  Detecting detecting;

  struct Detection {
    int64_t box;
    int64_t label;
    float score;
  };
  struct Lists {
    Suppression suppression;
    std::vector<Detection> best;
  };

  std::vector<ir::TensorType> infer(ir::Operands) const {
    const ir::Dim count = ir::Dim(detecting.most) * detecting.labels;
    return {{float32, {count, 4}}, {float32, {count}}, {float32, {count}}, {float32, {1}}};
  }

  // Earlier ones stay ahead of their equals.
  static void insert(std::vector<Detection>& best, Detection found, int64_t most) {
    best.insert(std::ranges::find_if(best, [&](const Detection& each) { return each.score < found.score; }), found);
    if (std::ssize(best) > most) best.pop_back();
  }

  void run(ir::Invocation& call) const {
    const std::span<const float> corners = call.operands()[0].elements<float>();
    const std::span<const float> scores = call.operands()[1].elements<float>();
    const int64_t classes = call.operands()[1].descriptor->shape[1];
    Lists& lists = call.workspace().as<Lists>();
    std::vector<HostTensor>& results = call.results();
    for (const HostTensor& result : results) std::ranges::fill(result.elements<float>(), 0.0F);
    const auto kept = [&](int64_t most, const auto& score_of) {
      for (int64_t box = 0; box * 4 < std::ssize(corners); ++box) {
        const float score = score_of(scores.subspan(box * classes, classes));
        if (score >= detecting.min_score) lists.suppression.add(score, box);
      }
      return lists.suppression.keep(corners, std::min(most, detecting.most), detecting.max_overlap);
    };
    const auto give = [&](int64_t row) {
      for (const auto [box, label, score] : lists.best) {
        std::copy_n(&corners[box * 4], 4, &results[0].elements<float>()[row * 4]);
        results[1].elements<float>()[row] = static_cast<float>(label);
        results[2].elements<float>()[row++] = score;
      }
    };

    int64_t count = 0;
    lists.best.clear();
    if (detecting.most_of_class > 0) {
      for (int64_t label = 0; label < classes; ++label) {
        for (const int64_t box : kept(detecting.most_of_class, [&](std::span<const float> row) { return row[label]; }))
          insert(lists.best, {box, label, scores[box * classes + label]}, detecting.most);
      }
      give(0);
      count = std::ssize(lists.best);
    } else {
      for (const int64_t box : kept(detecting.most, [](std::span<const float> row) { return std::ranges::max(row); })) {
        lists.best.clear();
        for (int64_t label = 0; label < classes; ++label)
          insert(lists.best, {box, label, scores[box * classes + label]}, detecting.labels);
        give(count++ * detecting.labels);
      }
    }
    results[3].elements<float>()[0] = static_cast<float>(count);
  }
};
constinit const ir::Definition BestDetections::definition = ir::define_host_op<BestDetections>("BestDetections");

// What one cell reads along one axis. The cell itself reads the product of its two axes' taps.
struct Tap {
  int64_t pixel;
  double weight;
};
using Taps = BudgetedVector<Tap>;

// Far above any real region's, yet soon counted.
constexpr double max_samples = 1 << 16;

void add_sampled_taps(const RegionPooling& pooling, double start, double length, int64_t size, Taps& taps) {
  const double count = pooling.samples > 0 ? static_cast<double>(pooling.samples) : std::ceil(length);
  if (count > max_samples)
    fail(ErrorKind::unsupported, "a cell takes {} samples along an axis; the limit is {}", count, max_samples);
  const double share = pooling.mode == RegionPooling::Mode::average ? 1 / count : 1;
  for (int sample = 0; sample < count; ++sample) {
    const double position = start + (sample + 0.5) * length / count;
    const double weight = position >= -1 && position <= static_cast<double>(size) ? share : 0;
    const double inside = weight == 0 ? 0 : std::clamp<double>(position, 0, size - 1);
    const auto low = static_cast<int64_t>(inside);
    taps.insert(taps.end(),
                {{low, weight * (low + 1 - inside)}, {std::min(low + 1, size - 1), weight * (inside - low)}});
  }
}

void add_whole_taps(double start, double end, int64_t size, Taps& taps) {
  const auto bound = [&](double x) { return static_cast<int64_t>(std::fmin(std::fmax(x, 0), size)); };
  for (int64_t pixel = bound(std::floor(start)); pixel < bound(std::ceil(end)); ++pixel) taps.push_back({pixel, 1});
}

// For each of the cells into which the span from `start` to `end` is divided.
void divide(const RegionPooling& pooling, double start, double end, int64_t cells, int64_t size,
            std::vector<Taps>& all) {
  const bool is_whole = pooling.mode == RegionPooling::Mode::max_pixel;
  if (is_whole) std::tie(start, end) = std::pair(std::round(start), std::round(end) + 1);
  const double length = pooling.at_least_one_pixel ? std::max(end - start, 1.0) : end - start;
  const auto edge = [&](int64_t cell) { return start + length * cell / cells; };
  all.resize(cells);
  for (int64_t cell = 0; cell < cells; ++cell) {
    all[cell].clear();
    if (is_whole) {
      add_whole_taps(edge(cell), edge(cell + 1), size, all[cell]);
    } else {
      add_sampled_taps(pooling, edge(cell), length / cells, size, all[cell]);
    }
  }
}

struct PoolRegions {
  static const ir::Definition definition;
  RegionPooling pooling;

  std::vector<ir::TensorType> infer(ir::Operands in) const {
    return {{in[0].type(), {in[1].size(0), pooling.height, pooling.width, in[0].size(3)}}};
  }

  void run(ir::Invocation& call) const {
    call.results()[0].descriptor().data_type == float32 ? run_as<float>(call) : run_as<double>(call);
  }

  template <class T>
  void run_as(ir::Invocation& call) const {
    const std::span<const TensorView> in = call.operands();
    const std::vector<int64_t>& shape = in[0].descriptor->shape;
    if (shape[3] == 0) return;  // No tensor then bounds the number of cells.
    const double* corners = in[1].elements<double>().data();
    T* next = call.results()[0].elements<T>().data();
    auto& [rows, columns] = call.workspace().as<std::array<std::vector<Taps>, 2>>();
    for (const int64_t owner : in[2].elements<int64_t>()) {
      if (owner < 0 || owner >= shape[0])
        fail(ErrorKind::invalid_argument, "a region lies in image {}, but there are {}", owner, shape[0]);
      const T* image = in[0].elements<T>().data() + owner * shape[1] * shape[2] * shape[3];
      divide(pooling, corners[0], corners[2], pooling.width, shape[2], columns);
      divide(pooling, corners[1], corners[3], pooling.height, shape[1], rows);
      for (const Taps& row : rows) {
        for (const Taps& column : columns) {
          pool_cell(image, shape[2], row, column, std::span(next, shape[3]));
          next += shape[3];
        }
      }
      corners += 4;
    }
  }

  template <class T>
  void pool_cell(const T* image, int64_t width, const Taps& rows, const Taps& columns, std::span<T> cell) const {
    const bool adds = pooling.mode == RegionPooling::Mode::average;
    std::ranges::fill(cell, adds || rows.empty() || columns.empty() ? 0 : std::numeric_limits<T>::lowest());
    for (const Tap& row : rows) {
      Interruptible::poll();
      for (const Tap& column : columns) {
        const T* pixel = image + (row.pixel * width + column.pixel) * cell.size();
        const auto weight = static_cast<T>(row.weight * column.weight);
        for (size_t channel = 0; channel < cell.size(); ++channel) {
          cell[channel] =
              adds ? cell[channel] + weight * pixel[channel] : std::max(cell[channel], weight * pixel[channel]);
        }
      }
    }
  }
};
constinit const ir::Definition PoolRegions::definition = ir::define_host_op<PoolRegions>("RoiAlign");

}  // namespace

ir::Value suppress_overlaps(ir::Value boxes, ir::Value scores, ir::Value most, ir::Value max_overlap,
                            ir::Value min_score) {
  return ir::apply(SuppressOverlaps{}, {boxes, scores, most, max_overlap, min_score});
}

std::vector<ir::Value> best_detections(const Detecting& detecting, ir::Value boxes, ir::Value scores) {
  return boxes.graph().add(BestDetections{detecting}, {boxes, scores}).values();
}

ir::Value pool_regions(const RegionPooling& pooling, ir::Value images, ir::Value regions, ir::Value owners) {
  return ir::apply(PoolRegions{pooling}, {images, regions, owners});
}

}  // namespace weft::ops::host
