// The text form of a .webnn file.
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/error.h"
#include "base/format.h"
#include "base/function_ref.h"
#include "export/emit.h"
#include "formats/diagnostics.h"
#include "formats/webnn/document.h"
#include "formats/webnn/file.h"
#include "weft/number.h"

namespace weft::webnn {
namespace {

// A comment, to any other reader, that gives a port its real name: `# weft:output Identity_0 "Identity:0"`.
constexpr std::string_view input_note = "# weft:input ";
constexpr std::string_view output_note = "# weft:output ";

// What may be meant as a number.
std::string_view numeral(std::string_view text) {
  const auto belongs = [](char c) { return is_letter(c) || is_digit(c) || c == '.' || c == '+' || c == '-'; };
  return {text.begin(), std::ranges::find_if_not(text, belongs)};
}

// The tokens. A method either takes its token and the blanks after it, or throws a syntax error.
class Scanner {
 public:
  Scanner(std::string_view text, std::string_view origin);

  bool at_end() const { return offset_ == text_.size(); }
  char next() const { return at_end() ? '\0' : text_[offset_]; }
  // The name that comes next, if one does.
  std::string_view next_name() const;

  // These take the token only if it is next.
  bool accept(char symbol);
  bool accept(std::string_view word);

  void expect(char symbol);
  // A semicolon, and any `// remark` on the rest of its line, as torch2webnn writes.
  void end_node();
  std::string name(std::string_view what);
  std::string string();
  Number number();
  int64_t size(std::string_view what, int64_t most);

  size_t offset() const { return offset_; }
  // The comments so far that name a port, each with its offset.
  const std::vector<std::pair<size_t, std::string_view>>& notes() const { return notes_; }
  // "net.webnn:12"
  std::string place() const;
  [[noreturn]] void refuse(std::string_view cause, size_t offset) const;
  [[noreturn]] void refuse_next(std::string_view expected) const;

 private:
  void advance(size_t length);

