#include "formats/tosa/text/writer.h"

#include <unordered_map>
#include <unordered_set>

#include "base/budget.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/signatures.h"
#include "formats/tosa/text/attributes.h"
#include "formats/tosa/text/spelling.h"
#include "formats/tosa/validation.h"

namespace weft::tosa::text {
namespace {

std::string tensor_text(DType element, const Integers& shape) {
  return format("tensor<{}{}{}>", join(shape, "x"), shape.empty() ? "" : "x", element_name(element));
}

std::string type_text(const Symbol& symbol) {
  return symbol.type == DType::shape ? format("!tosa.shape<{}>", symbol.count) : tensor_text(symbol.type, symbol.shape);
}

std::string types_text(const Symbols& symbols) {
  std::vector<std::string> types;
  for (const Symbol* symbol : symbols) types.push_back(type_text(*symbol));
  return join(types, ", ");
}

void append_lists(std::string& out, const Symbol& symbol, int axis, int64_t& index) {
  if (axis == symbol.rank()) {
    out += print_element(symbol.type, symbol.data, index++);
    return;
  }
  out += '[';
  for (int64_t entry = 0; entry < symbol.shape[axis]; ++entry) {
    if (entry > 0) out += ", ";
    append_lists(out, symbol, axis + 1, index);
  }
  out += ']';
}

std::string dense_text(const Symbol& symbol) {
  constexpr int64_t longest_list = 64;
  std::string out = "dense<";
  // How bools and int4s are packed in hexadecimal depends on the version of MLIR.
  if (symbol.count > longest_list && symbol.type != DType::boolean && symbol.type != DType::int4) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    out += "\"0x";
    for (const std::byte byte : symbol.data.first(stored_bytes(symbol.type, symbol.count))) {
      out += digits[std::to_integer<size_t>(byte) / 16];
      out += digits[std::to_integer<size_t>(byte) % 16];
    }
    out += '"';
  } else if (int64_t index = 0; symbol.count > 0) {
    append_lists(out, symbol, 0, index);
  }
  return out + "> : " + tensor_text(symbol.type, symbol.shape);
}

// "PRO-INT, EXT-INT16, 8K" as MLIR's validator takes it.
std::string target_text(const Target& target) {
  std::vector<std::string> profiles;
  std::vector<std::string> extensions;
  std::string rest = lower_case(to_string(target));
  for (size_t comma = rest.find(", "); comma != std::string::npos; rest.erase(0, comma + 2), comma = rest.find(", ")) {
    const std::string name = rest.substr(4, comma - 4);
    if (rest.starts_with("pro-")) profiles.push_back("pro_" + name);
    if (rest.starts_with("ext-")) extensions.push_back(name);
  }
  // MLIR 22 cannot read an empty list. Its default is both profiles at 8K, and a larger target admits the file too.
  if (extensions.empty() && rest == "8k") return "";
  if (extensions.empty()) extensions.emplace_back("dynamic");
  return format(R"(#tosa.target_env<specification_version = "1.0", level = "{}", profiles = [{}], extensions = [{}]>)",
                rest, join(profiles, ", "), join(extensions, ", "));
}

class ModuleWriter {
 public:
  std::string write(const Verdict& verdict) && {
    const std::string target = target_text(verdict.least_target);
    line(0, target.empty() ? "module {" : format("module attributes {{tosa.target_env = {}}} {{", target));
    for (const Symbol* variable : verdict.network.variables) {
      line(1, format("tosa.variable @{} {}", print_string(variable->name),
                     variable->data.empty() ? ": " + type_text(*variable) : "= " + dense_text(*variable)));
    }
    const Body& entry = verdict.network.bodies.front();
    const auto port = [](const Symbol& symbol) {
      return format("{} {{tosa.tensor_name = {}}}", type_text(symbol), print_string(symbol.name));
    };
    Values values;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (const Symbol* input : entry.inputs) inputs.push_back(format("{}: {}", values[input] = fresh(), port(*input)));
    for (const Symbol* output : entry.outputs) outputs.push_back(port(*output));
    line(1, format("func.func @main({}) -> ({}) {{", join(inputs, ", "), join(outputs, ", ")));
    block(entry, entry.outputs, "return", values, 2);
    line(1, "}");
    line(0, "}");
    return std::move(out_);
  }

 private:
  using Values = std::unordered_map<const Symbol*, std::string>;

  std::string fresh() { return format("%{}", values_++); }

  void line(int depth, std::string_view contents) {
    // A region is written wherever it runs, so the text may be far larger than the file.
    if (out_.size() > uint64_t{1} << 33) fail(ErrorKind::unsupported, "the text would pass 8 GiB, which is the limit");
    out_.append(2 * static_cast<size_t>(depth), ' ').append(contents) += '\n';
  }

