#include "formats/json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/diagnostics.h"

namespace weft {
namespace {

template <class T>
const T& expect(const Json& json, std::string_view what, std::string_view kind) {
  const T* value = json.as<T>();
  if (value == nullptr) fail(ErrorKind::invalid_file, "{} must be {}", what, kind);
  return *value;
}

class TreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  TreeBuilder(std::string_view text, std::string_view origin) : text_(text), origin_(origin) {}

  bool null() override { return add({}); }
  bool boolean(bool truth) override { return add({truth}); }
  bool number_integer(int64_t integer) override { return add({Number(integer)}); }
  bool number_unsigned(uint64_t integer) override { return add({Number(integer)}); }
  bool number_float(double real, const std::string&) override { return add({Number(real)}); }
  bool string(std::string& text) override { return add({std::move(text)}); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open({Json::Object()}); }
  bool start_array(size_t) override { return open({Json::List()}); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    std::get<Json::Object>(open_.back().value).push_back({std::move(name), {}});
    return true;
  }

  bool end_object() override {
    std::set<std::string_view> keys;
    for (const Json::Member& member : std::get<Json::Object>(open_.back().value)) {
      if (keys.insert(member.key).second) continue;
      fail(ErrorKind::invalid_file, "{}: the key {} is given twice", origin_, quote(member.key));
    }
    return close();
  }

  bool parse_error(size_t read, const std::string&, const nlohmann::json::exception& error) override {
    // The library's message has a code and a position before the cause, and may quote any amount of text after it.
    std::string_view cause = error.what();
    if (const size_t dash = cause.find(" - "); dash != std::string_view::npos) cause.remove_prefix(dash + 3);
    refuse_text(origin_, text_, std::max<size_t>(read, 1) - 1,
                cause.substr(0, std::min<size_t>(cause.find("; last read"), 200)));
  }

  Json take() { return std::move(root_); }

 private:
  bool add(Json json) {
    if (open_.empty()) {
      root_ = std::move(json);
    } else if (auto* list = std::get_if<Json::List>(&open_.back().value)) {
      list->push_back(std::move(json));
    } else {
      std::get<Json::Object>(open_.back().value).back().value = std::move(json);
    }
    return true;
  }

  bool open(Json json) {
    if (std::ssize(open_) == max_nesting) {
      fail(ErrorKind::unsupported, "{}: lists and objects are nested more than {} deep", origin_, max_nesting);
    }
    open_.push_back(std::move(json));
    return true;
  }

  bool close() {
    Json json = std::move(open_.back());
    open_.pop_back();
    return add(std::move(json));
  }

  std::string_view text_;
  std::string_view origin_;
  std::vector<Json> open_;
  Json root_;
};

std::string show(const Number& number) {
  const std::string text = std::visit([](auto value) { return format("{}", value); }, number.value);
  const bool looks_whole = text.find_first_of(".e") == std::string::npos;
  return std::holds_alternative<double>(number.value) && looks_whole ? text + ".0" : text;
}

}  // namespace

const std::string& Json::string(std::string_view what) const { return expect<std::string>(*this, what, "a string"); }
const Json::List& Json::list(std::string_view what) const { return expect<List>(*this, what, "a list"); }
const Json::Object& Json::object(std::string_view what) const { return expect<Object>(*this, what, "an object"); }

int64_t Json::size(std::string_view what, int64_t most) const {
  int64_t size = -1;
  if (const Number* number = as<Number>()) {
    if (const auto* integer = std::get_if<int64_t>(&number->value)) size = *integer;
    if (const auto* integer = std::get_if<uint64_t>(&number->value)) size = static_cast<int64_t>(*integer);
  }
  if (size < 0 || size > most) fail(ErrorKind::invalid_file, "{} must be an integer from 0 to {}", what, most);
  return size;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json null;
  const Object* members = as<Object>();
  if (members == nullptr) return null;
  const auto found = std::ranges::find(*members, key, &Member::key);
  return found == members->end() ? null : found->value;
}

Json parse_json(std::string_view text, std::string_view origin) {
  TreeBuilder builder(text, origin);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
  return builder.take();
}

std::string json_string(std::string_view text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    fail(ErrorKind::unsupported, "{} is not UTF-8, which JSON needs", quote(text));
  }
}

std::string to_string(const Json& json, std::string (*quoted)(std::string_view)) {
  std::vector<std::string> parts;
  if (const auto* list = json.as<Json::List>()) {
    for (const Json& entry : *list) parts.push_back(to_string(entry, quoted));
    return "[" + join(parts, ", ") + "]";
  }
  if (const auto* object = json.as<Json::Object>()) {
    for (const auto& [key, value] : *object) parts.push_back(quoted(key) + ":" + to_string(value, quoted));
    return "{" + join(parts, ",") + "}";
  }
  if (const auto* text = json.as<std::string>()) return quoted(*text);
  if (const auto* number = json.as<Number>()) return show(*number);
  return json.is_null() ? "null" : format("{}", *json.as<bool>());
}

}  // namespace weft
