// Sequences of weft.h's calls. Every pointer is null or valid, but any number, name or order may be wrong.
#include <memory>
#include <string>

#include "choices.h"
#include "ops/catalog.h"
#include "verdict.h"
#include "weft/weft.h"

namespace weft::fuzz {
namespace {

constexpr auto names = std::to_array<const char*>({"a", "b", "c", "d", "e", "", nullptr});

bool succeeded(WeftStatus status) {
  require(status != WEFT_INTERNAL, weft_last_error());
  return status == WEFT_OK;
}

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

class Caller {
 public:
  explicit Caller(Bytes input) : choices_(input) {}

  void call_all() {
    create_builder();
    while (!choices_.spent()) {
      const size_t choice = choices_.below(32);
      if (choice < 4) {
        add_input(choices_.one_of(names));
      } else if (choice < 6) {
        add_constant();
      } else if (choice < 28) {
        apply();
      } else {
        (this->*std::array{&Caller::create_builder, &Caller::build, &Caller::compile, &Caller::run}[choice - 28])();
      }
    }
    build();
    compile();
    run();
  }

 private:
  // A copy that lasts as long as the sequence.
  template <class T>
  T* keep(std::vector<T> list) {
    const auto kept = std::make_shared<std::vector<T>>(std::move(list));
    kept_.push_back(kept);
    return choices_.mistake() ? nullptr : kept->data();
  }
  const char* keep(std::string_view text) {
    std::vector<char> letters(text.begin(), text.end());
    letters.push_back('\0');
    return keep(std::move(letters));
  }

  WeftDataType any_type() {
    return choices_.below(4) < 3 ? WEFT_FLOAT32 : static_cast<WeftDataType>(choices_.below(19)) - 1;
  }

  const WeftDimension* dimensions(size_t rank) {
    std::vector<WeftDimension> shape(rank);
    for (WeftDimension& dimension : shape) {
      dimension = choices_.below(8) == 7 ? WeftDimension{WEFT_FREE, choices_.one_of(names), choices_.number()}
                                         : WeftDimension{choices_.number(1), nullptr, 0};
    }
    return keep(shape);
  }

  void fill(WeftTensor& tensor) {
    if (!succeeded(weft_tensor_measure(&tensor))) return;
    if (choices_.mistake()) ++tensor.byte_length;
    tensor.data = keep(std::vector<uint8_t>(tensor.byte_length, choices_.below(256)));
  }

  void create_builder() {
    WeftBuilder* made = nullptr;
    succeeded(weft_builder_create(nullptr, 0, &made));
    builder_.reset(made);
    operands_.clear();
  }

  void add_input(const char* name) {
    const WeftOperand* made = nullptr;
    const WeftDataType type = any_type();
    const size_t rank = choices_.mistake() ? 9 : choices_.below(6);
    if (succeeded(weft_builder_input(builder_.get(), name, type, dimensions(rank), rank, &made))) {
      operands_.push_back(made);
    }
  }

  void add_constant() {
    WeftTensor tensor{};
    tensor.data_type = any_type();
    tensor.rank = choices_.mistake() ? static_cast<int32_t>(choices_.one_of(edges)) : choices_.below(5);
    for (int axis = 0; axis < std::min<int>(tensor.rank, WEFT_SHAPE_CAPACITY); ++axis) {
      tensor.shape[axis] = choices_.number(1);
    }
    fill(tensor);
    const WeftOperand* made = nullptr;
    if (succeeded(weft_builder_constant(builder_.get(), &tensor, &made))) operands_.push_back(made);
  }

  WeftArgument option(const char* name, const ops::FieldType& type) {
    using enum ops::FieldType::Entry;
    using Form = ops::FieldType::Form;
    const auto entry = choices_.mistake() ? choices_.one_of(std::array{truth, integer, number, size}) : type.entry;
    if (type.form == Form::single || (type.form == Form::count_or_list && choices_.below(2) == 0)) {
      if (entry == truth) return weft_bool(name, choices_.below(2) == 1);
      if (entry == number) return weft_real(name, static_cast<double>(choices_.number()) / 2);
      if (entry == data_type) return weft_text(name, weft_data_type_name(any_type()));
      if (entry == word) return weft_text(name, keep(choices_.one_of(type.words)));
      return choices_.mistake() ? weft_uint(name, choices_.one_of(edges)) : weft_int(name, choices_.number());
    }
    const size_t count = choices_.below(6);
    if (entry == size) return weft_shape(name, dimensions(count), count);
    if (entry == number) return weft_reals(name, keep(choices_.numbers<double>(count)), count);
    if (entry != word) return weft_ints(name, keep(choices_.numbers<int64_t>(count)), count);
    std::vector<const char*> words(count);
    for (const char*& each : words) each = keep(choices_.one_of(type.words));
    return weft_texts(name, keep(words), count);
  }