  // A constant is written in each region that reads it, since TOSA's regions see nothing around them.
  std::string use(const Symbol& symbol, Values& values, int depth) {
    if (symbol.is_variable()) {
      const std::string value = fresh();
      line(depth, format("{} = tosa.variable_read @{} : {}", value, print_string(symbol.name), type_text(symbol)));
      return value;
    }
    if (symbol.is_constant() && !values.contains(&symbol)) {
      line(depth, format(R"({} = "{}"() <{{values = {}}}> : () -> {})", values[&symbol] = fresh(),
                         operator_name(symbol.type == DType::shape ? Op::CONST_SHAPE : Op::CONST), dense_text(symbol),
                         type_text(symbol)));
    }
    return values.at(&symbol);
  }

  std::string use(const Symbols& symbols, Values& values, int depth) {
    std::vector<std::string> names;
    for (const Symbol* symbol : symbols) names.push_back(use(*symbol, values, depth));
    return join(names, ", ");
  }

  void assign(const Symbol& symbol, const std::string& value, Values& values, int depth) {
    if (symbol.is_variable()) {
      line(depth, format("tosa.variable_write @{}, {} : {}", print_string(symbol.name), value, type_text(symbol)));
    } else {
      values[&symbol] = value;
    }
  }

  void block(const Body& body, const Symbols& outputs, std::string_view terminator, Values& values, int depth) {
    for (const Call& call : body.calls) {
      check_limit(&Limits::nodes, ++calls_);
      const bool is_copy = call.op == Op::IDENTITY || signature_of(call.op).family == Family::variable;
      if (call.op == Op::CONST || call.op == Op::CONST_SHAPE) {
        use(call.outputs, values, depth);
      } else if (is_copy && call.inputs.empty()) {
        continue;  // A declaration, which the module has.
      } else if (is_copy && (call.op != Op::IDENTITY || call.input().is_variable() || call.output().is_variable())) {
        const std::string value = use(call.input(), values, depth);
        for (const Symbol* output : call.outputs) assign(*output, value, values, depth);
      } else {
        operation(call, values, depth);
      }
    }
    const std::string results = use(outputs, values, depth);
    line(depth,
         outputs.empty() ? std::string(terminator) : format("{} {} : {}", terminator, results, types_text(outputs)));
  }

  // What the regions read from around them becomes more operands, which a loop carries unchanged.
  static Symbols captures_of(const Call& call) {
    Symbols captures;
    std::unordered_set<const Symbol*> seen;
    for (const Body* body : call.bodies) {
      for (const Symbol* symbol : body->borrowed) {
        if (!symbol->is_constant() && !symbol->is_variable() && seen.insert(symbol).second) captures.push_back(symbol);
      }
    }
    return captures;
  }

  void operation(const Call& call, Values& values, int depth) {
    const Symbols captures = captures_of(call);
    const auto with_captures = [&](Symbols symbols) {
      symbols.insert(symbols.end(), captures.begin(), captures.end());
      return symbols;
    };
    const bool loops = call.op == Op::WHILE_LOOP;
    const Symbols inputs = with_captures(call.inputs);
    const Symbols outputs = loops ? with_captures(call.outputs) : call.outputs;
    const std::string operands = use(inputs, values, depth);
    std::vector<std::string> results(outputs.size());
    for (std::string& result : results) result = fresh();
    const std::string attributes =
        print_attributes(*call.attributes, inputs.empty() ? DType::unknown : inputs[0]->type);
    std::string head = format(R"({}{}"{}"({}){})", join(results, ", "), results.empty() ? "" : " = ",
                              operator_name(call.op), operands, attributes.empty() ? "" : " <{" + attributes + "}>");
    for (size_t number = 0; number < call.bodies.size(); ++number) {
      const Body& body = *call.bodies[number];
      line(depth, number == 0 ? head + " ({" : "}, {");
      Values inner;
      std::vector<std::string> arguments;
      for (const Symbol* input : with_captures(body.inputs))
        arguments.push_back(format("{}: {}", inner[input] = fresh(), type_text(*input)));
      line(depth, format("^bb0({}):", join(arguments, ", ")));
      block(body, loops && number == 1 ? with_captures(body.outputs) : body.outputs, "tosa.yield", inner, depth + 1);
      head = "})";
    }
    line(depth, format("{} : ({}) -> ({})", head, types_text(inputs), types_text(outputs)));
    for (size_t index = 0; index < call.outputs.size(); ++index)
      assign(call.output(index), results[index], values, depth);
  }

  std::string out_;
  uint64_t values_ = 0;
  uint64_t calls_ = 0;
};

}  // namespace

std::string write(std::span<const std::byte> file) {
  const File parsed = parse(file, limits_in_force());
  const Verdict verdict = judge(parsed, Target::all());
  refuse(verdict.problems);
  return ModuleWriter().write(verdict);
}

}  // namespace weft::tosa::text
