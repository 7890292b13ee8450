#include "formats/tosa/text/syntax.h"

#include <limits>

#include "base/budget.h"
#include "base/error.h"
#include "formats/tosa/sizes.h"
#include "formats/tosa/text/spelling.h"
#include "weft/tosa/attributes.h"

namespace weft::tosa::text {
namespace {

constexpr int64_t largest_size = std::numeric_limits<int32_t>::max();

// `1x?x8x`, which is not made of words.
void read_sizes(Scanner& in, Type& type) {
  type.is_unranked = in.accept("*x");
  for (;; in.expect("x")) {
    const std::string_view digits = in.rest().substr(0, in.rest().find_first_not_of("0123456789"));
    int32_t size = unknown_size;
    if (digits.empty() && in.next() != '?') return;
    if (!digits.empty() && !parse_number(digits, size)) in.refuse("a size must be at most {}", largest_size);
    if (type.shape.size() == Axes::capacity) in.refuse("a rank must be at most {}", Axes::capacity);
    type.shape.push_back(size);
    in.advance(std::max<size_t>(digits.size(), 1));
  }
}

void read_element_name(std::string_view name, Type& type) {
  // A quantised type's storage is spelled u8.
  type.is_unsigned = name.starts_with('u');
  std::string signless(name.starts_with("ui") || name.starts_with("si") ? name.substr(1) : name);
  if (signless.starts_with('u')) signless[0] = 'i';
  type.is_int64 = name == "i64";
  const auto* found = std::ranges::find(element_names, type.is_int64 ? "i32" : signless);
  if (found != element_names.end()) type.element = static_cast<DType>(found - element_names.begin());
  if (type.is_unsigned && type.element != DType::int8 && type.element != DType::int16) type.element = DType::unknown;
}

}  // namespace

class Syntax::Reader {
 public:
  Reader(Syntax& syntax, Scanner scanner) : syntax_(syntax), in_(scanner) {}

  void file() {
    while (!in_.at_end()) {
      if (in_.accept("{-#")) {
        metadata("#-}", 0);
      } else if (in_.next() == '#' || in_.next() == '!') {
        alias();
      } else {
        hoist(operation(0));
      }
    }
  }

 private:
  void alias() {
    const std::string_view name = in_.word("an alias");
    in_.expect("=");
    if (name[0] == '!') {
      syntax_.type_aliases_.insert_or_assign(name, syntax_.type(in_));
    } else {
      syntax_.aliases_.insert_or_assign(name, syntax_.value(in_));
    }
  }

  // dialect_resources: { builtin: { name: "0x..." } }
  void metadata(std::string_view closing, int depth) {
    in_.list(closing, [&] {
      const std::string key = in_.name();
      in_.expect(":");
      if (depth < 2 && in_.accept("{")) return metadata("}", depth + 1);
      syntax_.resources_.insert_or_assign(key, in_);
      in_.skip_value();
    });
  }

  void hoist(Operation op) {
    if (op.name != "builtin.module") return syntax_.operations_.push_back(std::move(op));
    for (Scope& region : op.regions) {
      for (Operation& inner : region.operations) hoist(std::move(inner));
    }
  }

  void count(uint64_t& used, uint64_t per_node) {
    if (++used > per_node * limits_in_force().nodes) check_limit(&Limits::nodes, (used + per_node - 1) / per_node);
  }

  ValueName value_name() {
    count(edges_, 8);
    if (in_.next() != '%') in_.refuse_next("a value, such as %0");
    const Scanner place = in_;
    return {place, in_.word("a value")};
  }

  void operand(Operation& op) {
    ValueName& use = op.operands.emplace_back(value_name());
    if (in_.accept("#")) use.number = in_.integer(0, largest_size);
  }

  void operands(Operation& op) {
    if (in_.next() != '%') return;
    operand(op);
    while (in_.accept(",")) operand(op);
  }

  void add_type(std::vector<Type>& types) {
    count(types_, 8);
    types.push_back(syntax_.type(in_));
  }

  // One, or a list in brackets.
  void types(std::vector<Type>& found) {
    if (!in_.accept("(")) return add_type(found);
    in_.list(")", [&] { add_type(found); });
  }

  void function_type(Operation& op) {
    types(op.operand_types);
    in_.expect("->");
    types(op.result_types);
  }

  Attributes optional_dictionary() { return in_.next() == '{' ? syntax_.dictionary(in_) : Attributes(); }

  void attributes(Operation& op) {
    const Scanner place = in_;
    Attributes more = optional_dictionary();
    op.attributes.merge(more);
    if (!more.empty()) place.refuse("the attribute {} is given twice", quote(more.begin()->first));
  }

