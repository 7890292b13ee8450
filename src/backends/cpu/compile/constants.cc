#include "backends/cpu/compile/constants.h"

#include <algorithm>
#include <tuple>

#include "base/arithmetic.h"
#include "ir/primitives.h"

namespace weft::cpu {

std::vector<const ir::Node*> schedule_unknown(std::span<const ir::Value> roots, const KnownValues& known) {
  return ir::schedule(roots, [&](const ir::Node& node) { return known.contains(ir::Value(node)); });
}

Constant as_bytes(Memory memory) {
  const auto size = static_cast<int64_t>(memory.size());
  return {{uint8, {size}}, std::move(memory)};
}

const Constant* Constants::find(ir::Value value) const {
  if (const auto* literal = value.as<ir::Literal>()) return &literal->data;
  const auto found = known_.find(value);
  return found != known_.end() ? &found->second : nullptr;
}

// The nodes that compute the value, down to the identities of the constants that they start from.
std::string Constants::key(ir::Value value) const {
  ir::Key key;
  std::unordered_map<const ir::Node*, size_t> numbers;
  const std::vector<const ir::Node*> nodes = schedule_unknown(std::array{value}, known_);
  key.add(nodes.size());
  for (const ir::Node* node : nodes) {
    numbers.emplace(node, numbers.size() + 1);
    const Constant* constant = find(ir::Value(*node));
    key.add(constant != nullptr);
    if (constant != nullptr) {
      key.add(constant->id());
      continue;
    }
    key.add(*node, node->operands.size());
    for (const ir::Value operand : node->operands) key.add(operand ? numbers.at(&operand.node()) : 0, operand.result());
  }
  return std::move(key).bytes();
}

const Constant& Constants::data(ir::Value value) {
  if (const Constant* constant = find(value)) return *constant;
  return computed_.emplace(value, cache_.get(key(value), [&] { return compute_(value, known_); })).first->second;
}

const Constant& Constants::derived(ir::Operands values, const std::string& recipe, Derive derive) {
  std::string keys;
  for (const ir::Value value : values) keys += key(value);
  return cache_.get(keys + recipe, [&] {
    std::vector<Constant> sources;
    for (const ir::Value value : values) {
      const Constant* found = find(value);
      sources.push_back(found != nullptr ? *found : compute_(value, known_));
    }
    std::shared_ptr<const Memory> memory;
    std::span<std::byte> result;
    const bool is_made = derive(sources, [&](size_t size) {
      std::tie(memory, result) = allocate(size);
      return result.data();
    });
    for (const Constant& source : sources) source.evict();
    return is_made ? Constant({uint8, {std::ssize(result)}}, memory, result) : as_bytes(Memory());
  });
}

// A language model reads hundreds of matrices for each token, and is faster if they lie in huge pages. Only large
// blocks get those, so once a model has proved large, its constants of middling size share slabs.
std::pair<std::shared_ptr<const Memory>, std::span<std::byte>> Constants::allocate(size_t size) {
  constexpr size_t least = 32 << 10;
  derived_bytes_ += size;
  if (size < least || size >= Memory::huge_page || derived_bytes_ < 4 * Memory::huge_page) {
    const auto own = std::make_shared<const Memory>(size);
    return {own, own->bytes()};
  }
  if (slab_ == nullptr || slab_used_ + size > slab_->size()) {
    slab_ = std::make_shared<const Memory>(std::min(derived_bytes_ / 2 / Memory::huge_page, size_t{16}) *
                                           Memory::huge_page);
    slab_used_ = slab_touched_ = 0;
  }
  const std::span<std::byte> part = slab_->bytes().subspan(slab_used_, size);
  slab_used_ += round_up(static_cast<int64_t>(size), Memory::alignment);
  if (slab_used_ > slab_touched_) touch_next_pages();
  return {slab_, part};
}

// The first write to a huge page takes 0.15 ms, or 2.5 ms if a hypervisor must find memory for it. Threads that pack
// one matrix would all wait for the same page, so each takes one of the next few.
void Constants::touch_next_pages() {
  const size_t threads = pool_ != nullptr ? std::min(pool_->threads(), 4) : 1;
  const size_t pages = std::min(threads, (slab_->size() - slab_touched_) / Memory::huge_page);
  frame().share(static_cast<int64_t>(pages), Memory::huge_page, [&](int64_t begin, int64_t end, std::byte*) {
    for (int64_t page = begin; page < end; ++page) slab_->data()[slab_touched_ + page * Memory::huge_page] = {};
  });
  slab_touched_ += pages * Memory::huge_page;
}

}  // namespace weft::cpu
