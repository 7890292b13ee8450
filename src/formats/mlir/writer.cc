// The primitives are nearly linalg's already: maps, contractions, reductions and gathers are each one linalg.generic.
#include "formats/mlir/writer.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "export/emit.h"
#include "export/folding.h"
#include "export/rules.h"
#include "formats/mlir/body.h"
#include "ir/build.h"
#include "passes/decompose.h"
#include "passes/maps.h"

namespace weft::mlir {
namespace {

using ir::Dim;
using ir::ScalarOp;
using ir::Value;
using Elements = std::vector<Element>;

struct Tensor {
  std::string name;
  ir::TensorType type;
};

// An operand of linalg.generic.
struct Access {
  Tensor tensor;
  ir::IndexMap map;
};

std::string spell_map(const ir::IndexMap& map, int loop_count) {
  Texts loops;
  for (int loop = 0; loop < loop_count; ++loop) loops.push_back(format("d{}", loop));
  Texts results;
  for (const ir::IndexExpr& index : map) {
    Texts terms;
    for (const auto [loop, factor] : index.terms)
      terms.push_back(factor == 1 ? loops[loop] : format("d{} * {}", loop, factor));
    results.push_back(terms.empty() ? "0" : join(terms, " + "));
  }
  return format("affine_map<({}) -> ({})>", join(loops, ", "), join(results, ", "));
}

// Whether a view only transposes and broadcasts, so that an indexing map can stand for it.
bool is_projection(Value value) {
  const auto* view = value.as<ir::View>();
  if (view == nullptr || view->padding) return false;
  const auto takes_all = [&](const ir::IndexExpr& index, Dim size) {
    const std::optional<int> loop = index.bare_loop();
    return loop ? same(view->shape[*loop], size) : index.terms.empty() && same(size, 1);
  };
  return std::ranges::equal(view->map, value.operand(0).shape(), takes_all);
}

// MLIR's versions disagree on how truth values lie in a dense attribute.
Value store_truths_as_bytes(Value value, const ir::Uses&) {
  const auto* constant = value.as<ir::Literal>();
  if (constant == nullptr || value.type() != boolean) return {};
  return cast(literal(value.graph(), constant->data.reinterpreted({uint8, constant->data.descriptor().shape})),
              boolean);
}

void prepare(ir::Graph& graph) {
  ir::lower(graph, [](const ir::Node&) { return false; });
  const ir::Rule merge{"merge_views", [](Value value, const ir::Uses&) { return exporter::merge_views(value); }};
  ir::rewrite(graph, std::array{exporter::fold_constants, passes::inline_numbers, merge, passes::isolate_padding,
                                passes::widen_combinations, passes::expand_argmax});
  ir::rewrite(graph, std::array{ir::Rule{"store_truths_as_bytes", store_truths_as_bytes}, passes::fuse_maps});
}

class Writer {
 public:
  explicit Writer(const ir::Graph& graph) : body_(graph.inputs()) {
    for (const Value input : graph.inputs()) names_.emplace(input, format("%arg{}", names_.size()));
  }

  void write(const ir::Node& node) {
    if (node.is_host_op()) fail(ErrorKind::unsupported, "linalg has no {}", node.name());
    if (node.as<ir::Input>() == nullptr && !is_projection(Value(node))) define(Value(node));
  }

  std::string finish(const ir::Graph& graph, const exporter::Interface& interface) {
    const auto named = [](Value value, std::string_view name) {
      return format("{} {{weft.name = {}, weft.type = \"{}\"}}", spell(value.tensor_type()), string_literal(name),
                    value.type());
    };
    Texts arguments;
    for (const Value input : graph.inputs()) {
      arguments.push_back(format("\n    {}: {}", names_[input], named(input, interface.inputs[arguments.size()].name)));
    }
    Texts results;
    std::vector<Tensor> returned;
    for (const Value output : graph.outputs()) {
      results.push_back("\n    " + named(output, interface.outputs[results.size()]));
      returned.push_back(tensor(output));
    }
    body_.add_line(returned.empty() ? "return" : "return " + list(returned));
    return format("func.func @main({}\n) -> ({}\n) {{\n{}}}\n", join(arguments, ","), join(results, ","), body_.text());
  }

 private:
  static std::string list(const std::vector<Tensor>& tensors) {
    Texts names;
    Texts types;
    for (const Tensor& each : tensors) {
      names.push_back(each.name);
      types.push_back(spell(each.type));
    }
    return format("{} : {}", join(names, ", "), join(types, ", "));
  }

