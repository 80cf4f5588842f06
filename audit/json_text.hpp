#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "audit/time.hpp"

namespace devbox::audit {

/// Appends `text` as the inside of a JSON string, in printable ASCII alone, so that it is inert in
/// a terminal too. A byte that is not UTF-8 becomes the four characters `\xNN`.
void append_escaped(std::string& out, std::string_view text);

/// Appends minified JSON, with what is not printable ASCII in its strings escaped.
void append_inert_json(std::string& out, std::string_view json);

/// Appends one JSON object to a buffer, and allocates nothing while that has room. Keys are
/// written as they are.
class JsonObject {
 public:
  explicit JsonObject(std::string& out) : out_(out) { out_ += '{'; }

  /// Writes the key, and returns the buffer for the caller to append the value.
  std::string& key(std::string_view name);
  JsonObject& text(std::string_view name, std::string_view value);
  JsonObject& texts(std::string_view name, std::span<const std::string> values);
  JsonObject& number(std::string_view name, std::uint64_t value);
  /// `value` divided by 1000, exactly.
  JsonObject& thousandths(std::string_view name, std::uint64_t value);
  JsonObject& time(std::string_view name, Time value);
  JsonObject& null(std::string_view name);
  void close() { out_ += '}'; }
  void close_line() { out_ += "}\n"; }

 private:
  std::string& out_;
  bool empty_ = true;
};

}  // namespace devbox::audit
