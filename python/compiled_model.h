// weftnn.Model: a graph that runs on dicts of NumPy arrays.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "arrays.h"
#include "weft/context.h"

namespace weft::python {

// Text from a file need not be UTF-8; other bytes come out as \xNN.
nb::str to_str(std::string_view text);

class CompiledModel {
 public:
  CompiledModel(Context context, Graph graph);

  // Names to weftnn.Port, in the model's order.
  nb::dict inputs() const { return inputs_.describe(); }
  nb::dict outputs() const { return outputs_.describe(); }

  // `out` is None, or has an array for every output. Releases the GIL while it compiles and runs.
  nb::dict run(nb::handle inputs, nb::handle out) const;

  const Context& context() const { return context_; }
  nb::list nodes_on_cpu() const;
  nb::dict statistics() const;

 private:
  // The inputs or the outputs, under their Python names.
  class Side {
   public:
    Side(const char* noun, const std::vector<Port>& ports);

    nb::dict describe() const;
    const Port& find(nb::handle name) const;
    nb::handle name(size_t position) const { return names_[position]; }

   private:
    const char* noun_;
    const std::vector<Port>& ports_;
    std::vector<nb::str> names_;
    nb::dict positions_;
  };

  Context context_;
  Graph graph_;
  Side inputs_;
  Side outputs_;
};

}  // namespace weft::python