  void apply() {
    const ops::Definition& definition = *choices_.one_of(ops::all_operators());
    std::vector<WeftArgument> arguments;
    for (const ops::Parameter& parameter : definition.signature->operands()) {
      const size_t count = parameter.presence == ops::Presence::required ? 1 : choices_.below(2);
      for (size_t left = parameter.presence == ops::Presence::repeated ? count + 1 : count; left > 0; --left) {
        arguments.push_back(weft_operand(keep(parameter.name), choices_.handle(operands_)));
      }
    }
    const std::vector<ops::FieldType> types = definition.field_types();
    const std::vector<ops::FieldText> fields = definition.fields(definition.with_defaults(definition.kind).options());
    for (size_t index = 0; index < fields.size(); ++index) {
      const ops::FieldUse use = fields[index].use;
      if (use == ops::FieldUse::argument || (use == ops::FieldUse::option && choices_.below(3) == 2)) {
        arguments.push_back(option(keep(fields[index].name), types[index]));
      }
    }
    if (!arguments.empty() && choices_.mistake()) arguments.push_back(choices_.one_of(arguments));
    std::vector<const WeftOperand*> results(definition.gives_list ? choices_.below(4) : 1);
    if (succeeded(weft_builder_apply(builder_.get(), keep(definition.signature->name()), arguments.data(),
                                     arguments.size(), results.data(), results.size()))) {
      operands_.insert(operands_.end(), results.begin(), results.end());
    }
  }

  void build() {
    std::vector<WeftArgument> outputs{weft_operand("y", choices_.handle(operands_))};
    if (choices_.below(2) == 1) outputs.push_back(weft_operand(choices_.one_of(names), choices_.handle(operands_)));
    WeftModel* made = nullptr;
    if (succeeded(weft_builder_build(builder_.get(), outputs.data(), outputs.size(), &made))) model_.reset(made);
  }

  void compile() {
    // Only the backends that need no driver, and no library but weft.
    const std::array options{weft_text("backend", choices_.below(4) == 3 ? "reference" : "cpu"),
                             weft_int("threads", 1)};
    WeftContext* context = nullptr;
    succeeded(weft_context_create(options.data(), options.size(), &context));
    WeftGraph* made = nullptr;
    if (succeeded(weft_graph_compile(context, model_.get(), &made))) graph_.reset(made);
    weft_context_destroy(context);
  }

  // The graph may be that of an older model, which is gone.
  void run() {
    std::vector<WeftTensor> inputs(weft_model_input_count(model_.get()));
    const int64_t dynamic_size = choices_.number(1);
    for (size_t index = 0; index < inputs.size(); ++index) {
      const WeftPort& port = *weft_model_input(model_.get(), index);
      inputs[index].name = choices_.mistake() ? choices_.one_of(names) : port.name;
      inputs[index].data_type = port.data_type;
      inputs[index].rank = port.rank;
      for (int axis = 0; axis < port.rank; ++axis) {
        inputs[index].shape[axis] = port.shape[axis].size == WEFT_FREE ? dynamic_size : port.shape[axis].size;
      }
      fill(inputs[index]);
    }
    std::vector<WeftTensor> outputs(weft_model_output_count(model_.get()));
    succeeded(weft_graph_prepare(graph_.get(), inputs.data(), inputs.size()));
    succeeded(weft_graph_describe_outputs(graph_.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
    for (WeftTensor& output : outputs) {
      if (choices_.mistake()) output.shape[0] = choices_.number();
      fill(output);
    }
    succeeded(weft_graph_run(graph_.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(), nullptr));
  }

  Choices choices_;
  std::vector<std::shared_ptr<void>> kept_;
  Handle<WeftBuilder> builder_{nullptr, weft_builder_destroy};
  Handle<WeftModel> model_{nullptr, weft_model_destroy};
  Handle<WeftGraph> graph_{nullptr, weft_graph_destroy};
  std::vector<const WeftOperand*> operands_;
};

}  // namespace

void run_weft_calls(Bytes input) { Caller(input).call_all(); }

}  // namespace weft::fuzz
