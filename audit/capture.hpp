#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "audit/writer.hpp"

namespace devbox::audit {

/// The header fields and the start of the bodies of one exchange, held until it ends.
class Capture {
 public:
  Capture(bool headers, std::size_t body_bytes) : headers_(headers), body_bytes_(body_bytes) {}

  void add_field(Side side, std::string_view name, std::string_view value);
  void add_body(Side side, std::string_view bytes);
  /// Appends a JSON object with everything redacted.
  void append_json(std::string& out, const Censor& censor) const;

 private:
  struct Message {
    std::vector<std::pair<std::string, std::string>> fields;
    std::size_t field_bytes = 0;
    std::string encoding;
    std::string body;
    bool cut = false;
  };

  void append_message(std::string& out, const Message& message, const Censor& censor) const;

  bool headers_;
  std::size_t body_bytes_;
  std::array<Message, 2> messages_;
};

}  // namespace devbox::audit
