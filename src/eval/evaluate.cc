#include "eval/evaluate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "base/budget.h"
#include "base/error.h"
#include "ir/primitives.h"

namespace weft::eval {
namespace {

using ir::ScalarOp;
using Index = std::vector<int64_t>;

const Index& shape_of(const Constant& tensor) { return tensor.descriptor().shape; }

// Visits each index in row-major order, with its position in that order.
template <class Visit>
void for_each_index(const Index& shape, const Visit& visit) {
  const int64_t count = OperandDescriptor{uint8, shape}.element_count();
  Index index(shape.size());
  for (int64_t position = 0; position < count; ++position) {
    visit(index, position);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

int64_t position_of(const Index& index, const Index& shape) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

// Where a map without offsets points, in a tensor of this shape, for each index of `loops`. Positions are linear in
// the loops, so a nest can be cut into parts that give the other loops the size 1, and the parts' positions add up.
Index positions(const ir::IndexMap& map, const Index& shape, const Index& loops) {
  Index all;
  Index at(map.size());
  for_each_index(loops, [&](const Index& index, int64_t) {
    for (size_t axis = 0; axis < map.size(); ++axis) {
      at[axis] = 0;
      for (const auto [loop, coefficient] : map[axis].terms) at[axis] += coefficient * index[loop];
    }
    all.push_back(position_of(at, shape));
  });
  return all;
}

template <class Predicate>
Index only_loops(Index loops, const Predicate& is_kept) {
  for (int loop = 0; loop < std::ssize(loops); ++loop) loops[loop] = is_kept(loop) ? loops[loop] : 1;
  return loops;
}

bool reads_loop(const ir::IndexMap& map, int loop) {
  for (const ir::IndexExpr& axis : map) {
    for (const auto [read, coefficient] : axis.terms) {
      if (read == loop) return true;
    }
  }
  return false;
}

DataType accumulator_for(DataType type) { return is_float(type) ? float64 : type; }

class Evaluator {
 public:
  Evaluator(const ir::Node& node, std::span<const Constant> operands, const ir::Sizes& sizes)
      : operands_(operands),
        sizes_(sizes),
        type_(node.results[0].element),
        shape_(sizes(node.results[0].shape)),
        result_(OperandDescriptor{type_, shape_}.element_count() * element_size(type_)) {}

  template <class Primitive>
  Constant operator()(const Primitive& primitive) {
    if (result_.size() > 0) run(primitive);
    // 4-bit elements take a byte each inside a graph.
    return {{type_ == int4 ? int8 : (type_ == uint4 ? uint8 : type_), shape_}, std::move(result_)};
  }

 private:
  void store(int64_t position, Scalar value) {
    (value.type() == type_ ? value : value.cast(type_)).store(result_.data(), position);
  }
  Scalar stored(int64_t position) const { return Scalar::load(type_, result_.data(), position); }

  void run(const ir::Map& map) {
    std::vector<Scalar> values(map.expression.length());
    for_each_index(shape_, [&](const Index& index, int64_t position) {
      for (int number = 0; number < map.expression.length(); ++number) {
        const auto& [op, type, from, literal, size] = map.expression[number];
        if (op == ScalarOp::operand) {
          values[number] = Scalar::load(type, operands_[from[0]].bytes().data(), position);
        } else if (op == ScalarOp::index || op == ScalarOp::size) {
          values[number] = Scalar::from_integer(int64, op == ScalarOp::index ? index[from[0]] : sizes_(size));
        } else if (op == ScalarOp::literal) {
          values[number] = literal;
        } else {
          values[number] = compute(op, type, values[from[0]], values[from[1]], values[from[2]]);
        }
      }
      store(position, values.back());
    });
  }

  void run(const ir::View& view) {
    const Index& source_shape = shape_of(operands_[0]);
    Index offsets;
    for (const ir::IndexExpr& axis : view.map) offsets.push_back(sizes_(axis.offset));
    Index at(source_shape.size());
    for_each_index(shape_, [&](const Index& index, int64_t position) {
      bool inside = true;
      for (size_t axis = 0; axis < at.size(); ++axis) {
        at[axis] = offsets[axis];
        for (const auto [loop, coefficient] : view.map[axis].terms) at[axis] += coefficient * index[loop];
        inside = inside && at[axis] >= 0 && at[axis] < source_shape[axis];
      }
      ensure(inside || view.padding, "a view without padding stays inside its source");
      store(position, inside ? operands_[0].element(position_of(at, source_shape)) : *view.padding);
    });
  }

  void run(const ir::Reshape&) { std::copy_n(operands_[0].bytes().data(), result_.size(), result_.data()); }

  void run(const ir::Concat& concat) {
    int64_t start = 0;
    for (const Constant& part : operands_) {
      for_each_index(shape_of(part), [&](Index index, int64_t position) {
        index[concat.axis] += start;
        store(position_of(index, shape_), part.element(position));
      });
      start += shape_of(part)[concat.axis];
    }
  }

  // As a batch of matmuls. Each sum takes its terms in order, and a few columns are summed side by side, which is what
  // lets `weft diff` evaluate a whole network in seconds.
  template <class Number>
  void contract_as(const ir::Contract& contract, Number (*convert)(Scalar), Scalar (*to_result)(DataType, Number)) {
    constexpr size_t width = 8;
    enum Part { batches, rows, columns, terms };
    const int rank = contract.loops.rank;
    const auto part_of = [&](int loop) {
      if (loop >= rank) return terms;
      return !reads_loop(contract.rhs, loop) ? rows : (reads_loop(contract.lhs, loop) ? batches : columns);
    };
    const auto positions_by_part = [&](const ir::IndexMap& map, const Index& shape) {
      std::array<Index, 4> all;
      for (const Part part : {batches, rows, columns, terms}) {
        const auto is_in_part = [&](int loop) { return part_of(loop) == part; };
        all[part] = positions(map, shape, only_loops(sizes_(contract.loops.sizes), is_in_part));
      }
      return all;
    };
    const auto in_a = positions_by_part(contract.lhs, shape_of(operands_[0]));
    const auto in_b = positions_by_part(contract.rhs, shape_of(operands_[1]));
    const auto in_result = positions_by_part(ir::identity_map(rank), shape_);
    std::vector<Number> a(operands_[0].descriptor().element_count());
    for (size_t position = 0; position < a.size(); ++position) a[position] = convert(operands_[0].element(position));

    std::vector<std::array<Number, width>> panel(in_b[terms].size());
    for (size_t batch = 0; batch < in_b[batches].size(); ++batch) {
      for (size_t n = 0; n < in_b[columns].size(); n += width) {
        const size_t count = std::min(width, in_b[columns].size() - n);
        for (size_t k = 0; k < panel.size(); ++k) {
          for (size_t j = 0; j < count; ++j)
            panel[k][j] = convert(operands_[1].element(in_b[batches][batch] + in_b[columns][n + j] + in_b[terms][k]));
        }
        for (size_t m = 0; m < in_a[rows].size(); ++m) {
          const int64_t row = in_a[batches][batch] + in_a[rows][m];
          std::array<Number, width> sums{};
          for (size_t k = 0; k < panel.size(); ++k) {
#pragma GCC unroll 8
            for (size_t j = 0; j < width; ++j) sums[j] += a[row + in_a[terms][k]] * panel[k][j];
          }
          for (size_t j = 0; j < count; ++j) {
            store(in_result[batches][batch] + in_result[rows][m] + in_result[columns][n + j],
                  to_result(contract.types ? contract.types->accumulator : type_, sums[j]));
          }
        }
      }
    }
  }

  void run(const ir::Contract& contract) {
    if (is_float(operands_[0].descriptor().data_type))
      return contract_as<double>(contract, [](Scalar x) { return x.real(); }, Scalar::from_real);
    contract_as<uint64_t>(
        contract, [](Scalar x) { return static_cast<uint64_t>(x.integer()); },
        [](DataType type, uint64_t sum) { return Scalar::from_integer(type, static_cast<int64_t>(sum)); });
  }

  void run(const ir::Reduce& reduce) {
    const Constant& source = operands_[0];
    const Index loops = sizes_(reduce.loops.sizes);
    const int rank = reduce.loops.rank;
    const Index outer =
        positions(reduce.map, shape_of(source), only_loops(loops, [&](int loop) { return loop < rank; }));
    const Index inner =
        positions(reduce.map, shape_of(source), only_loops(loops, [&](int loop) { return loop >= rank; }));
    const DataType type = accumulator_for(source.descriptor().data_type);
    for (size_t i = 0; i < outer.size(); ++i) {
      Scalar total = identity(reduce.combiner, reduce.gives_index || is_float(type) ? type : type_).cast(type);
      int64_t extreme_at = 0;
      for (size_t k = 0; k < inner.size(); ++k) {
        const Scalar element = source.element(outer[i] + inner[k]).cast(type);
        const Scalar next = compute(scalar_op(reduce.combiner), type, total, element);
        const bool changed = reduce.gives_index && compute(ScalarOp::not_equal, boolean, next, total).integer() != 0;
        if (changed && !std::isnan(total.real())) extreme_at = static_cast<int64_t>(k);
        total = next;
      }
      store(i, reduce.gives_index ? Scalar::from_integer(int64, extreme_at) : total);
    }
  }

  // The position in the first operand that an address gives at one index of the loops.
  int64_t resolve(const std::vector<ir::AxisSource>& address, std::span<const Constant> indices, const Index& index,
                  int64_t position) const {
    int64_t resolved = 0;
    for (size_t axis = 0; axis < address.size(); ++axis) {
      const auto [kind, number] = address[axis];
      const int64_t size = shape_of(operands_[0])[axis];
      const auto limit = static_cast<double>(size);
      const int64_t at =
          kind == ir::AxisSource::Kind::loop
              ? index[number]
              : static_cast<int64_t>(std::clamp(indices[number].element(position).real(), -limit, limit - 1));
      resolved = resolved * size + (at < 0 ? at + size : at);
    }
    return resolved;
  }

  void run(const ir::Gather& gather) {
    for_each_index(shape_, [&](const Index& index, int64_t position) {
      store(position, operands_[0].element(resolve(gather.address, operands_.subspan(1), index, position)));
    });
  }

  void run(const ir::Scatter& scatter) {
    std::copy_n(operands_[0].bytes().data(), result_.size(), result_.data());
    for_each_index(shape_of(operands_[1]), [&](const Index& index, int64_t position) {
      const int64_t target = resolve(scatter.address, operands_.subspan(2), index, position);
      const Scalar update = operands_[1].element(position).cast(type_);
      store(target, scatter.combiner ? compute(scalar_op(*scatter.combiner), type_, stored(target), update) : update);
    });
  }

  void run(const ir::Scan& scan) {
    const DataType type = accumulator_for(type_);
    const int64_t length = shape_[scan.axis];
    Index lines = shape_;
    lines[scan.axis] = 1;
    for_each_index(lines, [&](Index index, int64_t) {
      Scalar total = identity(scan.combiner, type);
      for (int64_t step = 0; step < length; ++step) {
        index[scan.axis] = scan.reversed ? length - 1 - step : step;
        const int64_t position = position_of(index, shape_);
        const Scalar next = compute(scalar_op(scan.combiner), type, total, operands_[0].element(position).cast(type));
        store(position, scan.exclusive ? total : next);
        total = next;
      }
    });
  }

  std::span<const Constant> operands_;
  const ir::Sizes& sizes_;
  DataType type_;
  Index shape_;
  Memory result_;
};

Constant evaluate(const ir::Node& node, std::span<const Constant> operands, const ir::Sizes& sizes) {
  if (const auto* literal = node.as<ir::Literal>()) return literal->data;
  Evaluator evaluator(node, operands, sizes);
  if (const auto* map = node.as<ir::Map>()) return evaluator(*map);
  if (const auto* view = node.as<ir::View>()) return evaluator(*view);
  if (const auto* reshape = node.as<ir::Reshape>()) return evaluator(*reshape);
  if (const auto* concat = node.as<ir::Concat>()) return evaluator(*concat);
  if (const auto* contract = node.as<ir::Contract>()) return evaluator(*contract);
  if (const auto* reduce = node.as<ir::Reduce>()) return evaluator(*reduce);
  if (const auto* gather = node.as<ir::Gather>()) return evaluator(*gather);
  if (const auto* scatter = node.as<ir::Scatter>()) return evaluator(*scatter);
  if (const auto* scan = node.as<ir::Scan>()) return evaluator(*scan);
  fail(ErrorKind::internal, "internal error: {} was not lowered before it was evaluated", node.name());
}

}  // namespace

std::vector<Constant> evaluate(std::span<const ir::Value> roots, std::span<const Constant> inputs,
                               const ir::Sizes& sizes) {
  const std::vector<const ir::Node*> order = ir::schedule(roots);
  std::unordered_map<ir::Value, int> reads_left;
  for (const ir::Value root : roots) ++reads_left[root];
  for (const ir::Node* node : order) {
    for (const ir::Value operand : node->operands) ++reads_left[operand];
  }

  std::unordered_map<ir::Value, Constant> live;
  const auto read = [&](ir::Operands values) {
    std::vector<Constant> tensors;
    for (const ir::Value value : values) {
      tensors.push_back(live.at(value));
      if (--reads_left[value] == 0) live.erase(value);
    }
    return tensors;
  };
  for (const ir::Node* node : order) {
    Interruptible::poll();
    const auto* input = node->as<ir::Input>();
    const auto compute = [&] { return evaluate(*node, read(node->operands), sizes); };
    const auto where = [&] { return ErrorContext(node->name(), node->label); };
    live.emplace(*node, input != nullptr ? inputs[input->position] : with_context(where, compute));
  }
  return read(roots);
}

}  // namespace weft::eval