  std::string_view text_;
  std::string_view origin_;
  size_t offset_ = 0;
  int64_t line_ = 1;
  std::vector<std::pair<size_t, std::string_view>> notes_;
};

Scanner::Scanner(std::string_view text, std::string_view origin) : text_(text), origin_(origin) { advance(0); }

void Scanner::advance(size_t length) {
  size_t end = text_.find_first_not_of(" \t\r\n", offset_ + length);
  while (end < text_.size() && text_[end] == '#') {
    const std::string_view comment = text_.substr(end, text_.find_first_of("\r\n", end) - end);
    if (comment.starts_with(input_note) || comment.starts_with(output_note)) notes_.emplace_back(end, comment);
    end = text_.find_first_not_of(" \t\r\n", end + comment.size());
  }
  end = std::min(end, text_.size());
  line_ += std::ranges::count(text_.substr(offset_, end - offset_), '\n');
  offset_ = end;
}

std::string_view Scanner::next_name() const {
  if (!begins_name(next())) return {};
  return {text_.begin() + offset_, std::find_if_not(text_.begin() + offset_ + 1, text_.end(), continues_name)};
}

bool Scanner::accept(char symbol) {
  if (next() != symbol) return false;
  advance(1);
  return true;
}

bool Scanner::accept(std::string_view word) {
  if (next_name() != word) return false;
  advance(word.size());
  return true;
}

void Scanner::expect(char symbol) {
  if (!accept(symbol)) refuse_next(format("'{}'", symbol));
}

void Scanner::end_node() {
  if (next() != ';') refuse_next("';'");
  const std::string_view rest = text_.substr(offset_);
  const bool has_remark = rest.substr(std::min(rest.find_first_not_of(" \t", 1), rest.size())).starts_with("//");
  advance(has_remark ? std::min(rest.find_first_of("\r\n"), rest.size()) : 1);
}

std::string Scanner::name(std::string_view what) {
  const std::string_view name = next_name();
  if (name.empty()) refuse_next(what);
  advance(name.size());
  return std::string(name);
}

std::string Scanner::string() {
  if (next() != '"') refuse_next("a string");
  std::string contents;
  for (size_t at = offset_ + 1; at < text_.size(); ++at) {
    if (text_[at] == '"') {
      advance(at + 1 - offset_);
      return contents;
    }
    if (text_.substr(at).starts_with("\\\"") || text_.substr(at).starts_with("\\\\")) ++at;
    contents += text_[at];
  }
  refuse("this string never ends", offset_);
}

Number Scanner::number() {
  const std::string_view token = numeral(text_.substr(offset_));
  const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
  if (digits.empty() || !is_digit(digits[0])) refuse_next("a number");
  Number number;
  if (int64_t integer = 0; parse_number(token, integer)) {
    number = integer;
  } else if (uint64_t wide = 0; parse_number(token, wide)) {
    number = wide;
  } else if (double real = 0; parse_number(token, real)) {
    number = real;
  } else {
    refuse_next("a number that a double can hold");
  }
  advance(token.size());
  return number;
}

int64_t Scanner::size(std::string_view what, int64_t most) {
  const std::string_view token = numeral(text_.substr(offset_));
  int64_t size = 0;
  if (!parse_number(token, size) || size < 0 || size > most) refuse_next(format("{} from 0 to {}", what, most));
  advance(token.size());
  return size;
}

std::string Scanner::place() const { return format("{}:{}", origin_, line_); }

void Scanner::refuse(std::string_view cause, size_t offset) const { refuse_text(origin_, text_, offset, cause); }

void Scanner::refuse_next(std::string_view expected) const {
  constexpr size_t shown = 40;
  const std::string_view rest = text_.substr(offset_, shown);
  std::string_view token = numeral(rest);
  if (token.empty()) {  // One character, of any number of bytes.
    token = rest.substr(0, 1);
    while (token.size() < rest.size() && (static_cast<unsigned char>(rest[token.size()]) & 0xc0U) == 0x80) {
      token = rest.substr(0, token.size() + 1);
    }
  }
  refuse(format("expected {}, but found {}", expected, at_end() ? "the end of the file" : quote(token)), offset_);
}

class Parser : Scanner {
 public:
  using Scanner::Scanner;

  Document document() {
    header();
    expect('{');
    while (!accept('}')) section();
    if (!at_end()) refuse_next("the end of the file");
    name_ports();
    return std::move(document_);
  }

 private:
  void name_ports() {
    std::unordered_map<std::string, std::string*> ports;  // By how their notes begin.
    for (Input& input : document_.inputs) ports[std::string(input_note) + input.name] = &input.port;
    for (Output& output : document_.outputs) ports[std::string(output_note) + output.operand] = &output.name;
    for (const auto& [start, note] : notes()) {
      const size_t end = std::min(note.find(" \""), note.size());
      const auto port = ports.find(std::string(note.substr(0, end)));
      if (port == ports.end()) refuse("this note names no input or output of the graph", start);
      try {
        *port->second = parse_json(note.substr(end), "").string("a name");
      } catch (const Error& error) {
        if (!is_verdict(error)) throw;
        port->second->clear();
      }
      if (port->second->empty()) refuse("expected a name, as a string of JSON", start + end);
    }
  }

  void header() {
    if (!accept("webnn_graph")) refuse_next("webnn_graph");
    string();
    if (!accept("v1") && !accept("v2")) refuse_next("the version, v1 or v2");
    if (accept('@') && !accept("quantized")) refuse_next("quantized");
  }

  void section() {
    if (accept("inputs")) return entries(&Parser::input);
    if (accept("consts")) return entries(&Parser::constant);
    if (accept("nodes")) return entries(&Parser::node);
    if (accept("outputs")) return entries(&Parser::output);
    refuse_next("inputs, consts, nodes, outputs or '}'");
  }

  void entries(void (Parser::*entry)()) {
    expect('{');
    while (!accept('}')) (this->*entry)();
  }

  // Entries between commas, once the opening bracket has been taken.
  void list(char closing, FunctionRef<void()> entry) {
    if (accept(closing)) return;
    entry();
    while (accept(',')) entry();
    if (!accept(closing)) refuse_next(format("',' or '{}'", closing));
  }

