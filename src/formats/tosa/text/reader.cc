#include "formats/tosa/text/reader.h"

#include <unordered_set>

#include "base/budget.h"
#include "base/error.h"
#include "export/emit.h"
#include "formats/tosa/attribute_list.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/signatures.h"
#include "formats/tosa/text/attributes.h"
#include "formats/tosa/text/literals.h"
#include "formats/tosa/text/spelling.h"

namespace weft::tosa::text {
namespace {

Op operator_of(const Operation& stated) {
  static const auto by_name = [] {
    std::unordered_map<std::string, Op> all;
    for (const Op op : Op::ALL) all[operator_name(op)] = op;
    return all;
  }();
  const auto found = by_name.find(stated.name);
  if (found == by_name.end()) stated.place.decline("TOSA 1.0 has no operator {}", quote(stated.name));
  return found->second;
}

Scanner attribute_of(const Operation& stated, std::string_view name) {
  const auto found = stated.attributes.find(name);
  if (found == stated.attributes.end()) stated.place.refuse("{} lacks the attribute {}", stated.name, name);
  return found->second;
}

void expect_type(const Type& stated, const Type& known, std::string_view of) {
  const auto parts = [](const Type& type) {
    return std::tie(type.element, type.shape, type.is_int64, type.is_unranked);
  };
  if (parts(stated) != parts(known))
    stated.place.refuse("this is not the type of {}, which is {}{}", of, known.element, known.shape);
}

// A File's integers are signed and at most 48 bits. Other types may stand only where that gives the same result.
void check_stand_ins(const Operation& stated, const Operator& call) {
  const Family family = signature_of(call.op).family;
  const bool only_moves = family == Family::movement || family == Family::indexing || family == Family::constant ||
                          family == Family::variable || (family == Family::control && call.op != Op::CUSTOM) ||
                          call.op == Op::IDENTITY;
  const auto* rescale = std::get_if<kind::Rescale>(&call.attributes);
  for (const bool is_result : {false, true}) {
    const std::vector<Type>& types = is_result ? stated.result_types : stated.operand_types;
    for (const Type& type : types) {
      const bool is_flagged = rescale != nullptr && (&type != types.data() ||
                                                     (is_result ? rescale->output_unsigned : rescale->input_unsigned));
      if (type.is_unsigned && !only_moves && !is_flagged)
        type.place.decline("{} would take this unsigned type as signed; only a tosa.rescale that says so converts one",
                           stated.name);
      if (type.is_int64 && !only_moves && call.op != (is_result ? Op::ARGMAX : Op::CAST))
        type.place.decline("TOSA 1.0 has no i64; weft reads it only as what tosa.argmax gives");
    }
  }
}

class ModuleReader {
 public:
  ModuleReader(std::string_view source, std::string_view origin)
      : source_(source), start_(source, origin), syntax_(start_) {
    for (size_t at = source.find('\n'); at != std::string_view::npos; at = source.find('\n', at + 1))
      line_starts_.push_back(at + 1);
  }

  std::unique_ptr<const Module> read() && {
    const Operation& function = entry_function();
    if (function.regions.size() != 1 || function.regions[0].operations.empty())
      function.place.refuse("the function has no body");
    const Scope& scope = function.regions[0];
    input_names_ = port_names(function, true, scope.arguments.size());
    output_names_ = port_names(function, false, scope.operations.back().operands.size());
    for (const Operation& stated : syntax_.operations()) {
      if (stated.name == "tosa.variable") declare_variable(stated);
    }
    add_region(scope, "main", nullptr);
    module_->file.regions.assign(std::make_move_iterator(regions_.begin()), std::make_move_iterator(regions_.end()));
    return std::move(module_);
  }

 private:
  struct Definition {
    std::string_view name;
    const Type* type;
  };
  using Key = std::pair<std::string_view, int64_t>;

  struct Frame {
    const Frame* outer;
    Block& block;
    std::map<Key, Definition> values{};
    std::unordered_set<std::string_view> variables{};
  };

  struct Variable {
    Tensor tensor;
    Type type;
  };

  const Operation& entry_function() const {
    std::vector<const Operation*> functions;
    for (const Operation& stated : syntax_.operations()) {
      if (stated.name == "tosa.variable") continue;
      if (stated.name != "func.func") stated.place.refuse("{} must be inside a function", quote(stated.name));
      functions.push_back(&stated);
    }
    for (const Operation* function : functions) {
      if (functions.size() == 1 || attribute_of(*function, "sym_name").name() == "main") return *function;
    }
    start_.refuse("expected one function, or one called @main, but found {} others", functions.size());
  }

