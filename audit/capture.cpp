#include "audit/capture.hpp"

#include <algorithm>

#include "audit/json_text.hpp"
#include "audit/redact.hpp"
#include "config/limits.hpp"
#include "sys/decoder.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

bool is_text(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char c) { return c < '\t'; });
}

/// The first `most` bytes that `body` decodes to. Empty if it cannot be decoded.
std::string decoded(std::string_view body, std::string_view encoding, std::size_t most) try {
  if (encoding.empty() || encoding == "identity") return std::string(body);
  const auto coding = sys::coding_named(encoding);
  if (!coding) return {};
  std::string plain(most, '\0');
  std::span<char> room = plain;
  if (!sys::Decoder::make(*coding)->step(body, room)) return {};
  plain.resize(most - room.size());
  return plain;
} catch (const sys::Error&) {
  return {};
}

std::string censored(std::string text, const Censor& censor) {
  if (censor) censor(text);
  return text;
}

}  // namespace

void Capture::add_field(Side side, std::string_view name, std::string_view value) {
  Message& message = messages_.at(static_cast<std::size_t>(side));
  if (sys::equals_ignoring_case(name, "content-encoding")) message.encoding = sys::lowercase(value);
  const std::size_t bytes = message.field_bytes + name.size() + value.size();
  if (!headers_ || bytes > config::limits::captured_head_bytes) return;
  message.field_bytes = bytes;
  message.fields.emplace_back(name, value);
}

void Capture::add_body(Side side, std::string_view bytes) {
  Message& message = messages_.at(static_cast<std::size_t>(side));
  const std::size_t room = body_bytes_ - message.body.size();
  message.body += bytes.substr(0, room);
  message.cut = message.cut || bytes.size() > room;
}

void Capture::append_message(std::string& out, const Message& message, const Censor& censor) const {
  JsonObject object(out);
  if (headers_) {
    object.key("headers") += '[';
    for (const auto& [name, value] : message.fields) {
      out += out.back() == '[' ? "[\"" : ",[\"";
      append_escaped(out, censored(name, censor));
      append_escaped(out += "\",\"", redacted_field(name, censored(value, censor)));
      out += "\"]";
    }
    out += ']';
  }
  if (!message.body.empty()) {
    std::string body = decoded(message.body, message.encoding, body_bytes_ + 1);
    const bool cut = message.cut || body.size() > body_bytes_;
    // What cannot be read cannot be redacted.
    if (body.empty() || !is_text(body)) {
      object.null("body");
    } else {
      // Half a secret would be recognised by nothing.
      if (cut) body.resize(body.find_last_of(" \t\r\n\"'&,;<>") + 1);
      object.text("body", redacted_text(censored(std::move(body), censor)));
    }
    object.key("body_cut") += cut ? "true" : "false";
  }
  object.close();
}

void Capture::append_json(std::string& out, const Censor& censor) const {
  JsonObject object(out);
  append_message(object.key("request"), messages_[0], censor);
  append_message(object.key("response"), messages_[1], censor);
  object.close();
}

}  // namespace devbox::audit
