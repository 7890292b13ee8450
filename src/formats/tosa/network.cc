#include "formats/tosa/network.h"

#include <algorithm>
#include <limits>
#include <map>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/format.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/sizes.h"
#include "formats/tosa/target.h"

namespace weft::tosa {
namespace {

using Kind = Symbol::Kind;

void check_data(const Symbol& symbol) {
  const auto length = static_cast<int64_t>(stored_bytes(symbol.type, symbol.count));
  // Some writers give an int48 eight bytes, which must not be taken for padding.
  const bool is_overlong = symbol.type == DType::int48 && std::ssize(symbol.data) > round_up(length, 8);
  require(std::ssize(symbol.data) >= length && !is_overlong, "{} takes {} bytes, but its data have {}", symbol, length,
          symbol.data.size());
  const auto has = [&](const auto& test) {
    return std::ranges::any_of(symbol.data.first(length), test, std::to_integer<int>);
  };
  if (symbol.type == DType::boolean)
    require(!has([](int byte) { return byte > 1; }), "{} holds more than 0 and 1", symbol);
  if (symbol.type == DType::int4) {
    require(!has([](int byte) { return byte % 16 == 8 || byte / 16 == 8; }), "{} holds -8, but int4 starts at -7",
            symbol);
  }
}

// A topological sort that keeps the file's order where it can, since nothing else orders a variable's reads and writes.
// Operators on or after a cycle are left out.
std::vector<size_t> execution_order(const std::vector<std::vector<size_t>>& readers) {
  std::vector<size_t> waits(readers.size());
  for (const std::vector<size_t>& list : readers) {
    for (const size_t reader : list) ++waits[reader];
  }
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t position = 0; position < waits.size(); ++position) {
    if (waits[position] == 0) ready.push(position);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t reader : readers[order.back()]) {
      if (--waits[reader] == 0) ready.push(reader);
    }
  }
  return order;
}

// What the resolvers of all blocks share.
struct Findings {
  Network& network;
  std::vector<Problem>& problems;
  bool allows_unknown_sizes;
  std::unordered_map<std::string_view, const Region*> regions{};
  std::map<std::pair<const Region*, std::string_view>, const Block*> blocks{};
  std::unordered_map<const Block*, const Body*> bodies{};  // Null while it is being resolved.
  std::unordered_map<std::string_view, Symbol*> variables{};
  std::unordered_set<const Symbol*> faulty{};
};

class BlockResolver {
 public:
  BlockResolver(Findings& all, const Region& region, const Block& block, const BlockResolver* caller)
      : all_(all),
        region_(region),
        block_(block),
        caller_(caller),
        depth_(caller != nullptr ? caller->depth_ + 1 : 0),
        body_(all.network.bodies.emplace_back(Body{region.name, block.name})),
        readers_(block.operators.size()) {}

  const Body& resolve() && {
    all_.bodies[&block_] = nullptr;
    for (const Tensor& tensor : block_.tensors) attempt([&] { declare(tensor); });
    for (const Shape& shape : block_.shapes) {
      attempt([&] { declare({shape.name, DType::shape, {shape.rank}, shape.rank, shape.data}); });
    }
    for (const std::string_view name : block_.inputs) attempt([&] { add_input(name); });

    std::vector<Call> calls;
    for (const Operator& stored : block_.operators) calls.push_back({stored.op, calls.size(), &stored.attributes});
    std::vector<bool> is_sound;
    for (Call& call : calls) is_sound.push_back(attempt([&] { join_outputs(call); }, &call));
    for (Call& call : calls)
      is_sound[call.position] = is_sound[call.position] && attempt([&] { join_inputs(call); }, &call);
    for (const std::string_view name : block_.outputs) attempt([&] { body_.outputs.push_back(use(name)); });
    schedule(calls, is_sound);
    all_.bodies[&block_] = &body_;
    return body_;
  }