  std::string_view keep(std::string contents) { return module_->strings.emplace_back(std::move(contents)); }

  // Arm's translator gives each a tosa.tensor_name, and its converter lists them in tf.entry_function.
  std::vector<std::string_view> port_names(const Operation& function, bool of_inputs, size_t count) {
    std::vector<std::string> names;
    if (const auto found = function.attributes.find("tf.entry_function"); found != function.attributes.end()) {
      Scanner in = found->second;
      const Attributes lists = syntax_.dictionary(in);
      if (const auto list = lists.find(of_inputs ? "inputs" : "outputs"); list != lists.end()) {
        names.emplace_back();
        for (const char c : Scanner(list->second).string()) {
          if (c != ',')
            names.back() += c;
          else if (names.size() <= count)
            names.emplace_back();
        }
      }
    }
    if (names.size() != count) names.assign(count, "");  // A name has a comma of its own.
    const std::vector<Attributes>& each = of_inputs ? function.argument_attributes : function.result_attributes;
    std::vector<std::string_view> kept;
    for (size_t index = 0; index < count; ++index) {
      if (index < each.size() && each[index].contains("tosa.tensor_name"))
        names[index] = Scanner(each[index].at("tosa.tensor_name")).string();
      if (names[index].empty()) names[index] = format("{}_{}", of_inputs ? "input" : "output", index);
      names_.reserve(names[index]);
      kept.push_back(keep(names[index]));
    }
    return kept;
  }

  std::span<const std::byte> data_of(const Literal& literal) {
    // Eight bytes for each of the text's is more than any constant takes that is written out.
    const uint64_t allowance = 8 * source_.size();
    constant_bytes_ += std::min(literal.byte_length(), ~constant_bytes_);
    check_limit(&Limits::folded_bytes, constant_bytes_ - std::min(constant_bytes_, allowance));
    const auto memory = std::make_shared<const Memory>(literal.read());
    module_->constants.emplace(memory->data(), memory);
    return memory->bytes();
  }

  Tensor tensor_of(std::string_view name, const Type& type) {
    check_element_type(type);
    return {name, type.element, module_->shapes.emplace_back(type.shape), {}, type.is_unranked};
  }

  void declare_variable(const Operation& stated) {
    std::optional<Literal> initial;
    if (stated.attributes.contains("initial_value")) initial.emplace(syntax_, attribute_of(stated, "initial_value"));
    const Type type = [&] {
      if (initial) return initial->type();
      if (!stated.result_types.empty()) return stated.result_types[0];
      Scanner element = attribute_of(stated, "type");
      Type generic = syntax_.type(element);
      const Literal sizes(syntax_, attribute_of(stated, "var_shape"));
      const std::span<const std::byte> data = data_of(sizes);
      if (sizes.type().element != DType::shape || data.size() > 8 * Axes::capacity)
        sizes.type().place.refuse("expected a shape");
      for (size_t axis = 0; axis < data.size() / 8; ++axis) {
        const int64_t size = load_element(DType::shape, data, static_cast<int64_t>(axis)).integer();
        if (!std::in_range<int32_t>(size))
          sizes.type().place.refuse("a variable's sizes must be known, and below 2^31");
        generic.shape.push_back(static_cast<int32_t>(size));
      }
      return generic;
    }();
    if (type.is_int64) type.place.decline("TOSA 1.0 has no variables of i64");
    const std::string name = attribute_of(stated, "sym_name").name();
    Tensor tensor = tensor_of(keep(names_.take(name)), type);
    tensor.is_variable = true;
    if (initial) tensor.data = data_of(*initial);
    if (!variables_.emplace(name, Variable{tensor, type}).second)
      stated.place.refuse("the variable {} is declared twice", quote(name));
  }

  std::string_view use_variable(const Operation& stated, const std::vector<Type>& types, Frame& frame) {
    const std::string name = attribute_of(stated, "name").name();
    const auto found = variables_.find(name);
    if (found == variables_.end()) stated.place.refuse("the variable {} is not declared", quote(name));
    const auto& [tensor, type] = found->second;
    for (const Type& each : types) expect_type(each, type, quote(name));
    if (frame.variables.insert(tensor.name).second) frame.block.tensors.push_back(tensor);
    return tensor.name;
  }