  void location() {
    if (in_.next_word() == "loc") in_.skip_value();
  }

  Attributes argument(Scope& scope) {
    scope.arguments.push_back(value_name());
    in_.expect(":");
    add_type(scope.argument_types);
    Attributes found = optional_dictionary();
    location();
    return found;
  }

  // `scope` has any arguments that the operation names before the region. A block's header overrides them.
  void region(Operation& op, int depth, Scope scope = {}) {
    // A module and a function lie around the control flow.
    check_limit(&Limits::nesting, std::max(depth - 1, 0));
    in_.expect("{");
    if (in_.next() == '^') {
      in_.word("a block's name");
      scope = {};
      if (in_.accept("(")) in_.list(")", [&] { argument(scope); });
      in_.expect(":");
    }
    while (!in_.accept("}")) {
      if (in_.next() == '^') in_.decline("a region of TOSA has only one block");
      scope.operations.push_back(operation(depth + 1));
    }
    if (op.regions.size() == 2) op.place.refuse("no operator has more than two regions");
    op.regions.push_back(std::move(scope));
  }

  Operation operation(int depth) {
    // Modules, functions and terminators are not nodes, so the reader makes the exact count.
    count(operations_, 4);
    Operation op{in_};
    for (bool more = in_.next() == '%'; more; more = in_.accept(",")) {
      ValueName& result = op.results.emplace_back(value_name());
      result.number = in_.accept(":") ? in_.integer(1, largest_size) : 1;
    }
    if (!op.results.empty()) in_.expect("=");
    op.place = in_;
    const bool is_generic = in_.next() == '"';
    op.name = is_generic ? in_.string() : std::string(in_.word("an operation"));
    if (op.name == "module") op.name = "builtin.module";
    if (op.name == "return") op.name = "func.return";
    if (op.name != "builtin.module" && op.name != "func.func" && op.name != "func.return" &&
        !op.name.starts_with("tosa.")) {
      const size_t dot = op.name.find('.');
      if (dot == std::string::npos) op.place.refuse_next("an operation");
      op.place.decline("{} is of the dialect {}, and weft reads only TOSA's operators", quote(op.name),
                       quote(op.name.substr(0, dot)));
    }
    if (is_generic) {
      generic_form(op, depth);
    } else {
      custom_form(op, depth);
    }
    location();
    return op;
  }

  void generic_form(Operation& op, int depth) {
    in_.expect("(");
    operands(op);
    in_.expect(")");
    if (in_.accept("<")) {
      attributes(op);
      in_.expect(">");
    }
    if (in_.accept("(")) in_.list(")", [&] { region(op, depth); });
    attributes(op);
    in_.expect(":");
    function_type(op);
    for (const auto& [key, list] :
         {std::pair("arg_attrs", &op.argument_attributes), std::pair("res_attrs", &op.result_attributes)}) {
      const auto found = op.attributes.find(key);
      if (found == op.attributes.end()) continue;
      Scanner at = found->second;
      at.expect("[");
      at.list("]", [&, list = list] {
        count(edges_, 8);
        list->push_back(syntax_.dictionary(at));
      });
    }
  }

  void custom_form(Operation& op, int depth) {
    if (op.name == "builtin.module") return module_form(op, depth);
    if (op.name == "func.func") return function_form(op, depth);
    if (op.name == "tosa.cond_if" || op.name == "tosa.while_loop") return control_form(op, depth);
    if (op.name.starts_with("tosa.variable")) return variable_form(op);
    if (op.name == "func.return" || op.name == "tosa.yield") {
      operands(op);
      attributes(op);
      for (size_t index = 0; index < op.operands.size(); ++index) {
        in_.expect(index == 0 ? ":" : ",");
        add_type(op.operand_types);
      }
      return;
    }
    operands(op);
    // MLIR 22 writes {axis = 1 : i32, nan_mode = IGNORE}, and later versions axis(1) nan_mode<IGNORE>.
    while (!in_.next_word().empty()) {
      const Scanner place = in_;
      const std::string_view key = in_.word("an attribute");
      const bool is_mode = in_.accept("<");
      if (!is_mode && !in_.accept("(")) place.refuse_next("an attribute or ':'");
      if (!op.attributes.emplace(key, syntax_.value(in_)).second)
        place.refuse("the attribute {} is given twice", quote(key));
      in_.expect(is_mode ? ">" : ")");
    }
    attributes(op);
    in_.expect(":");
    function_type(op);
  }

  void symbol(Operation& op, const char* key) {
    if (in_.next() != '@') in_.refuse_next("a symbol, such as @main");
    op.attributes.emplace(key, in_);
    in_.name();
  }

