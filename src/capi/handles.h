// What lies behind weft.h's handles. Each shares what it depends on, so they may be destroyed in any order.
#pragma once

#include <deque>
#include <stop_token>

#include "capi/arguments.h"
#include "weft/graph_builder.h"
#include "weft/weft.h"

struct WeftContext {
  weft::Context context;
};

struct WeftOperand {
  explicit WeftOperand(const weft::Operand& operand)
      : operand(operand), port({"", operand.data_type(), operand.shape()}) {}

  weft::Operand operand;
  weft::capi::OwnedPort port;
};

struct WeftBuilder {
  weft::GraphBuilder builder;
  std::deque<WeftOperand> operands{};
};

struct WeftModel {
  explicit WeftModel(const weft::Model& model)
      : model(model),
        inputs(model.inputs().begin(), model.inputs().end()),
        outputs(model.outputs().begin(), model.outputs().end()),
        optional_inputs(model.optional_inputs().begin(), model.optional_inputs().end()) {}

  weft::Model model;
  std::deque<weft::capi::OwnedPort> inputs;
  std::deque<weft::capi::OwnedPort> outputs;
  std::deque<weft::capi::OwnedPort> optional_inputs;
};

struct WeftThreadPool {
  weft::ThreadPool pool;
};

struct WeftStop {
  std::stop_source source{};
};

struct WeftGraph {
  weft::Context context;
  weft::Graph graph;
};
