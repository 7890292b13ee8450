#include "weft/safetensors.h"

#include "api/state.h"
#include "base/error.h"
#include "formats/safetensors/reader.h"

namespace weft {

std::map<std::string, Tensor> load_safetensors(const Context& context, const std::filesystem::path& path) {
  if (Access::state(context)->destroyed) fail(ErrorKind::invalid_state, "the context was destroyed");
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, constant] : safetensors::read(path)) {
    const Tensor tensor = Access::make<Tensor>(Access::state(context), constant.descriptor());
    Access::state(tensor)->constant = constant;
    Access::state(tensor)->is_constant = true;
    tensors.emplace(name, tensor);
  }
  return tensors;
}

}  // namespace weft