  // A projection is written only if something needs it as a tensor. It must not be asked for inside a region.
  Tensor tensor(Value value) {
    if (!names_.contains(value) && is_projection(value)) define(value);
    return {names_[value], value.tensor_type()};
  }

  Access access(Value value) {
    if (is_projection(value)) return {tensor(value.operand(0)), value.as<ir::View>()->map};
    return {tensor(value), ir::identity_map(value.rank())};
  }

  std::vector<Access> accesses(ir::Operands values) {
    std::vector<Access> all;
    for (const Value value : values) all.push_back(access(value));
    return all;
  }

  void define(Value value) {
    const std::string_view label = value.node().label;
    const std::string outer = std::exchange(location_, label.empty() ? "" : format(" loc({})", string_literal(label)));
    std::string name;
    const auto write_if = [&]<class Primitive>(const Primitive* op) {
      if (op != nullptr) name = write(*op, value);
    };
    [&]<class... Primitives>(const Primitives*... ops) { (write_if(ops), ...); }(
        value.as<ir::Literal>(), value.as<ir::Map>(), value.as<ir::View>(), value.as<ir::Reshape>(),
        value.as<ir::Concat>(), value.as<ir::Contract>(), value.as<ir::Reduce>(), value.as<ir::Gather>(),
        value.as<ir::Scatter>(), value.as<ir::Scan>());
    if (name.empty()) fail(ErrorKind::unsupported, "linalg has no {}", value.node().name());
    names_[value] = name;
    location_ = outer;
  }

  // A number if the size is static.
  std::string sizes(const ir::Shape& shape) {
    Texts all;
    for (const Dim size : shape) all.push_back(size.is_static() ? std::to_string(size.force()) : body_.index(size));
    return "[" + join(all, ", ") + "]";
  }

  Tensor empty(const ir::TensorType& type) {
    Texts dynamic;
    for (const Dim size : type.shape) {
      if (!size.is_static()) dynamic.push_back(body_.index(size));
    }
    return {body_.define("tensor.empty({}) : {}", join(dynamic, ", "), spell(type)), type};
  }

  // `step` is given an element of each input, and then the result's so far.
  std::string generic(std::vector<Access> operands, const Tensor& start, int loop_count,
                      FunctionRef<Element(const Elements&)> step) {
    const int rank = static_cast<int>(start.type.shape.size());
    std::vector<Tensor> inputs;
    for (const Access& input : operands) inputs.push_back(input.tensor);
    operands.push_back({start, ir::identity_map(rank)});
    Texts maps;
    Texts arguments;
    Elements elements;
    for (const auto& [tensor, map] : operands) {
      maps.push_back(spell_map(map, loop_count));
      elements.push_back({body_.fresh_name(), tensor.type.element});
      arguments.push_back(format("{}: {}", elements.back().name, spell(tensor.type.element)));
    }
    Texts iterators(rank, "\"parallel\"");
    iterators.resize(loop_count, "\"reduction\"");
    const std::string head =
        format("linalg.generic {{indexing_maps = [{}], iterator_types = [{}]}}{} outs({})", join(maps, ", "),
               join(iterators, ", "), inputs.empty() ? "" : format(" ins({})", list(inputs)), list({start}));
    const auto fill = [&] {
      body_.add_line(format("^bb0({}):", join(arguments, ", ")));
      return format("linalg.yield {} : {}", step(elements).name, spell(start.type.element));
    };
    return body_.define_region(head, fill, format(" -> {}{}", spell(start.type), location_));
  }

  std::string each_element(Value result, std::vector<Access> inputs, FunctionRef<Element(const Elements&)> step) {
    return generic(std::move(inputs), empty(result.tensor_type()), result.rank(), step);
  }

