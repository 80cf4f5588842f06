#include "audit/json_text.hpp"

#include <boost/nowide/utf/utf.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace devbox::audit {
namespace {

void append_code_point(std::string& out, char32_t point) {
  std::array<char16_t, 2> units{};
  const char16_t* end = boost::nowide::utf::utf_traits<char16_t>::encode(point, units.data());
  for (const char16_t* unit = units.data(); unit != end; ++unit) {
    fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<unsigned>(*unit));
  }
}

}  // namespace

void append_escaped(std::string& out, std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    const char* special = std::find_if_not(at, end, plain);
    out.append(at, static_cast<std::size_t>(special - at));
    if (special == end) return;
    at = special;
    const char32_t point = boost::nowide::utf::utf_traits<char>::decode(at, end);
    if (point == '"' || point == '\\') {
      out.append({'\\', *special});
    } else if (boost::nowide::utf::is_valid_codepoint(point)) {
      append_code_point(out, point);
    } else {
      fmt::format_to(std::back_inserter(out), "\\\\x{:02x}", static_cast<unsigned char>(*special));
      at = special + 1;
    }
  }
}

void append_inert_json(std::string& out, std::string_view json) {
  while (!json.empty()) {
    const std::size_t plain = std::min(json.find_first_of("\"\\"), json.size());
    append_escaped(out, json.substr(0, plain));
    out += json.substr(plain, 1);
    json.remove_prefix(std::min(plain + 1, json.size()));
  }
}

std::string& JsonObject::key(std::string_view name) {
  if (!empty_) out_ += ',';
  empty_ = false;
  out_ += '"';
  out_ += name;
  out_ += '"';
  return out_ += ':';
}

JsonObject& JsonObject::text(std::string_view name, std::string_view value) {
  append_escaped(key(name) += '"', value);
  out_ += '"';
  return *this;
}

JsonObject& JsonObject::texts(std::string_view name, std::span<const std::string> values) {
  key(name) += '[';
  for (const std::string& value : values) {
    append_escaped(out_ += out_.back() == '[' ? "\"" : ",\"", value);
    out_ += '"';
  }
  out_ += ']';
  return *this;
}

JsonObject& JsonObject::number(std::string_view name, std::uint64_t value) {
  const fmt::format_int digits(value);
  key(name).append(digits.data(), digits.size());
  return *this;
}

JsonObject& JsonObject::thousandths(std::string_view name, std::uint64_t value) {
  number(name, value / 1000);
  const fmt::format_int padded(1000 + value % 1000);
  (out_ += '.').append(padded.data() + 1, 3);
  return *this;
}

JsonObject& JsonObject::time(std::string_view name, Time value) {
  append_time(key(name) += '"', value);
  out_ += '"';
  return *this;
}

JsonObject& JsonObject::null(std::string_view name) {
  key(name) += "null";
  return *this;
}

}  // namespace devbox::audit