  DataType data_type() {
    std::vector<std::string_view> names;
    for (const auto& [spelling, type] : short_types) {
      if (accept(spelling)) return type;
      names.push_back(spelling);
    }
    refuse_next(format("a type ({})", join(names, ", ")));
  }

  Dimension extent() {
    if (!accept("dyn")) return size("a size", max_size);
    expect('(');
    std::string called = string();
    expect(',');
    const int64_t maximum = size("a maximum", max_size);
    expect(')');
    return dynamic_size(std::move(called), maximum);
  }

  void input() {
    Input& input = document_.inputs.emplace_back(Input{.place = place()});
    input.name = name("an input's name or '}'");
    expect(':');
    input.data_type = data_type();
    expect('[');
    list(']', [&] { input.shape.push_back(extent()); });
    expect(';');
  }

  void constant() {
    ConstantEntry& entry = document_.constants.emplace_back(ConstantEntry{.place = place()});
    entry.name = name("a constant's name or '}'");
    expect(':');
    entry.descriptor.data_type = data_type();
    expect('[');
    list(']', [&] { entry.descriptor.shape.push_back(size("a fixed size", max_size)); });
    entry.contents = WeightsKey{entry.name};
    if (accept('@')) contents(entry);
    expect(';');
  }

  void contents(ConstantEntry& entry) {
    if (accept("weights")) {
      expect('(');
      entry.contents = WeightsKey{string()};
    } else if (accept("scalar")) {
      expect('(');
      entry.contents = number();
    } else if (accept("bytes")) {
      expect('(');
      expect('[');
      std::vector<std::byte> bytes;
      list(']', [&] { bytes.push_back(static_cast<std::byte>(size("a byte", UINT8_MAX))); });
      entry.contents = with_context([&] { return format("{}: constant {}", entry.place, quote(entry.name)); },
                                    [&] { return Constant::copy_of(entry.descriptor, bytes); });
    } else {
      refuse_next("weights, scalar or bytes");
    }
    expect(')');
  }

  void node() {
    Node& node = document_.nodes.emplace_back(Node{.place = place()});
    if (accept('[')) {
      list(']', [&] { node.results.push_back(name("a result's name")); });
    } else {
      node.results.push_back(name("a result's name or '}'"));
    }
    expect('=');
    node.op = name("an operator");
    expect('(');
    list(')', [&] { argument(node); });
    end_node();
  }

  void argument(Node& node) {
    if (accept('[')) return list(']', [&] { node.operands.push_back(word("an operand's name")); });
    std::string first = word("an operand's name, or an option as name=value");
    if (accept('=')) {
      node.options.push_back({std::move(first), value(1)});
    } else {
      node.operands.push_back(std::move(first));
    }
  }

  std::string word(std::string_view what) { return next() == '"' ? string() : name(what); }

  Json value(int depth) {
    if (depth > max_nesting) refuse(format("lists and objects are nested more than {} deep", max_nesting), offset());
    if (accept('[')) {
      Json::List items;
      list(']', [&] { items.push_back(value(depth + 1)); });
      return {std::move(items)};
    }
    if (accept('{')) {
      Json::Object members;
      list('}', [&] {
        std::string key = word("a key");
        expect(':');
        members.push_back({std::move(key), value(depth + 1)});
      });
      return {std::move(members)};
    }
    if (accept("null")) return {};
    if (accept("true")) return {true};
    if (accept("false")) return {false};
    if (is_digit(next()) || next() == '-') return {number()};
    return {word("a value")};
  }

  void output() {
    Output& output = document_.outputs.emplace_back(Output{.place = place()});
    output.name = output.operand = name("an output's name or '}'");
    if (!accept(',')) accept(';');
  }

