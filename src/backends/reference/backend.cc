#include "backends/reference/backend.h"

#include <algorithm>
#include <chrono>

#include "eval/evaluate.h"
#include "ir/rewrite.h"
#include "ir/verifier.h"

namespace weft::reference {
namespace {

class ReferenceInstance final : public Instance {
 public:
  explicit ReferenceInstance(const ir::Graph& graph) : graph_(graph) {}

  void bind(const ir::Sizes& sizes) override { sizes_ = &sizes; }

  void run(const Arguments& arguments) override {
    std::vector<Constant> inputs;
    for (const ir::Value input : graph_.inputs()) {
      const OperandDescriptor descriptor{input.type(), (*sizes_)(input.shape())};
      const auto* data = static_cast<const std::byte*>(arguments.inputs[inputs.size()]);
      inputs.push_back(Constant::copy_of(descriptor, {data, descriptor.byte_length()}));
    }
    const std::vector<Constant> outputs = eval::evaluate(graph_.outputs(), inputs, *sizes_);
    for (size_t position = 0; position < outputs.size(); ++position) {
      const std::span<const std::byte> bytes = outputs[position].bytes();
      std::copy_n(bytes.data(), bytes.size(), static_cast<std::byte*>(arguments.outputs[position]));
    }
  }

  std::vector<StepProfile> profile(const Arguments& arguments) override {
    const auto start = std::chrono::steady_clock::now();
    run(arguments);
    return {{"evaluate", "", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()}};
  }

 private:
  const ir::Graph& graph_;
  const ir::Sizes* sizes_ = nullptr;
};

class ReferenceProgram final : public Program {
 public:
  explicit ReferenceProgram(std::unique_ptr<ir::Graph> graph) : graph_(std::move(graph)) {}

  std::unique_ptr<Instance> instantiate() const override { return std::make_unique<ReferenceInstance>(*graph_); }

 private:
  std::unique_ptr<ir::Graph> graph_;
};

class ReferenceBackend final : public Backend {
 public:
  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease&) override {
    ir::lower(*graph, [](const ir::Node&) { return false; });
    ir::verify(*graph);
    return std::make_unique<ReferenceProgram>(std::move(graph));
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace weft::reference
