#include "weft/graph.h"

#include "api/state.h"

namespace weft {

const std::vector<Port>& Graph::inputs() const { return state_->inputs; }
const std::vector<Port>& Graph::outputs() const { return state_->outputs; }
void Graph::destroy() { state_->executable.reset(); }

}  // namespace weft