 private:
  template <class Step>
  bool attempt(const Step& step, const Call* call = nullptr) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      if (!is_verdict(error)) throw;
      all_.problems.push_back(call != nullptr ? body_.problem(*call, error.what()) : body_.problem(error.what()));
      return false;
    }
  }

  // A faulty symbol keeps its name, so that its readers add no problems of their own.
  void vet(const Symbol& symbol, void (*check)(const Symbol&)) {
    if (!all_.faulty.contains(&symbol) && !attempt([&] { check(symbol); })) all_.faulty.insert(&symbol);
  }

  void give_name(std::string_view name, Symbol& symbol) {
    require(!name.empty(), "{} has no name", symbol);
    require(names_.emplace(name, &symbol).second, "{} is declared twice", quote(name));
  }

  Symbol& declare(Symbol declared) {
    Symbol& symbol = all_.network.symbols.emplace_back(std::move(declared));
    give_name(symbol.name, symbol);
    vet(symbol, check_sizes);
    return symbol;
  }

  void declare(const Tensor& tensor) {
    Symbol symbol{tensor.name, tensor.type, Integers(tensor.shape.begin(), tensor.shape.end()),
                  element_count(tensor.shape), tensor.data};
    if (tensor.is_variable)
      return declare_variable(tensor.variable_name.empty() ? tensor.name : tensor.variable_name, symbol);
    const Integers stated = symbol.shape;
    if (all_.allows_unknown_sizes && tensor.data.empty() && tensor.type != DType::shape) {
      // The known sizes are checked now, as if the others were 1.
      std::vector<int32_t> least(tensor.shape.begin(), tensor.shape.end());
      for (size_t axis = 0; axis < std::min(least.size(), Axes::capacity); ++axis) {
        if (least[axis] != unknown_size) continue;
        symbol.free_axes |= 1U << axis;
        symbol.shape[axis] = least[axis] = 1;
      }
      symbol.count = element_count(least);
    }
    Symbol& declared = declare(std::move(symbol));
    declared.shape = stated;
    if (tensor.is_unranked) all_.faulty.insert(&declared);
    require(!tensor.is_unranked, "{} has no known rank", quote(tensor.name));
  }

  void declare_variable(std::string_view identity, const Symbol& declared) {
    if (const auto known = all_.variables.find(identity); known != all_.variables.end()) {
      give_name(declared.name, *known->second);
      return require(declared.type == known->second->type && declared.shape == known->second->shape,
                     "variable {} is also declared as {}", declared, *known->second);
    }
    Symbol& variable = declare(declared);
    variable.kind = Kind::variable;
    all_.variables[identity] = &variable;
    all_.network.variables.push_back(&variable);
    if (!variable.data.empty()) vet(variable, check_data);
  }

  Symbol& define(std::string_view name, Kind kind) {
    const auto found = names_.find(name);
    require(found != names_.end(), "{} is not declared", quote(name));
    Symbol& symbol = *found->second;
    require(symbol.kind == Kind::undefined, "{} is given a value twice", quote(name));
    symbol.kind = kind;
    if (symbol.is_constant()) vet(symbol, check_data);
    return symbol;
  }

  const Symbol* find(std::string_view name) const {
    const auto found = names_.find(name);
    if (found != names_.end() && found->second->kind != Kind::undefined) return found->second;
    return caller_ != nullptr ? caller_->find(name) : nullptr;
  }

  // Notes that the operator at `reader`, or else the block's result, depends on the symbol.
  const Symbol* use(const Symbol* symbol, std::optional<size_t> reader) {
    if (const auto producer = producers_.find(symbol); producer != producers_.end() && reader) {
      readers_[producer->second].push_back(*reader);
    }
    const auto own = names_.find(symbol->name);
    const bool is_borrowed = symbol->is_variable() || own == names_.end() || own->second != symbol;
    if (is_borrowed && borrowed_.insert(symbol).second) body_.borrowed.push_back(symbol);
    return symbol;
  }

  const Symbol* use(std::string_view name, std::optional<size_t> reader = {}) {
    const Symbol* symbol = find(name);
    require(symbol != nullptr, "{} is {}", quote(name),
            names_.contains(name) ? "neither an input nor the output of an operator" : "not declared");
    return use(symbol, reader);
  }

  void add_input(std::string_view name) {
    body_.inputs.push_back(&define(name, Kind::value));
    require(body_.inputs.back()->type != DType::shape, "input {} is not a tensor", *body_.inputs.back());
  }

  void join_outputs(Call& call) {
    const bool is_constant = call.op == Op::CONST || call.op == Op::CONST_SHAPE;
    for (const std::string_view name : block_.operators[call.position].outputs) {
      if (const Symbol* known = find(name); known != nullptr && known->is_variable() && !is_constant) {
        call.outputs.push_back(use(known, {}));
      } else {
        call.outputs.push_back(&define(name, is_constant ? Kind::constant : Kind::value));
        producers_[call.outputs.back()] = call.position;
      }
    }
  }

  void join_inputs(Call& call) {
    for (const std::string_view name : block_.operators[call.position].inputs)
      call.inputs.push_back(use(name, call.position));
    if (const auto* branch = std::get_if<kind::CondIf>(call.attributes)) {
      for (const std::string_view name : {branch->then_graph, branch->else_graph}) join_body(call, name);
    } else if (const auto* loop = std::get_if<kind::WhileLoop>(call.attributes)) {
      for (const std::string_view name : {loop->cond_graph, loop->body_graph}) join_body(call, name);
    }
  }

  void join_body(Call& call, std::string_view name) {
    const Body& inner = body_called(name);
    for (const Symbol* symbol : inner.borrowed) {
      require(symbol->is_variable() || find(symbol->name) == symbol,
              "{} reads {} from around it, which is another tensor here than where it is first used", quote(name),
              quote(symbol->name));
      use(symbol, call.position);
    }
    call.bodies.push_back(&inner);
    body_.nesting = std::max(body_.nesting, inner.nesting + 1);
  }

  // A region's first block or, as older files have it, a block of this region.
  const Body& body_called(std::string_view name) {
    const auto region = all_.regions.find(name);
    const auto sibling = all_.blocks.find({&region_, name});
    const bool is_region = region != all_.regions.end();
    require(is_region || sibling != all_.blocks.end(), "there is no region {}", quote(name));
    const Block& block = is_region ? region->second->blocks.front() : *sibling->second;
    if (const auto known = all_.bodies.find(&block); known != all_.bodies.end()) {
      require(known->second != nullptr, "region {} would run inside itself", quote(name));
      return *known->second;
    }
    require(depth_ < max_nesting.at_none, "control flow is nested more than {} deep", max_nesting.at_none);
    return BlockResolver(all_, is_region ? *region->second : region_, block, this).resolve();
  }

  void schedule(std::vector<Call>& calls, const std::vector<bool>& is_sound) {
    std::vector<bool> is_reached(calls.size());
    const auto is_faulty = [&](const Symbol* symbol) { return all_.faulty.contains(symbol); };
    for (const size_t position : execution_order(readers_)) {
      is_reached[position] = true;
      Call& call = calls[position];
      if (is_sound[position] && std::ranges::none_of(call.inputs, is_faulty) &&
          std::ranges::none_of(call.outputs, is_faulty)) {
        body_.calls.push_back(std::move(call));
      }
    }
    const size_t stuck = std::ranges::find(is_reached, false) - is_reached.begin();
    if (stuck < calls.size())
      all_.problems.push_back(body_.problem(calls[stuck], "its inputs depend on a cycle of operators"));
  }

  Findings& all_;
  const Region& region_;
  const Block& block_;
  const BlockResolver* caller_;
  int depth_;
  Body& body_;
  std::unordered_map<std::string_view, Symbol*> names_;
  std::unordered_map<const Symbol*, size_t> producers_;
  std::vector<std::vector<size_t>> readers_;  // For each operator, those that read its outputs.
  std::unordered_set<const Symbol*> borrowed_;
};

}  // namespace

