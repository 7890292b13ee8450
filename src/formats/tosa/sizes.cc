#include "formats/tosa/sizes.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "formats/tosa/elements.h"
#include "formats/tosa/validation.h"

namespace weft::tosa {
namespace {

bool is_unsettled(const Symbol* symbol) { return std::ranges::count(symbol->shape, unknown_size) > 0; }

class SizeSettler {
 public:
  SizeSettler(Network& network, std::vector<Problem>& problems) : network_(network), problems_(problems) {
    for (Symbol& symbol : network.symbols) symbols_[&symbol] = &symbol;
    for (Body& body : network.bodies) waiting_[&body] = &body;
  }

  void settle(int64_t batch) && {
    const Body& entry = network_.bodies.front();
    try {
      for (const Symbol* input : entry.inputs) {
        require(input->free_axes <= 1, "input {} has an unknown size other than its first, the batch", *input);
        Integers shape = input->shape;
        if (input->free_axes != 0) shape[0] = batch;
        assign(*input, shape);
      }
      settle(entry);
      drop_replaced_lists();
    } catch (const Error& error) {
      if (!is_verdict(error)) throw;
      problems_.push_back(call_ != nullptr ? body_->problem(*call_, error.what()) : entry.problem(error.what()));
    }
  }

 private:
  void assign(const Symbol& symbol, const Integers& shape) {
    if (!is_unsettled(&symbol)) return;
    const auto fits = [](int64_t declared, int64_t size) {
      return size >= 1 && size <= std::numeric_limits<int32_t>::max() && (declared == size || declared == unknown_size);
    };
    require(std::ranges::equal(symbol.shape, shape, fits), "{} cannot have the shape {}", symbol, shape);
    Symbol& settled = *symbols_.at(&symbol);
    settled.shape = shape;
    settled.count = element_count(std::vector<int32_t>(shape.begin(), shape.end()));
    check_sizes(settled);
  }

  void assign(std::span<const Symbol* const> symbols, std::span<const Symbol* const> models) {
    for (size_t position = 0; position < std::min(symbols.size(), models.size()); ++position)
      assign(*symbols[position], models[position]->shape);
    const auto left = std::ranges::find_if(symbols, is_unsettled);
    if (left != symbols.end()) fail(ErrorKind::invalid_file, "nothing gives the sizes of {}", **left);
  }

  // A region that runs in several places takes its sizes from the first.
  void settle(const Body& key) {
    const auto waiting = waiting_.extract(&key);
    if (waiting.empty()) return;
    Body& body = *waiting.mapped();
    std::vector<Call> lists;
    for (Call& call : body.calls) {
      const auto enter = [&] { std::tie(body_, call_) = std::pair(&body, &call); };
      enter();
      if (!call.bodies.empty()) {
        const auto arguments = std::span(call.inputs).subspan(call.op == Op::COND_IF && !call.inputs.empty() ? 1 : 0);
        for (const Body* inner : call.bodies) {
          assign(inner->inputs, arguments);
          settle(*inner);
          enter();
        }
        assign(call.outputs, call.bodies[1]->outputs);
      } else if (call.op == Op::RESHAPE || call.op == Op::SLICE || std::ranges::any_of(call.outputs, is_unsettled)) {
        settle(call, lists);
      }
    }
    body.calls.insert(body.calls.begin(), lists.begin(), lists.end());
  }

  void settle(Call& call, std::vector<Call>& lists) {
    const Target any = Target::all();
    Demands demands(any);
    check_signature(call, demands);
    if (call.op == Op::RESHAPE || call.op == Op::SLICE) spell_out_list(call, lists);
    const std::optional<Integers> shape = implied_shape(call, demands);
    for (const Symbol* output : call.outputs) {
      require(shape || !is_unsettled(output), "nothing gives the sizes of {}", *output);
      if (shape) assign(*output, *shape);
    }
  }

  // Operators may share a list and mean different sizes by its -1, so each gets a list of its own.
  void spell_out_list(Call& call, std::vector<Call>& lists) {
    const Symbol& input = call.input();
    const Symbol& stated = *call.inputs.back();
    Integers sizes = stated.integers();
    const auto unknown = std::ranges::find(sizes, unknown_size);
    if (unknown == sizes.end()) return;
    if (call.op == Op::RESHAPE) {
      *unknown = 1;
      int64_t rest = input.count;
      for (const int64_t size : sizes) {
        require(size >= 1 && rest % size == 0, "{} cannot take the shape {}", input, stated.integers());
        rest /= size;
      }
      *unknown = rest;
    } else {
      const Integers start = call.input(1).integers();
      for (size_t axis = 0; axis < std::min({sizes.size(), start.size(), input.shape.size()}); ++axis) {
        if (sizes[axis] == unknown_size && start[axis] >= 0) sizes[axis] = input.shape[axis] - start[axis];
      }
    }
    static const OpAttributes const_shape = kind::Empty{Op::CONST_SHAPE};
    replaced_.insert(&stated);
    Symbol& list = network_.symbols.emplace_back(stated);
    list.data = std::as_bytes(std::span(network_.lists.emplace_back(std::move(sizes))));
    call.inputs.back() = &list;
    lists.push_back({Op::CONST_SHAPE, call.position, &const_shape, {}, {&list}});
  }

  void drop_replaced_lists() {
    for (const Body& body : network_.bodies) {
      for (const Symbol* output : body.outputs) replaced_.erase(output);
      for (const Call& call : body.calls) {
        for (const Symbol* input : call.inputs) replaced_.erase(input);
      }
    }
    const auto is_unread = [&](const Symbol* symbol) { return replaced_.contains(symbol); };
    for (Body& body : network_.bodies) {
      std::erase_if(body.borrowed, is_unread);
      std::erase_if(body.calls,
                    [&](const Call& call) { return call.outputs.size() == 1 && is_unread(call.outputs[0]); });
    }
  }

  Network& network_;
  std::vector<Problem>& problems_;
  std::unordered_map<const Symbol*, Symbol*> symbols_;
  std::unordered_map<const Body*, Body*> waiting_;
  std::unordered_set<const Symbol*> replaced_;
  const Body* body_ = nullptr;  // Where a problem lies.
  const Call* call_ = nullptr;
};

}  // namespace

bool has_free_batch(const File& file) {
  if (file.regions.empty() || file.regions[0].blocks.empty()) return false;
  const Block& entry = file.regions[0].blocks[0];
  const std::unordered_set<std::string_view> inputs(entry.inputs.begin(), entry.inputs.end());
  return std::ranges::any_of(entry.tensors, [&](const Tensor& tensor) {
    return !tensor.shape.empty() && tensor.shape[0] == unknown_size && inputs.contains(tensor.name);
  });
}

void settle_sizes(Network& network, int64_t batch, std::vector<Problem>& problems) {
  SizeSettler(network, problems).settle(batch);
}

}  // namespace weft::tosa
