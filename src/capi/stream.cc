// weft.h's streams.
#include "weft/stream.h"

#include "api/state.h"
#include "base/error.h"
#include "capi/arguments.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace weft;
using namespace weft::capi;

struct WeftStream {
  WeftStream(const Context& context, const Stream& stream)
      : stream(stream),
        graph{context, stream},
        inputs(stream.inputs().begin(), stream.inputs().end()),
        outputs(stream.outputs().begin(), stream.outputs().end()) {}

  Stream stream;
  WeftGraph graph;
  std::deque<OwnedPort> inputs;
  std::deque<OwnedPort> outputs;
};

namespace {

StreamOptions to_stream_options(std::span<const WeftArgument> arguments) {
  StreamOptions options;
  for (const WeftArgument& argument : arguments) {
    const std::string name = name_of(argument);
    bool is_new = true;
    if (constexpr std::string_view prefix = "carry."; name.starts_with(prefix)) {
      if (!options.carry) options.carry.emplace();
      is_new = options.carry->emplace(name.substr(prefix.size()), to_text(argument)).second;
    } else if (name == "state_type") {
      is_new = !std::exchange(options.state_type, parse_data_type(to_text(argument)));
      if (!options.state_type)
        fail(ErrorKind::invalid_argument, "state_type is {}, which is no type", quote(to_text(argument)));
    } else if (name == "last_only") {
      is_new = std::exchange(options.last_only, to_texts(argument)).empty();
    } else {
      fail(ErrorKind::invalid_argument, "a stream has no option {}; it has carry.OUTPUT, last_only, state_type",
           quote(name));
    }
    if (!is_new) fail(ErrorKind::invalid_argument, "{} is given twice", quote(name));
  }
  return options;
}

Tensor wrapped(const WeftStream& stream, const WeftTensor& tensor) {
  return stream.graph.context.wrap_tensor(to_descriptor(tensor),
                                          array(static_cast<std::byte*>(tensor.data), tensor.byte_length, "the data"));
}

}  // namespace

WeftStatus weft_stream_create(const WeftGraph* graph, const WeftArgument* options, size_t option_count,
                              WeftStream** stream) {
  return guarded([&] {
    auto& made = cleared(stream, "stream");
    const WeftGraph& compiled = required(graph, "graph");
    made = new WeftStream(compiled.context,
                          Stream(compiled.graph, to_stream_options(array(options, option_count, "options"))));
  });
}

void weft_stream_destroy(WeftStream* stream) { delete stream; }

const WeftGraph* weft_stream_graph(const WeftStream* stream) { return stream != nullptr ? &stream->graph : nullptr; }

size_t weft_stream_input_count(const WeftStream* stream) { return stream != nullptr ? stream->inputs.size() : 0; }
size_t weft_stream_output_count(const WeftStream* stream) { return stream != nullptr ? stream->outputs.size() : 0; }

const WeftPort* weft_stream_input(const WeftStream* stream, size_t index) {
  return index < weft_stream_input_count(stream) ? stream->inputs[index].get() : nullptr;
}

const WeftPort* weft_stream_output(const WeftStream* stream, size_t index) {
  return index < weft_stream_output_count(stream) ? stream->outputs[index].get() : nullptr;
}

WeftStatus weft_stream_length(const WeftStream* stream, int64_t* length) {
  return guarded([&] { required(length, "length") = required(stream, "stream").stream.length(); });
}

WeftStatus weft_stream_reset(WeftStream* stream) {
  return guarded([&] { required(stream, "stream").stream.reset(); });
}

WeftStatus weft_stream_truncate(WeftStream* stream, int64_t length) {
  return guarded([&] { required(stream, "stream").stream.truncate(length); });
}

WeftStatus weft_stream_reorder(WeftStream* stream, const int64_t* indices, size_t count) {
  return guarded([&] { required(stream, "stream").stream.reorder(array(indices, count, "indices")); });
}

WeftStatus weft_stream_get_state(const WeftStream* stream, WeftTensor* state) {
  return guarded([&] {
    const WeftStream& owner = required(stream, "stream");
    WeftTensor& tensor = required(state, "state");
    const Tensor value = owner.stream.state(text(tensor.name, "the state's name"));
    if (tensor.data == nullptr) return describe(value.descriptor(), tensor);
    if (to_descriptor(tensor) != value.descriptor()) {
      fail(ErrorKind::invalid_argument, "state {} is {}, not {}", quote(tensor.name), value.descriptor(),
           to_descriptor(tensor));
    }
    owner.graph.context.write_tensor(wrapped(owner, tensor), value.bytes());
  });
}

WeftStatus weft_stream_set_state(WeftStream* stream, const WeftTensor* state) {
  return guarded([&] {
    WeftStream& owner = required(stream, "stream");
    const WeftTensor& tensor = required(state, "state");
    owner.stream.set_state(text(tensor.name, "the state's name"), wrapped(owner, tensor));
  });
}