void check_sizes(const Symbol& symbol) {
  const bool is_list = symbol.type == DType::shape;
  require(!is_list || (symbol.rank() == 1 && symbol.shape[0] >= 0), "{} must be a list of sizes", symbol);
  require(is_list || std::ranges::all_of(symbol.shape, [](int64_t size) { return size >= 1; }),
          "{} has a size that is unknown or below 1", symbol);
  require(stored_bytes(symbol.type, symbol.count) < std::numeric_limits<int64_t>::max() / 2, "{} is too large", symbol);
}

Scalar Symbol::element(int64_t index) const { return load_element(type, data, index); }

Integers Symbol::integers() const {
  Integers values;
  for (int64_t index = 0; index < count; ++index) values.push_back(element(index).integer());
  return values;
}

std::string to_string(const Symbol& symbol) {
  return format("{} ({}{})", quote(symbol.name), symbol.type, symbol.shape);
}

int Call::axis() const {
  int axis = 0;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.axis; }) axis = kind.axis;
      },
      *attributes);
  return axis;
}

std::optional<NanPropagationMode> Call::nan_mode() const {
  std::optional<NanPropagationMode> mode;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.nan_mode; }) mode = kind.nan_mode;
      },
      *attributes);
  return mode;
}

std::optional<DType> Call::acc_type() const {
  std::optional<DType> type;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.acc_type; }) type = kind.acc_type;
      },
      *attributes);
  return type;
}

