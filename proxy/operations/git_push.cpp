#include "proxy/operations/git_push.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {
namespace {

using Text = std::string_view;

constexpr std::size_t length_digits = 4;
constexpr std::size_t longest_packet = 65520;
constexpr Text flush_packet = "0000";

struct Packet {
  enum Kind { incomplete, malformed, flush, data } kind;
  Text line = {};  ///< Without its line feed.
};

Packet take_packet(Text& body) {
  if (body.size() < length_digits) return {Packet::incomplete};
  const auto size = sys::parse_number(body.substr(0, length_digits), 16);
  if (!size || (*size != 0 && *size <= length_digits) || *size > longest_packet)
    return {Packet::malformed};
  if (*size > body.size()) return {Packet::incomplete};
  Text line = body.substr(0, std::max<std::size_t>(*size, length_digits));
  body.remove_prefix(line.size());
  line.remove_prefix(length_digits);
  if (line.ends_with('\n')) line.remove_suffix(1);
  return {*size == 0 ? Packet::flush : Packet::data, line};
}

/// Nothing at the flush that ends a list.
std::optional<Text> take_line(Text& body) {
  const Packet packet = take_packet(body);
  if (packet.kind == Packet::flush) return std::nullopt;
  if (packet.kind != Packet::data) throw Unreadable("its list of refs is malformed, or too long");
  return packet.line;
}

bool has_capability(Text line, Text name) {
  return line.find(name, std::min(line.find('\0'), line.size())) != Text::npos;
}

bool is_object_id(Text id) {
  return (id.size() == 40 || id.size() == 64) &&
         id.find_first_not_of("0123456789abcdefABCDEF") == Text::npos;
}

/// As git-check-ref-format has it. A server that is laxer could resolve "agent/../main".
bool is_ref(Text ref) {
  const auto is_barred = [](char c) {
    return static_cast<unsigned char>(c) <= ' ' || Text("\x7f~^:?*[\\").find(c) != Text::npos;
  };
  const auto is_component = [](Text part) {
    return !part.empty() && !part.starts_with('.') && !part.ends_with(".lock");
  };
  return ref.starts_with("refs/") && !ref.ends_with('.') && ref.find("..") == Text::npos &&
         ref.find("@{") == Text::npos && std::ranges::none_of(ref, is_barred) &&
         std::ranges::all_of(sys::split(ref, '/'), is_component);
}

void read_command(Text command, Findings& found) {
  const Text old_id = config::take_word(command);
  if (old_id == "push-cert") throw Unreadable("it is signed");
  const Text new_id = config::take_word(command);
  if (!is_object_id(old_id) || !is_object_id(new_id) || old_id.size() != new_id.size() ||
      !is_ref(command) || found.refs.size() == config::limits::operations) {
    throw Unreadable("its list of refs is malformed, or too long");
  }
  found.words.add(new_id.find_first_not_of('0') == Text::npos ? "delete" : "push", command);
  found.refs.emplace_back(command);
}

std::string packet_of(Text content) {
  return fmt::format("{:04x}{}", content.size() + length_digits, content);
}

std::string in_band(char band, Text content) {
  constexpr std::size_t piece = longest_packet - length_digits - 1;
  std::string packets;
  for (std::size_t at = 0; at < content.size(); at += piece)
    packets += packet_of(band + std::string(content.substr(at, piece)));
  return packets;
}

}  // namespace

bool PushStart::is_in(Text body) {
  for (Text rest = body.substr(scanned_);; scanned_ = body.size() - rest.size()) {
    const Packet packet = take_packet(rest);
    if (packet.kind == Packet::data) {
      awaits_options_ |= !in_options_ && has_capability(packet.line, "push-options");
    } else if (packet.kind == Packet::flush && std::exchange(awaits_options_, false)) {
      in_options_ = true;
    } else {
      return packet.kind != Packet::incomplete;
    }
  }
}

void read_push(const Head& head, Text body, Findings& found) {
  if (body.empty()) {
    if (head.target.ends_with("/info/refs?service=git-receive-pack"))
      found.words.add_step("push:(refs)");
    return;
  }
  bool has_options = false;
  while (auto line = take_line(body)) {
    if (line->starts_with("shallow ") && is_object_id(line->substr(line->find(' ') + 1))) continue;
    if (found.refs.empty()) {
      found.wants_report = has_capability(*line, "report-status");
      found.has_sideband = has_capability(*line, "side-band-64k");
      has_options = has_capability(*line, "push-options");
      line = line->substr(0, line->find('\0'));
    }
    read_command(*line, found);
  }
  // Before a large push, git tries its login with an empty one.
  if (found.refs.empty()) {
    if (head.length != flush_packet.size()) throw Unreadable("it names no ref");
    found.words.add_step("push:(probe)");
  }
  // Forges act on these: one of GitLab's merges the branch.
  while (const auto option = has_options ? take_line(body) : std::nullopt)
    found.words.add("push-option", option->substr(0, option->find('=')));
}

std::string push_rejection(const Findings& push, Text message, Text reason) {
  std::string report = packet_of("unpack ok\n");
  for (const std::string& ref : push.refs)
    report += packet_of(fmt::format("ng {} {}\n", ref, reason));
  report += flush_packet;
  if (!push.has_sideband) return report;
  return in_band('\2', message) + in_band('\1', report) + std::string(flush_packet);
}

}  // namespace devbox::proxy::operations