  std::string accumulate(Value result, ir::Combiner combiner, const ir::Loops& loops, std::vector<Access> inputs,
                         FunctionRef<Element(const Elements&)> term) {
    // linalg reads a loop's size from an axis that it alone indexes, so a pooling's window needs an operand.
    Access window{{"", {result.type()}}, {}};
    for (int loop = loops.rank; loop < loops.count(); ++loop) {
      const auto has_axis = [&](const Access& input) {
        return std::ranges::count(input.map, loop, &ir::IndexExpr::bare_loop) > 0;
      };
      if (std::ranges::any_of(inputs, has_axis)) continue;
      window.tensor.type.shape.push_back(loops.sizes[loop]);
      window.map.push_back(ir::loop(loop));
    }
    if (!window.map.empty()) inputs.push_back({empty(window.tensor.type), window.map});
    Tensor start = empty(result.tensor_type());
    start.name =
        body_.define("linalg.fill ins({} : {}) outs({}) -> {}", body_.constant(identity(combiner, result.type())),
                     spell(result.type()), list({start}), spell(start.type));
    return generic(std::move(inputs), start, loops.count(),
                   [&](const Elements& x) { return compute(body_, scalar_op(combiner), {x.back(), term(x)}); });
  }

  Element extract(const Tensor& source, const Texts& at) {
    return {body_.define("tensor.extract {}[{}] : {}", source.name, join(at, ", "), spell(source.type)),
            source.type.element};
  }

  std::string insert(const Element& element, const Tensor& target, const Texts& at) {
    return body_.define("tensor.insert {} into {}[{}] : {}", element.name, target.name, join(at, ", "),
                        spell(target.type));
  }

  Texts loop_indices(int count) {
    Texts indices;
    for (int loop = 0; loop < count; ++loop) indices.push_back(body_.define("linalg.index {} : index", loop));
    return indices;
  }

  // Loops over `shape` in row-major order. `step` is given the position and the tensor so far, and gives the next.
  using Step = FunctionRef<std::string(const Texts&, const Tensor&)>;
  std::string loop_over(std::span<const Dim> shape, const Tensor& start, Step step, const Texts& outer = {}) {
    if (shape.empty()) return step(outer, start);
    Texts at = outer;
    at.push_back(body_.fresh_name());
    const Tensor carried{body_.fresh_name(), start.type};
    const Texts bounds{body_.index(0), body_.index(shape[0]), body_.index(1)};
    const auto fill = [&] {
      return "scf.yield " + list({{loop_over(shape.subspan(1), carried, step, at), start.type}});
    };
    return body_.define_region(format("scf.for {} = {} to {} step {} iter_args({} = {}) -> ({})", at.back(), bounds[0],
                                      bounds[1], bounds[2], carried.name, start.name, spell(start.type)),
                               fill, location_);
  }

  Texts resolve(const std::vector<ir::AxisSource>& address, const Tensor& tensor, const Texts& loops,
                const Elements& indices) {
    Texts at;
    for (const auto [kind, which] : address) {
      if (kind == ir::AxisSource::Kind::loop) {
        at.push_back(loops[which]);
        continue;
      }
      const Dim length = tensor.type.shape[at.size()];
      const auto size = [&](Dim amount) { return Element{body_.size(amount), int64}; };
      Element index = indices[which];
      if (index.type == uint64) index = compute(body_, ScalarOp::min, {index, {body_.size(length), uint64}});
      index = compute(body_, ScalarOp::min, {cast(body_, index, int64), size(length - 1)});
      const Element from_end =
          compute(body_, ScalarOp::max, {compute(body_, ScalarOp::add, {index, size(length)}), size(0)});
      index = compute(body_, ScalarOp::select, {compute(body_, ScalarOp::less, {index, size(0)}), from_end, index});
      at.push_back(body_.define("arith.index_cast {} : i64 to index", index.name));
    }
    return at;
  }

  std::string write(const ir::Literal& literal, Value value) {
    const int64_t count = literal.data.descriptor().element_count();
    if (count == 0) return empty(value.tensor_type()).name;
    std::string elements = "\"0x";
    for (const std::byte byte : literal.data.bytes()) {
      for (const int shift : {4, 0}) elements += "0123456789ABCDEF"[std::to_integer<int>(byte >> shift) % 16];
    }
    elements = count == 1 ? spell(literal.data.element(0)) : std::move(elements) + '"';
    return body_.define("arith.constant dense<{}> : {}{}", elements, spell(value.tensor_type()), location_);
  }

  std::string write(const ir::Map& map, Value value) {
    return each_element(value, accesses(value.node().operands), [&](const Elements& operands) {
      Elements results;
      for (const ir::Instruction& step : map.expression.instructions()) {
        Elements arguments;
        for (const int read : step.reads()) arguments.push_back(results[read]);
        results.push_back(write(step, operands, arguments));
      }
      return results.back();
    });
  }

