// The messages of an ONNX file that a tensor can lie in, however deep.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "formats/onnx/schema.h"

namespace weft::onnx {

enum class MessageKind { model, training_info, function, main_graph, graph, node, attribute, tensor };

struct Nesting {
  MessageKind outer;
  uint32_t field;
  MessageKind inner;
};

// Null if that field can hold no tensor.
inline const Nesting* find_nesting(MessageKind outer, uint32_t field) {
  using Kind = MessageKind;
  static constexpr auto nestings = std::to_array<Nesting>({
      {Kind::model, tag::model::graph, Kind::main_graph},
      {Kind::model, tag::model::function, Kind::function},
      {Kind::model, tag::model::training_info, Kind::training_info},
      {Kind::training_info, tag::training_info::initialization, Kind::graph},
      {Kind::training_info, tag::training_info::algorithm, Kind::graph},
      {Kind::function, tag::function::node, Kind::node},
      {Kind::function, tag::function::default_attribute, Kind::attribute},
      {Kind::main_graph, tag::graph::node, Kind::node},
      {Kind::main_graph, tag::graph::initializer, Kind::tensor},
      {Kind::graph, tag::graph::node, Kind::node},
      {Kind::graph, tag::graph::initializer, Kind::tensor},
      {Kind::node, tag::node::attribute, Kind::attribute},
      {Kind::attribute, tag::attribute::t, Kind::tensor},
      {Kind::attribute, tag::attribute::g, Kind::graph},
  });
  const auto* found =
      std::ranges::find_if(nestings, [&](const Nesting& each) { return each.outer == outer && each.field == field; });
  return found != nestings.end() ? found : nullptr;
}

}  // namespace weft::onnx