  Document document_;
};

// Whether rustnn reads it as it is. It turns only some of a name's dots into _.
bool is_portable(std::string_view name) {
  return !name.empty() && begins_name(name[0]) && std::ranges::all_of(name.substr(1), continues_name) &&
         name.find('.') == std::string_view::npos && !begins_as_keyword(name);
}

// Gives the ports names that the text form can spell, and returns the notes that restore their own.
std::string respell_ports(Document& document) {
  exporter::Names names;
  for (const Input& input : document.inputs) names.reserve(input.name);
  for (const ConstantEntry& constant : document.constants) names.reserve(constant.name);
  for (const Node& node : document.nodes) {
    for (const std::string& result : node.results) names.reserve(result);
  }
  std::unordered_map<std::string, std::string> spellings;
  const auto respell = [&](std::string& name) {
    if (is_portable(name)) return;
    const auto [entry, is_new] = spellings.try_emplace(name);
    if (is_new) entry->second = names.take(spellable(name));
    name = entry->second;
  };
  std::string notes;
  const auto bind = [&](std::string_view note, std::string& operand, const std::string& port) {
    respell(operand);
    if (operand != port) notes += format("  {}{} {}\n", note, operand, json_string(port));
  };
  for (Input& input : document.inputs) bind(input_note, input.name, std::string(input.name));
  for (Output& output : document.outputs) bind(output_note, output.operand, output.name);
  for (Node& node : document.nodes) {
    std::ranges::for_each(node.results, respell);
    std::ranges::for_each(node.operands, respell);
    for (auto& [key, value] : node.options) {
      if (std::ranges::count(node.operand_options, key) == 0) continue;
      std::string operand = value.string(key);
      respell(operand);
      value = Json{std::move(operand)};
    }
  }
  return notes;
}

std::string text_string(std::string_view contents) {
  std::string text = "\"";
  for (const char c : contents) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

std::string tensor(DataType type, const std::vector<Dimension>& shape) {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const Dimension& size : shape) {
    sizes.push_back(size.size ? std::to_string(*size.size)
                              : format("dyn({}, {})", text_string(size.name), to_json(size)["maxSize"]));
  }
  const auto* spelling = std::ranges::find(short_types, type, &ShortType::type);
  if (spelling == short_types.end()) fail(ErrorKind::unsupported, "the text form has no {}", type);
  return format("{}[{}]", spelling->name, join(sizes, ", "));
}

std::string line(const Input& input) { return format("{}: {}", input.name, tensor(input.data_type, input.shape)); }

std::string line(const ConstantEntry& entry) {
  const auto& [type, shape] = entry.descriptor;
  const std::string head = format("{}: {}", entry.name, tensor(type, {shape.begin(), shape.end()}));
  if (const auto* stored = std::get_if<WeightsKey>(&entry.contents)) {
    return format("{} @weights({})", head, text_string(stored->key));
  }
  return format("{} @bytes({})", head, byte_list(std::get<Constant>(entry.contents)));
}

std::string line(const Node& node) {
  std::vector<std::string> arguments = node.operands;
  for (const auto& [key, value] : node.options) arguments.push_back(key + "=" + to_string(value, text_string));
  return format("[{}] = {}({})", join(node.results, ", "), node.op, join(arguments, ", "));
}

template <class Entry>
std::string section(std::string_view title, const std::vector<Entry>& entries) {
  std::string lines;
  for (const Entry& entry : entries) lines += "    " + line(entry) + ";\n";
  return entries.empty() ? "" : format("  {} {{\n{}  }}\n\n", title, lines);
}

}  // namespace

bool is_text_form(std::string_view text) { return Scanner(text, "").next_name() == "webnn_graph"; }

Document read_text(std::string_view text, std::string_view origin) { return Parser(text, origin).document(); }

std::string write_text(Document document) {
  const std::string notes = respell_ports(document);
  std::string outputs;
  for (const Output& output : document.outputs) outputs += output.operand + "; ";
  return format("webnn_graph \"graph\" v2 {{\n{}{}{}{}  outputs {{ {}}}\n}}\n", notes,
                section("inputs", document.inputs), section("consts", document.constants),
                section("nodes", document.nodes), outputs);
}

}  // namespace weft::webnn