  Element write(const ir::Instruction& step, const Elements& operands, const Elements& arguments) {
    if (step.op == ScalarOp::operand) return operands[step.arguments[0]];
    if (step.op == ScalarOp::literal) return number(body_, step.literal);
    if (step.op == ScalarOp::size) return {body_.size(step.size), int64};
    if (step.op == ScalarOp::cast) return cast(body_, arguments[0], step.type);
    if (step.op != ScalarOp::index) return compute(body_, step.op, arguments);
    return {
        body_.define("arith.index_cast {} : index to i64", body_.define("linalg.index {} : index", step.arguments[0])),
        int64};
  }

  std::string write(const ir::View& view, Value value) {
    if (is_projection(value)) return each_element(value, {access(value)}, [](const Elements& x) { return x[0]; });
    const Tensor source = tensor(value.operand(0));
    if (view.padding) return pad(view, source);
    ir::Shape starts;
    ir::Shape steps;
    for (const auto& [terms, offset] : view.map) {
      if (terms.size() != 1 || terms[0].loop != std::ssize(starts) || terms[0].coefficient < 0) break;
      starts.push_back(offset);
      steps.emplace_back(terms[0].coefficient);
    }
    if (starts.size() == view.map.size() && starts.size() == view.shape.size())
      return slice(source, starts, view.shape, steps).name;
    return each_element(value, {}, [&](const Elements&) {
      const Texts loops = loop_indices(value.rank());
      Texts at;
      for (const auto& [terms, offset] : view.map) {
        at.push_back(body_.index(offset));
        for (const auto [loop, factor] : terms) {
          const std::string term = body_.define("arith.muli {}, {} : index", loops[loop], body_.index(factor));
          at.back() = body_.define("arith.addi {}, {} : index", at.back(), term);
        }
      }
      return extract(source, at);
    });
  }

  Tensor slice(const Tensor& source, const ir::Shape& starts, const ir::Shape& counts, const ir::Shape& steps) {
    const ir::TensorType type{source.type.element, counts};
    const Texts lists{sizes(starts), sizes(counts), sizes(steps)};
    return {body_.define("tensor.extract_slice {}{} : {} to {}{}", source.name, join(lists, " "), spell(source.type),
                         spell(type), location_),
            type};
  }

  // MLIR pads by no negative amount, so what the view cuts is sliced off afterwards.
  std::string pad(const ir::View& view, const Tensor& source) {
    ir::Shape low;
    ir::Shape high;
    ir::Shape starts;
    Texts arguments;
    Tensor padded{"", source.type};
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      const Dim offset = view.map[axis].offset;
      low.push_back(max(-offset, 0));
      high.push_back(max(view.shape[axis] + offset - source.type.shape[axis], 0));
      starts.push_back(max(offset, 0));
      padded.type.shape[axis] = source.type.shape[axis] + (low.back() + high.back());
      arguments.push_back(body_.fresh_name() + ": index");
    }
    const auto fill = [&] {
      body_.add_line(format("^bb0({}):", join(arguments, ", ")));
      return format("tensor.yield {} : {}", body_.constant(*view.padding), spell(source.type.element));
    };
    const Texts amounts{sizes(low), sizes(high)};
    padded.name = body_.define_region(format("tensor.pad {} low{} high{}", source.name, amounts[0], amounts[1]), fill,
                                      format(" : {} to {}{}", spell(source.type), spell(padded.type), location_));
    if (same(padded.type.shape, view.shape)) return padded.name;
    return slice(padded, starts, view.shape, ir::Shape(starts.size(), 1)).name;
  }

  // Through one axis.
  std::string write(const ir::Reshape& reshape, Value value) {
    const auto one_group = [](size_t rank) {
      Texts axes;
      for (size_t axis = 0; axis < rank; ++axis) axes.push_back(std::to_string(axis));
      return rank == 0 ? "[]" : format("[[{}]]", join(axes, ", "));
    };
    // A group with a dynamic size has no static length, even if another size is 0.
    const auto flat = [&](const ir::Shape& shape) {
      return is_static(shape) ? spell({value.type(), {product(shape)}}) : format("tensor<?x{}>", spell(value.type()));
    };
    const auto regroup = [&](bool expands, const std::string& name, size_t rank, const ir::Shape& shape,
                             const std::string& from, const std::string& to) {
      if (rank == 1) return name;
      return body_.define("tensor.{}_shape {} {}{} : {} into {}{}", expands ? "expand" : "collapse", name,
                          one_group(rank), expands ? " output_shape " + sizes(shape) : "", from, to, location_);
    };
    const Tensor source = tensor(value.operand(0));
    const ir::Shape& from = source.type.shape;
    const ir::Shape& to = reshape.shape;
    std::string row = regroup(from.empty(), source.name, from.size(), {1}, spell(source.type), flat(from));
    if (flat(from) != flat(to)) row = body_.define("tensor.cast {} : {} to {}", row, flat(from), flat(to));
    return regroup(!to.empty(), row, to.size(), to, flat(to), spell(value.tensor_type()));
  }