  void declare(std::string_view name, const Type& type, std::span<const std::byte> data, Block& block) {
    Tensor tensor = tensor_of(name, type);
    tensor.data = data;
    if (type.element == DType::shape && type.shape.size() == 1 && type.shape[0] >= 0) {
      block.shapes.push_back({name, static_cast<uint32_t>(type.shape[0]), data});
    } else {
      block.tensors.push_back(tensor);
    }
  }

  // It takes the name of the input or output that it is, or else its own.
  std::string_view define(const ValueName& value, int64_t number, const Type& type, Frame& frame,
                          std::span<const std::byte> data = {}) {
    const Key key{value.name, number};
    const auto port = frame.outer == nullptr ? ports_.find(key) : ports_.end();
    const std::string_view name =
        port != ports_.end()
            ? port->second
            : keep(names_.take(number > 0 ? format("{}#{}", value.name, number) : std::string(value.name)));
    if (!frame.values.emplace(key, Definition{name, &type}).second)
      value.place.refuse("{} is defined twice", value.name);
    declare(name, type, data, frame.block);
    return name;
  }

  static std::vector<std::string_view> operands_of(const Operation& stated, const Frame& frame) {
    if (stated.operands.size() != stated.operand_types.size())
      stated.place.refuse("{} has {} operands, but types for {}", stated.name, stated.operands.size(),
                          stated.operand_types.size());
    std::vector<std::string_view> names;
    for (const ValueName& use : stated.operands) {
      const Key key{use.name, use.number};
      const Frame* owner = &frame;
      while (owner != nullptr && !owner->values.contains(key)) owner = owner->outer;
      if (owner == nullptr) use.place.refuse("{} is not defined before here", use.name);
      const Definition& known = owner->values.at(key);
      expect_type(stated.operand_types[names.size()], *known.type, use.name);
      names.push_back(known.name);
    }
    return names;
  }

  std::string_view location_of(const Scanner& place) {
    const auto after = std::ranges::upper_bound(line_starts_, place.offset());
    return keep(format("line {}, column {}", after - line_starts_.begin(), place.offset() - after[-1] + 1));
  }

  void add_operator(const Operation& stated, Frame& frame) {
    if (stated.name == "tosa.variable") return declare_variable(stated);
    check_limit(&Limits::nodes, ++operators_);
    Operator call{
        .op = operator_of(stated), .inputs = operands_of(stated, frame), .location = location_of(stated.place)};
    if (call.op == Op::CLAMP && call.inputs.empty()) stated.place.refuse("{} has no operand", stated.name);
    call.attributes =
        parse_attributes(syntax_, stated, call.op,
                         call.inputs.empty() ? DType::unknown : stated.operand_types[0].element, module_->strings);
    check_stand_ins(stated, call);

    const size_t regions = call.op == Op::COND_IF || call.op == Op::WHILE_LOOP ? 2 : 0;
    if (stated.regions.size() != regions) stated.place.refuse("{} must have {} regions", stated.name, regions);
    size_t next_region = 0;
    for_each_attribute(call.attributes, [&]<class Member>(std::string_view name, Member& member) {
      if constexpr (std::is_same_v<Member, std::string_view>) {
        if (names_region(name))
          member = add_region(stated.regions[next_region++], format("{}_{}", name, regions_.size()), &frame);
      }
    });

    int64_t named = 0;
    for (const ValueName& result : stated.results) named += result.number;
    if (named != std::ssize(stated.result_types))
      stated.place.refuse("{} has {} results, but names for {}", stated.name, stated.result_types.size(), named);
    std::span<const std::byte> data;
    if (call.op == Op::CONST || call.op == Op::CONST_SHAPE) {
      const Literal literal(syntax_, attribute_of(stated, "values"));
      for (const Type& type : stated.result_types) expect_type(type, literal.type(), "the values");
      data = data_of(literal);
    }
    for (const ValueName& result : stated.results) {
      for (int64_t number = 0; number < result.number; ++number)
        call.outputs.push_back(define(result, number, stated.result_types[call.outputs.size()], frame, data));
    }
    if (call.op == Op::VARIABLE_READ) call.inputs.push_back(use_variable(stated, stated.result_types, frame));
    if (call.op == Op::VARIABLE_WRITE) call.outputs.push_back(use_variable(stated, stated.operand_types, frame));
    if (call.op == Op::CAST && named == 1 && call.inputs.size() == 1 && stated.operand_types[0].is_int64 &&
        stated.result_types[0].element == DType::int32) {
      call.op = Op::IDENTITY;
      call.attributes = kind::Empty{call.op};
    }
    frame.block.operators.push_back(std::move(call));
  }

