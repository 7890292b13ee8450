// weft.h's models.
#include "base/error.h"
#include "base/paths.h"
#include "capi/arguments.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "weft/tflite.h"

using namespace weft;
using namespace weft::capi;

WeftStatus weft_model_load(const char* path, const WeftArgument* limits, size_t limit_count, WeftModel** model) {
  return guarded([&] {
    auto& made = cleared(model, "model");
    made = new WeftModel(Model::load(path_of(text(path, "path")), to_limits(limits, limit_count)));
  });
}

WeftStatus weft_model_load_bytes(const void* data, size_t byte_length, const WeftArgument* limits, size_t limit_count,
                                 WeftModel** model) {
  return guarded([&] {
    auto& made = cleared(model, "model");
    made = new WeftModel(
        Model::load(array(static_cast<const std::byte*>(data), byte_length, "data"), to_limits(limits, limit_count)));
  });
}

WeftStatus weft_model_load_tflite(const char* path, const char* signature, const WeftArgument* limits,
                                  size_t limit_count, WeftModel** model) {
  return guarded([&] {
    auto& made = cleared(model, "model");
    made = new WeftModel(tflite::load(path_of(text(path, "path")),
                                      {signature != nullptr ? signature : "", to_limits(limits, limit_count)}));
  });
}

WeftStatus weft_model_save(const WeftModel* model, const char* path) {
  return guarded([&] { required(model, "model").model.save(path_of(text(path, "path"))); });
}

WeftStatus weft_model_type_changes(const WeftModel* model, const char* path,
                                   void (*visit)(const char* name, WeftDataType in_model, WeftDataType in_file,
                                                 void* user),
                                   void* user) {
  return guarded([&] {
    const Model& source = required(model, "model").model;
    if (visit == nullptr) fail(ErrorKind::invalid_argument, "visit is null");
    for (const auto& [name, in_model, in_file] : source.type_changes(path_of(text(path, "path"))))
      visit(name.c_str(), static_cast<WeftDataType>(in_model), static_cast<WeftDataType>(in_file), user);
  });
}

void weft_model_destroy(WeftModel* model) { delete model; }

size_t weft_model_input_count(const WeftModel* model) { return model != nullptr ? model->inputs.size() : 0; }
size_t weft_model_output_count(const WeftModel* model) { return model != nullptr ? model->outputs.size() : 0; }

const WeftPort* weft_model_input(const WeftModel* model, size_t index) {
  return index < weft_model_input_count(model) ? model->inputs[index].get() : nullptr;
}

const WeftPort* weft_model_output(const WeftModel* model, size_t index) {
  return index < weft_model_output_count(model) ? model->outputs[index].get() : nullptr;
}

size_t weft_model_optional_input_count(const WeftModel* model) {
  return model != nullptr ? model->optional_inputs.size() : 0;
}

const WeftPort* weft_model_optional_input(const WeftModel* model, size_t index) {
  return index < weft_model_optional_input_count(model) ? model->optional_inputs[index].get() : nullptr;
}

WeftStatus weft_model_metadata(const WeftModel* model, void (*visit)(const char* key, const char* value, void* user),
                               void* user) {
  return guarded([&] {
    const Metadata metadata = required(model, "model").model.metadata();
    if (visit == nullptr) refuse_null("visit");
    visit("producer", metadata.producer.c_str(), user);
    visit("domain", metadata.domain.c_str(), user);
    visit("description", metadata.description.c_str(), user);
    visit("graph_name", metadata.graph_name.c_str(), user);
    visit("graph_description", metadata.graph_description.c_str(), user);
    if (metadata.version) visit("version", std::to_string(*metadata.version).c_str(), user);
    for (const auto& [key, value] : metadata.properties) visit(("properties." + key).c_str(), value.c_str(), user);
  });
}

WeftStatus weft_model_quantization(const WeftModel* model,
                                   void (*visit)(const char* name, const WeftQuantization* quantization, void* user),
                                   void* user) {
  return guarded([&] {
    const Model& source = required(model, "model").model;
    if (visit == nullptr) refuse_null("visit");
    for (const auto& [name, each] : source.quantization()) {
      const WeftQuantization view{each.scales.size(), each.scales.data(), each.zero_points.data(), each.axis};
      visit(name.c_str(), &view, user);
    }
  });
}
