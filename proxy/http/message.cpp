#include "proxy/http/message.hpp"

#include <algorithm>
#include <array>

#include "sys/text.hpp"

namespace devbox::proxy {

void Fields::add(std::string_view name, std::string_view value) {
  entries_.push_back({text_.size(), name.size(), value.size()});
  text_.append(name).append(value);
}

void Fields::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) {
    return sys::equals_ignoring_case({text_.data() + entry.start, entry.name_size}, name);
  });
}

void Fields::clear() {
  text_.clear();
  entries_.clear();
}

std::optional<std::string_view> Fields::find(std::string_view name) const {
  for (const Field field : *this) {
    if (sys::equals_ignoring_case(field.name, name)) return field.value;
  }
  return std::nullopt;
}

void Head::clear() {
  method.clear();
  target.clear();
  authority.reset();
  status = 0;
  phrase.clear();
  fields.clear();
  length.reset();
  has_body = until_close = websocket = false;
}

bool is_connection_field(std::string_view name) {
  // RFC 9110, 7.6.1 and 11.7.2; RFC 9113, 8.2.2.
  static constexpr auto names = std::to_array<std::string_view>(
      {"connection", "content-length", "host", "http2-settings", "keep-alive",
       "proxy-authorization", "proxy-connection", "te", "transfer-encoding", "upgrade"});
  return std::ranges::any_of(
      names, [&](std::string_view known) { return sys::equals_ignoring_case(name, known); });
}

bool has_token(std::string_view list, std::string_view token) {
  while (!list.empty()) {
    const std::size_t end = std::min(list.find(','), list.size());
    if (sys::equals_ignoring_case(sys::trim(list.substr(0, end)), token)) return true;
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return false;
}

}  // namespace devbox::proxy
