#include "proxy/operations/outline.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "proxy/operations/findings.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {
namespace {

namespace limits = config::limits;
using Kind = Outline::Kind;
using Text = std::string_view;

using simdjson::dom::element;
using Type = simdjson::dom::element_type;

class Builder {
 public:
  void fill(Outline& value, element source, std::size_t levels) {
    if (++kept_ > limits::operation_json_values) {
      throw Unreadable(
          fmt::format("its JSON has over {} values at the top", limits::operation_json_values));
    }
    switch (source.type()) {
      case Type::NULL_VALUE: return;
      case Type::BOOL: value.kind = Kind::boolean; return;
      case Type::STRING:
        value.kind = Kind::string;
        value.text = source.get_string().value();
        return;
      case Type::ARRAY:
        value.kind = Kind::array;
        if (levels > 0) fill_array(value, source.get_array().value(), levels - 1);
        return;
      case Type::OBJECT:
        value.kind = Kind::object;
        if (levels > 0) fill_object(value, source.get_object().value(), levels - 1);
        return;
      default:
        value.kind = Kind::number;
        value.text = source.is_int64() ? std::to_string(source.get_int64().value())
                                       : simdjson::minify(source);
    }
  }

 private:
  void fill_array(Outline& value, simdjson::dom::array source, std::size_t levels) {
    for (const element item : source) fill(value.items.emplace_back(), item, levels);
  }

  void fill_object(Outline& value, simdjson::dom::object source, std::size_t levels) {
    value.items.reserve(std::min(source.size(), limits::operation_json_values));
    for (const auto member : source) {
      value.items.emplace_back().name = member.key;
      fill(value.items.back(), member.value, levels);
    }
  }

  std::size_t kept_ = 0;
};

}  // namespace

Outline Outline::of(Text text, std::size_t levels) {
  constexpr Text byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  // A parser keeps many times the memory of its largest text.
  thread_local simdjson::dom::parser for_small;
  simdjson::dom::parser for_large;
  auto& parser = text.size() <= limits::watched_body_bytes ? for_small : for_large;
  element source;
  if (parser.parse(text.data(), text.size()).get(source) != simdjson::SUCCESS)
    throw Unreadable("its body is not one JSON value in UTF-8, with numbers of 64 bits");
  Outline root;
  Builder().fill(root, source, levels + (source.is_array() ? 1 : 0));
  return root;
}

const Outline* Outline::find(Text wanted) const {
  const std::string key = folded(wanted);
  const Outline* found = nullptr;
  for (const Outline& member : items) {
    if (member.name != wanted && folded(member.name) != key) continue;
    if (found != nullptr || member.name != wanted)
      throw Unreadable("a key of its JSON is repeated, or has an unusual spelling");
    found = &member;
  }
  return found;
}

const std::string* Outline::find_text(Text wanted) const {
  const Outline* member = find(wanted);
  if (member == nullptr || member->kind == Kind::null) return nullptr;
  if (member->kind != Kind::string) throw Unreadable(fmt::format("\"{}\" is not a string", wanted));
  return &member->text;
}

std::string folded(Text name) {
  // Go and Java fold these into ASCII: the long s, the Kelvin sign, and two Turkish i's.
  constexpr std::array<std::pair<Text, char>, 4> lookalikes{
      {{"\u017f", 's'}, {"\u212a", 'k'}, {"\u0130", 'i'}, {"\u0131", 'i'}}};
  std::string result;
  // C ends a name at a NUL, and to PHP and Rails a bracket starts an index.
  for (; !name.empty() && name[0] != '\0' && name[0] != '['; name.remove_prefix(1)) {
    const char c = sys::to_lower(name[0]);
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      result += c;
      continue;
    }
    for (const auto& [letter, plain] : lookalikes) {
      if (name.starts_with(letter)) result += plain;
    }
  }
  return result;
}

}  // namespace devbox::proxy::operations