  void module_form(Operation& op, int depth) {
    if (in_.next() == '@') symbol(op, "sym_name");
    if (in_.accept_word("attributes")) attributes(op);
    region(op, depth);
  }

  void function_form(Operation& op, int depth) {
    if (in_.next() != '@') in_.word("the function's name");  // Its visibility.
    symbol(op, "sym_name");
    Scope scope;
    in_.expect("(");
    in_.list(")", [&] { op.argument_attributes.push_back(argument(scope)); });
    std::vector<Type> results;  // The return states them again.
    if (in_.accept("->")) {
      if (in_.accept("(")) {
        in_.list(")", [&] {
          add_type(results);
          op.result_attributes.push_back(optional_dictionary());
        });
      } else {
        add_type(results);
      }
    }
    if (in_.accept_word("attributes")) attributes(op);
    region(op, depth, std::move(scope));
  }

  // tosa.cond_if %c (%a = %x) : tensor<i1> (T) -> T {...} else {...}
  // tosa.while_loop (%a = %x) : (T) -> T {...} do {...}
  void control_form(Operation& op, int depth) {
    const bool branches = op.name == "tosa.cond_if";
    if (branches) operand(op);
    Scope scope;
    if (in_.accept("(")) {
      in_.list(")", [&] {
        scope.arguments.push_back(value_name());
        in_.expect("=");
        operand(op);
      });
    }
    in_.expect(":");
    if (branches) add_type(op.operand_types);
    if (in_.next() == '(') types(op.operand_types);
    if (in_.accept("->")) types(op.result_types);
    scope.argument_types.assign(op.operand_types.begin() + (branches ? 1 : 0), op.operand_types.end());
    region(op, depth, scope);
    in_.expect(branches ? "else" : "do");
    region(op, depth, scope);
    in_.accept_word("attributes");
    attributes(op);
  }

  // tosa.variable @v = dense<1> : T    tosa.variable_read @v : T    tosa.variable_write @v, %0 : T
  void variable_form(Operation& op) {
    symbol(op, op.name == "tosa.variable" ? "sym_name" : "name");
    if (in_.accept(",")) operand(op);
    attributes(op);
    if (in_.accept("=")) {
      op.attributes.emplace("initial_value", syntax_.value(in_));
    } else {
      in_.expect(":");
      add_type(op.operands.empty() ? op.result_types : op.operand_types);
    }
  }

  Syntax& syntax_;
  Scanner in_;
  uint64_t operations_ = 0;
  uint64_t edges_ = 0;
  uint64_t types_ = 0;
};

Syntax::Syntax(Scanner scanner) { Reader(*this, scanner).file(); }

Scanner Syntax::value(Scanner& in) const {
  const auto alias = aliases_.find(in.next() == '#' ? in.next_word() : "");
  const Scanner start = alias != aliases_.end() ? alias->second : in;
  in.skip_value();
  return start;
}

Attributes Syntax::dictionary(Scanner& in) const {
  Attributes found;
  in.expect("{");
  in.list("}", [&] {
    const Scanner place = in;
    const std::string key = in.name();
    if (!found.emplace(key, in.accept("=") ? value(in) : in).second)
      place.refuse("the attribute {} is given twice", quote(key));
  });
  return found;
}

const Scanner* Syntax::resource(const std::string& name) const {
  const auto found = resources_.find(name);
  return found != resources_.end() ? &found->second : nullptr;
}

void Syntax::element_type(Scanner& in, Type& type) const {
  const std::string_view name = in.next_word();
  if (const auto alias = type_aliases_.find(name); alias != type_aliases_.end()) {
    Type whole = alias->second;
    whole.place = type.place;
    whole.is_unranked |= type.is_unranked;
    if (whole.shape.empty()) whole.shape = type.shape;
    type = std::move(whole);
  } else if (Scanner inner = in; inner.accept_word("!quant.uniform")) {
    inner.expect("<");
    read_element_name(inner.word("a storage type"), type);
    type.quantization = inner;
  } else {
    read_element_name(name, type);
  }
  in.word("a type");
  if (in.next() == '<') in.skip_brackets();
}

Type Syntax::type(Scanner& in) const {
  Type type{in};
  if (in.accept_word("!tosa.shape")) {
    in.expect("<");
    type.element = DType::shape;
    type.shape = {static_cast<int32_t>(in.integer(0, largest_size))};
    in.expect(">");
  } else if (in.accept_word("tensor")) {
    in.expect("<");
    read_sizes(in, type);
    element_type(in, type);
    if (in.next() == ',') in.decline("TOSA's tensors have no encoding");
    in.expect(">");
  } else {
    element_type(in, type);
  }
  return type;
}

}  // namespace weft::tosa::text
