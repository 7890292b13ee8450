#include "backends/gpu/source/code.h"

#include <algorithm>
#include <array>

#include "backends/gpu/source/scalars.h"
#include "backends/gpu/traits.h"

namespace weft::gpu {
namespace {

using std::string;

constexpr int word_bytes = 4;

// How many words one access takes. 0 if the elements are moved one by one.
int words_at_once(DataType type, int width) {
  const int size = static_cast<int>(element_size(type));
  return width == 1 || size > word_bytes ? 0 : std::min(width * size, vector_bytes) / word_bytes;
}

string words_type(int count) { return count == 1 ? "u32" : format("uint{}", count); }

std::string_view qualifier(Space space) { return space == Space::global ? "GLOBAL" : "LOCAL"; }

string guarded(const string& guard) { return guard.empty() ? "" : format("if ({}) ", guard); }

}  // namespace

void Code::add_line(const string& text) {
  if (text.starts_with('}')) --depth_;
  body_ += string(2 * static_cast<size_t>(depth_), ' ') + text + '\n';
  if (text.ends_with('{')) ++depth_;
}

string Code::let(std::string_view type, const string& value) { return variable(format("{} const", type), value); }

string Code::variable(std::string_view type, const string& value) {
  const string name = new_name();
  line("{} {} = {};", type, name, value);
  return name;
}

string Code::array(std::string_view type, const string& extents) {
  const string name = new_name();
  line("{} {}{};", type, name, extents);
  return name;
}

string Code::shared_array(std::string_view type, int length) {
  const string name = new_name();
  declarations_ += format("  SHARED {} {}[{}];\n", type, name, length);
  return name;
}

void Code::open_unrolled(std::string_view index, int end, int step) {
  line("#pragma unroll");
  line("for (int {0} = 0; {0} < {1}; {0} += {2}) {{", index, end, step);
}

void Code::close(int blocks) {
  for (; blocks > 0; --blocks) line("}}");
}

Values Code::load(Space space, const string& pointer, DataType type, int width, const string& guard) {
  const int count = words_at_once(type, width);
  const int bits = 8 * static_cast<int>(element_size(type));
  Values elements;
  for (int access = 0; std::ssize(elements) < width; ++access) {
    if (count == 0) {
      const string element = format("({})[{}]", pointer, access);
      elements.push_back(let(stored_type(type), guard.empty() ? element : format("{} ? {} : 0", guard, element)));
      continue;
    }
    const string source = format("(({} const {}*)({}))[{}]", qualifier(space), words_type(count), pointer, access);
    const string zeros = count == 1 ? "0" : format("{{{}}}", join(Values(count, "0"), ", "));
    const string words = variable(words_type(count), guard.empty() ? source : zeros);
    if (!guard.empty()) line("if ({}) {} = {};", guard, words, source);
    for (int position = 0; position < count * 32; position += bits) {
      const string word = count == 1 ? words : format("{}.{}", words, "xyzw"[position / 32]);
      elements.push_back(
          let(stored_type(type), type == float32 ? format("FROM_BITS({})", word)
                                                 : format("({})({} >> {})", stored_type(type), word, position % 32)));
    }
  }
  return elements;
}

void Code::store(Space space, const string& pointer, DataType type, const Values& elements, const string& guard) {
  const int count = words_at_once(type, static_cast<int>(elements.size()));
  const Values items = count > 0 ? as_words(type, elements) : elements;
  const int each = std::max(count, 1);
  for (int access = 0; access * each < std::ssize(items); ++access) {
    const auto some = std::span(items).subspan(static_cast<size_t>(access) * each, each);
    const string value = each == 1 ? some[0] : let(words_type(count), format("{{{}}}", join(some, ", ")));
    const string unit = count > 0 ? words_type(count) : string(stored_type(type));
    line("{}(({} {}*)({}))[{}] = {};", guarded(guard), qualifier(space), unit, pointer, access, value);
  }
}

Values as_words(DataType type, const Values& elements) {
  const int bits = 8 * static_cast<int>(element_size(type));
  Values words;
  for (int position = 0; const string& element : elements) {
    if (position % 32 == 0) words.emplace_back();
    words.back() += type == float32
                        ? format("BITS({})", element)
                        : format("{}(u32)(u{}){} << {}", position % 32 == 0 ? "" : " | ", bits, element, position % 32);
    position += bits;
  }
  return words;
}

}  // namespace weft::gpu
