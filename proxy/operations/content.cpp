#include "proxy/operations/content.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "sys/decoder.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {

using Text = std::string_view;

std::optional<Text> only_field(const Head& head, Text name) {
  // CGI and its heirs read an underscore as a hyphen.
  const auto same = [](char given, char known) {
    return sys::to_lower(given) == sys::to_lower(known) || (given == '_' && known == '-');
  };
  std::optional<Text> found;
  for (const Field field : head.fields) {
    if (!std::ranges::equal(field.name, name, same)) continue;
    if (found || field.name.find('_') != Text::npos)
      throw Unreadable(fmt::format("{} is repeated, or has an unusual spelling", name));
    found = field.value;
  }
  return found;
}

std::string media_type(const Head& head) {
  std::string value = sys::lowercase(only_field(head, "Content-Type").value_or(""));
  if (value.find_first_of("; ") == Text::npos) return value;
  std::erase_if(value, [](char c) { return c == ' ' || c == '\t' || c == '"'; });
  const std::size_t end = std::min(value.find(';'), value.size());
  const Text parameters = Text(value).substr(end);
  if (parameters.size() > 1 && parameters != ";charset=utf-8" && parameters != ";charset=utf8")
    throw Unreadable("its Content-Type is multipart, or has a parameter other than charset=utf-8");
  return value.substr(0, end);
}

bool is_encoded(const Head& head) {
  const auto coding = only_field(head, "Content-Encoding");
  return coding && !coding->empty() && !sys::equals_ignoring_case(*coding, "identity");
}

std::string decoded_body(const Head& head, Text body) try {
  const auto coding =
      sys::coding_named(sys::lowercase(only_field(head, "Content-Encoding").value_or("")));
  if (!coding) throw Unreadable("its Content-Encoding is not one of gzip, deflate, br and zstd");
  const auto decoder = sys::Decoder::make(*coding);
  std::string decoded;
  std::array<char, 16 << 10> buffer;
  for (bool moved = true; moved;) {
    const std::size_t left = body.size();
    std::span<char> room(buffer);
    if (!decoder->step(body, room)) throw Unreadable("its compressed body is damaged");
    decoded.append(buffer.data(), room.data());
    if (decoded.size() > config::limits::operation_body_bytes) throw body_too_large();
    moved = body.size() < left || room.size() < buffer.size();
  }
  if (!body.empty() || !decoder->complete()) throw Unreadable("its compressed body is damaged");
  return decoded;
} catch (const sys::Error& error) {
  throw Unreadable(error.what());
}

Unreadable body_too_large() {
  return Unreadable(fmt::format("its body is over {} bytes", config::limits::operation_body_bytes));
}

}  // namespace devbox::proxy::operations