  std::string write(const ir::Concat& concat, Value value) {
    Texts names;
    Texts types;
    for (const Value part : value.node().operands) {
      names.push_back(tensor(part).name);
      types.push_back(spell(part.tensor_type()));
    }
    return body_.define("tensor.concat dim({}) {} : ({}) -> {}{}", concat.axis, join(names, ", "), join(types, ", "),
                        spell(value.tensor_type()), location_);
  }

  std::string write(const ir::Contract& contract, Value value) {
    return accumulate(value, ir::Combiner::sum, contract.loops,
                      {{tensor(value.operand(0)), contract.lhs}, {tensor(value.operand(1)), contract.rhs}},
                      [&](const Elements& x) { return compute(body_, ScalarOp::mul, {x[0], x[1]}); });
  }

  std::string write(const ir::Reduce& reduce, Value value) {
    return accumulate(value, reduce.combiner, reduce.loops, {{tensor(value.operand(0)), reduce.map}},
                      [](const Elements& x) { return x[0]; });
  }

  std::string write(const ir::Gather& gather, Value value) {
    const Tensor source = tensor(value.operand(0));
    return each_element(value, accesses(ir::Operands(value.node().operands).subspan(1)), [&](const Elements& indices) {
      return extract(source, resolve(gather.address, source, loop_indices(value.rank()), indices));
    });
  }

  std::string write(const ir::Scatter& scatter, Value value) {
    std::vector<Tensor> operands;
    for (const Value operand : value.node().operands) operands.push_back(tensor(operand));
    return loop_over(operands[1].type.shape, operands[0], [&](const Texts& point, const Tensor& target) {
      Elements indices;
      for (const Tensor& index : std::span(operands).subspan(2)) indices.push_back(extract(index, point));
      const Texts at = resolve(scatter.address, target, point, indices);
      const Element update = extract(operands[1], point);
      return insert(
          scatter.combiner ? compute(body_, scalar_op(*scatter.combiner), {extract(target, at), update}) : update,
          target, at);
    });
  }

  // Each total is the one before it with one more element. The first of a line has only itself to look back at.
  std::string write(const ir::Scan& scan, Value value) {
    const Tensor source = tensor(value.operand(0));
    return loop_over(value.shape(), source, [&](const Texts& point, const Tensor& totals) {
      const auto at_step = [&](const std::string& step) {
        Texts at = point;
        at[scan.axis] = scan.reversed
                            ? body_.define("arith.subi {}, {} : index", body_.index(value.size(scan.axis) - 1), step)
                            : step;
        return at;
      };
      const std::string& step = point[scan.axis];
      const std::string one = body_.index(1);
      const Element is_first{body_.define("arith.cmpi ult, {}, {} : index", step, one), boolean};
      const Texts here = at_step(step);
      const Texts before = at_step(
          body_.define("arith.subi {}, {} : index", body_.define("arith.maxui {}, {} : index", step, one), one));
      const Element element = extract(source, scan.exclusive ? before : here);
      const Element first = scan.exclusive ? number(body_, identity(scan.combiner, value.type())) : element;
      const Element later = compute(body_, scalar_op(scan.combiner), {extract(totals, before), element});
      return insert(compute(body_, ScalarOp::select, {is_first, first, later}), totals, here);
    });
  }

  Body body_;
  std::unordered_map<Value, std::string> names_;
  std::string location_;  // Of the node that is being written.
};

}  // namespace

std::string encode(ir::Graph& graph, const exporter::Interface& interface) {
  prepare(graph);
  Writer writer(graph);
  exporter::Faults faults;
  for (const ir::Node* node : graph.schedule()) faults.attempt(*node, [&] { writer.write(*node); });
  faults.refuse_if_any(file_kind);
  return writer.finish(graph, interface);
}

}  // namespace weft::mlir