Window Call::window() const {
  Window window;
  const auto list = [](std::span<const int32_t> entries) { return Integers(entries.begin(), entries.end()); };
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.kernel; }) window.kernel = list(kind.kernel);
        if constexpr (requires { kind.pad; }) window.pad = list(kind.pad);
        if constexpr (requires { kind.out_pad; }) window.pad = list(kind.out_pad);
        if constexpr (requires { kind.stride; }) window.stride = list(kind.stride);
        if constexpr (requires { kind.dilation; }) window.dilation = list(kind.dilation);
      },
      *attributes);
  window.dilation.resize(window.stride.size(), 1);
  if (window.kernel.empty()) {
    const auto first = input(1).shape.begin() + (op == Op::DEPTHWISE_CONV2D ? 0 : 1);
    window.kernel.assign(first, first + std::ssize(window.stride));
  }
  return window;
}

Problem Body::problem(std::string message) const {
  return {std::string(region), std::string(block), {}, Op(), std::move(message)};
}

Problem Body::problem(const Call& call, std::string message) const {
  return {std::string(region), std::string(block), call.position, call.op, std::move(message)};
}

Network resolve(const File& file, bool allows_unknown_sizes, std::vector<Problem>& problems) {
  Network network;
  Findings all{network, problems, allows_unknown_sizes};
  if (file.regions.empty()) problems.push_back({.message = "the file has no region"});
  for (const Region& region : file.regions) {
    const auto refuse = [&](const char* message) {
      problems.push_back({.region = std::string(region.name), .message = message});
    };
    if (region.blocks.empty()) {
      refuse("it has no block");
    } else if (!all.regions.emplace(region.name, &region).second) {
      refuse("an earlier region has the same name");
    }
    for (const Block& block : region.blocks) all.blocks.emplace(std::pair(&region, block.name), &block);
  }
  if (file.regions.empty() || file.regions[0].blocks.empty()) return network;
  const Block& entry = file.regions[0].blocks[0];
  const Body& body = BlockResolver(all, file.regions[0], entry, nullptr).resolve();
  if (entry.outputs.empty()) problems.push_back(body.problem("it has no output"));
  return network;
}

}  // namespace weft::tosa