  void describe_port(std::string_view name, const Type& type) {
    const std::string key(name);
    if (type.is_int64) module_->port_types[key] = int64;
    if (type.is_unsigned) module_->port_types[key] = type.element == DType::int8 ? uint8 : uint16;
    if (type.quantization && !module_->quantization.contains(key)) {
      // Through an alias, a short type may stand for many scales.
      const Quantization& read = module_->quantization[key] = read_quantization(type);
      scales_ += read.scales.size();
      if (scales_ > source_.size())
        type.place.decline("the inputs and outputs have more scales than the file has bytes");
    }
  }

  std::string_view add_region(const Scope& scope, std::string name, const Frame* outer) {
    const bool is_entry = outer == nullptr;
    const std::string_view kept = keep(std::move(name));
    Frame frame{outer, regions_.emplace_back(Region{kept, {Block{kept}}}).blocks[0]};
    const std::string_view terminator = is_entry ? "func.return" : "tosa.yield";
    if (scope.operations.empty() || scope.operations.back().name != terminator)
      (scope.operations.empty() ? start_ : scope.operations.back().place)
          .refuse("the region {} must end with {}", quote(kept), terminator);
    const Operation& last = scope.operations.back();
    if (scope.arguments.size() != scope.argument_types.size())
      last.place.refuse("each of the region's arguments must have one type");
    if (is_entry) {
      for (size_t index = 0; index < scope.arguments.size(); ++index)
        ports_.emplace(Key{scope.arguments[index].name, 0}, input_names_[index]);
      for (size_t index = 0; index < last.operands.size(); ++index)
        ports_.emplace(Key{last.operands[index].name, last.operands[index].number}, output_names_[index]);
    }
    for (size_t index = 0; index < scope.arguments.size(); ++index) {
      const Type& type = scope.argument_types[index];
      frame.block.inputs.push_back(define(scope.arguments[index], 0, type, frame));
      if (is_entry && type.is_int64) type.place.decline("TOSA 1.0 has no inputs of i64");
      if (is_entry) describe_port(input_names_[index], type);
    }
    for (const Operation& stated : std::span(scope.operations).first(scope.operations.size() - 1))
      add_operator(stated, frame);
    frame.block.outputs = operands_of(last, frame);
    for (size_t index = 0; is_entry && index < last.operands.size(); ++index) {
      const std::string_view port = output_names_[index];
      describe_port(port, last.operand_types[index]);
      const std::string_view value = std::exchange(frame.block.outputs[index], port);
      if (value == port) continue;
      declare(port, last.operand_types[index], {}, frame.block);
      frame.block.operators.push_back(
          {Op::IDENTITY, kind::Empty{Op::IDENTITY}, {value}, {port}, location_of(last.place)});
    }
    return kept;
  }

  std::string_view source_;
  Scanner start_;
  Syntax syntax_;
  std::vector<size_t> line_starts_{0};
  std::unique_ptr<Module> module_ = std::make_unique<Module>();
  std::deque<Region> regions_;
  exporter::Names names_;
  std::vector<std::string_view> input_names_;
  std::vector<std::string_view> output_names_;
  std::map<Key, std::string_view> ports_;
  std::map<std::string, Variable> variables_;
  uint64_t operators_ = 0;
  uint64_t constant_bytes_ = 0;
  uint64_t scales_ = 0;
};

}  // namespace

bool is_mlir(std::string_view text) {
  Scanner in(text, "");
  if (in.next() == '#' || in.next() == '!') return in.word("an alias").size() > 1 && in.next() == '=';
  in.accept("\"");
  const std::string_view word = in.next_word();
  return word == "module" || word == "builtin.module" || word == "func.func" || word.starts_with("tosa.");
}

std::unique_ptr<const Module> read(std::string_view text, std::string_view origin) try {
  return ModuleReader(text, origin).read();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::over_limit) throw;  // The others have their place already.
  ErrorParts(error).raise_within(ErrorContext(origin));
}

}  // namespace weft::tosa::text
