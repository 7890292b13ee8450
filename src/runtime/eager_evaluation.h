// The oracle of a trace that is made for a run: it runs as much of that run as each question needs.
#pragma once

#include <unordered_map>
#include <vector>

#include "backends/backend.h"
#include "runtime/invoker.h"

namespace weft::runtime {

// A dynamic size of an input, and what a trace that failed had compared it with.
struct ExpectedSize {
  size_t input = 0;
  size_t axis = 0;
  int64_t size = 0;
};

// The inputs of a run, which a trace may be made for.
struct Example {
  std::span<const TensorView> inputs;
  std::span<Buffer* const> buffers{};             // For each input, null or where its data is instead.
  Invoker* invoker = nullptr;                     // Null if the inputs have no data yet.
  std::span<const int64_t> lengths{};             // Of the carried inputs that have a length axis.
  std::vector<ExpectedSize>* expected = nullptr;  // Receives those of carried inputs, unless it is null.

  TensorView on_host(size_t position) const {
    Buffer* buffer = buffers[position];
    return buffer != nullptr ? TensorView{inputs[position].descriptor, buffer->on_host().data()} : inputs[position];
  }
};

// The tape's next parameter, or for a backend that takes no dynamic sizes its value, under a guard.
ir::Dim dynamic_size(ir::Tape& tape, int64_t example, const Backend& backend);

// Thrown past the reader, at a question that an example without data cannot answer.
struct NeedsData {};

class EagerEvaluation final : public ir::Oracle {
 public:
  // `parameters` are those that the tape has so far.
  EagerEvaluation(Example example, std::span<const int64_t> parameters, ir::Tape& tape, Backend& backend,
                  ConstantCache::Lease& constants)
      : example_(example),
        parameters_(parameters.begin(), parameters.end()),
        tape_(tape),
        backend_(backend),
        constants_(constants) {}

  std::vector<ir::Dim> observe(ir::Value value) override;
  std::vector<ir::TensorType> discover(int id, const ir::Operation& host_op, ir::Operands operands) override;

  // The ids of the nodes that added parameters.
  const std::vector<int>& questions() const { return questions_; }

 private:
  bool is_known(const ir::Node& node) const;
  TensorView known(ir::Value value) const;
  std::vector<TensorView> compute(ir::Operands values);
  void run_program(ir::Operands roots);
  std::vector<ir::Dim> take_parameters(size_t first);

  Example example_;
  std::vector<int64_t> parameters_;
  ir::Tape& tape_;
  Backend& backend_;
  ConstantCache::Lease& constants_;
  std::unordered_map<int, std::vector<HostTensor>> results_;  // By node.
  std::vector<int> questions_;
};

}  // namespace weft::runtime
