// Reads affine maps and iterator types from MLIR's text.
#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "formats/diagnostics.h"
#include "formats/mlir/affine.h"

namespace weft::linalg {
namespace {

constexpr int max_nesting = 64;

bool is_name_part(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c == '.'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(as_text(std::as_bytes(std::span(text)), "the text")) { advance(0); }

  AffineMap map() {
    if (accept("#")) {  // An alias that is being defined.
      name("a name");
      expect("=");
    }
    const bool is_wrapped = accept("affine_map");
    if (is_wrapped) expect("<");
    list([&] { declare_loop(); });
    if (accept("[") && !accept("]")) refuse("an indexing map has no symbols");
    expect("->");
    AffineMap map{static_cast<int>(loops_.size())};
    list([&] { map.results.push_back(sum(0)); });
    if (is_wrapped) expect(">");
    finish();
    return map;
  }

  IteratorType iterator_type() {
    const bool is_wrapped = accept("#linalg.iterator_type");
    if (is_wrapped) expect("<");
    const bool is_parallel = accept("parallel");
    if (!is_parallel && !accept("reduction")) refuse_next("parallel or reduction");
    if (is_wrapped) expect(">");
    finish();
    return is_parallel ? IteratorType::parallel : IteratorType::reduction;
  }

 private:
  template <class Item>
  void list(const Item& item) {
    expect("(");
    if (accept(")")) return;
    do item();
    while (accept(","));
    expect(")");
  }

  void declare_loop() {
    if (std::ranges::count(loops_, next_word()) > 0) refuse(format("the loop {} is declared twice", next_word()));
    if (loops_.size() == max_loops) refuse(format("there are more than {} loops", max_loops));
    loops_.push_back(name("a loop's name"));
  }

  AffineExpr sum(int depth) {
    for (AffineExpr total = product(depth);;) {
      const bool subtracts = accept("-");
      if (!subtracts && !accept("+")) return total;
      total = subtracts ? total - product(depth) : total + product(depth);
    }
  }

  AffineExpr product(int depth) {
    using Combine = AffineExpr (*)(const AffineExpr&, const AffineExpr&);
    constexpr auto operators = std::to_array<std::pair<std::string_view, Combine>>(
        {{"*", operator*}, {"floordiv", floor_div}, {"ceildiv", ceil_div}, {"mod", mod}});
    for (AffineExpr total = factor(depth);;) {
      const auto* found = std::ranges::find_if(operators, [&](const auto& entry) { return accept(entry.first); });
      if (found == operators.end()) return total;
      total = found->second(total, factor(depth));
    }
  }

  AffineExpr factor(int depth) {
    if (depth > max_nesting) refuse(format("the expression nests more than {} deep", max_nesting));
    if (accept("-")) return -factor(depth + 1);
    if (accept("(")) {
      AffineExpr inner = sum(depth + 1);
      expect(")");
      return inner;
    }
    const std::string_view word = next_word();
    const auto loop = std::ranges::find(loops_, word);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (error == std::errc::result_out_of_range) refuse("a constant overflows 64 bits");
    if (loop == loops_.end() && error != std::errc()) refuse_next("a declared loop, a number or \"(\"");
    advance(loop != loops_.end() ? word.size() : end - word.begin());
    return loop != loops_.end() ? dim(static_cast<int>(loop - loops_.begin())) : number;
  }

  std::string_view rest() const { return text_.substr(offset_); }
  std::string_view next_word() const { return {rest().begin(), std::ranges::find_if_not(rest(), is_name_part)}; }

  std::string_view name(std::string_view what) {
    const std::string_view word = next_word();
    if (word.empty() || std::isdigit(static_cast<unsigned char>(word[0])) != 0) refuse_next(what);
    advance(word.size());
    return word;
  }

  bool accept(std::string_view token) {
    const bool is_next = is_name_part(token[0]) ? next_word() == token : rest().starts_with(token);
    if (is_next) advance(token.size());
    return is_next;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_next(quote(token));
  }

  void finish() const {
    if (!rest().empty()) refuse_next("nothing more");
  }

  // Also passes the blanks and comments that follow.
  void advance(size_t length) {
    for (offset_ += length;; offset_ = text_.find('\n', offset_)) {
      offset_ = std::min(text_.find_first_not_of(" \t\r\n", offset_), text_.size());
      if (!rest().starts_with("//")) return;
    }
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(ErrorKind::invalid_argument, "at character {}: {}", offset_ + 1, cause);
  }

  [[noreturn]] void refuse_next(std::string_view expected) const {
    constexpr size_t shown = 20;
    refuse(format("expected {}, but found {}", expected, rest().empty() ? "the end" : quote(rest().substr(0, shown))));
  }

  std::string_view text_;
  size_t offset_ = 0;
  std::vector<std::string_view> loops_;
};

template <class Parse>
auto parse_each(std::span<const std::string> texts, std::string_view list, Parse parse) {
  std::vector<decltype(parse(""))> parsed;
  for (const std::string& text : texts) {
    parsed.push_back(with_context([&] { return format("{}[{}]", list, parsed.size()); }, [&] { return parse(text); }));
  }
  return parsed;
}

}  // namespace

AffineMap AffineMap::parse(std::string_view text) { return Parser(text).map(); }
IteratorType parse_iterator_type(std::string_view text) { return Parser(text).iterator_type(); }

std::vector<AffineMap> parse_maps(std::span<const std::string> texts) {
  return parse_each(texts, "indexing_maps", AffineMap::parse);
}

std::vector<IteratorType> parse_iterator_types(std::span<const std::string> texts) {
  return parse_each(texts, "iterator_types", parse_iterator_type);
}

}  // namespace weft::linalg
