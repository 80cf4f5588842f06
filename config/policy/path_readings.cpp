#include "config/policy/path_readings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' ' || c == 0x7f; }

bool is_structural(char c) {
  return is_blank(c) || c == '%' || c == '\\' || c == ';' || c == '?' || c == '#' || c == '*';
}

std::optional<char> escape_at(Text path, std::size_t at) {
  if (path[at] != '%' || at + 2 >= path.size()) return std::nullopt;
  const auto value = sys::parse_number(path.substr(at + 1, 2), 16);
  return value ? std::optional(static_cast<char>(*value)) : std::nullopt;
}

/// Overlong UTF-8 and `%uXXXX` are decoded by few origins, each in its own way.
bool has_odd_encoding(Text path) {
  for (std::size_t at = 0; at + 1 < path.size(); ++at) {
    const auto lead = static_cast<unsigned char>(path[at]);
    const auto next = static_cast<unsigned char>(path[at + 1]);
    const bool overlong = lead == 0xc0 || lead == 0xc1 || (lead == 0xe0 && next < 0xa0) ||
                          (lead == 0xf0 && next < 0x90);
    if (overlong && (next & 0xc0) == 0x80) return true;
    if (lead == '%' && (next == 'u' || next == 'U') && at + 6 <= path.size() &&
        sys::parse_number(path.substr(at + 2, 4), 16)) {
      return true;
    }
  }
  return false;
}

template <typename Wanted>
std::string decode_if(Text path, Wanted wanted) {
  std::string result;
  for (std::size_t at = 0; at < path.size(); ++at) {
    const auto escaped = escape_at(path, at);
    // A decoded star would turn into a wildcard in a rule, and changes nothing in a request.
    const bool decode = escaped && *escaped != '*' && wanted(*escaped);
    result += decode ? *escaped : path[at];
    if (decode) at += 2;
  }
  return result;
}

template <typename Change>
std::string each_segment(Text path, Change change) {
  std::string result;
  for (const Text segment : sys::split(path.substr(1), '/')) (result += '/') += change(segment);
  return result;
}

std::string decode_all(Text path) {
  return decode_if(path, [](char) { return true; });
}

/// RFC 3986, 6.2.2.2: `%2e` becomes a dot while `%2f` stays.
std::string decode_harmless(Text path) {
  return decode_if(path, [](char c) { return c != '/' && !is_structural(c); });
}

/// RFC 3986, 5.2.4.
std::string resolve_dots(Text path) {
  std::string result;
  bool open = false;
  for (const Text segment : sys::split(path.substr(1), '/')) {
    open = segment == "." || segment == "..";
    if (segment == ".." && !result.empty()) result.resize(result.rfind('/'));
    if (!open) (result += '/') += segment;
  }
  return open ? result + '/' : result;
}

std::string merge_slashes(Text path) {
  std::string result;
  for (const char c : path) {
    if (c != '/' || !result.ends_with('/')) result += c;
  }
  return result;
}

/// Windows servers and WHATWG URL parsers.
std::string turn_backslashes(Text path) {
  std::string result(path);
  std::ranges::replace(result, '\\', '/');
  return result;
}

/// Servlet containers, for which `..;` is `..`.
std::string drop_parameters(Text path) {
  return each_segment(path, [](Text segment) { return segment.substr(0, segment.find(';')); });
}

/// Windows file names lose their final dots and spaces.
std::string trim_segments(Text path) {
  return each_segment(path, [](Text segment) {
    while (!segment.empty() && is_blank(segment.back())) segment.remove_suffix(1);
    const std::size_t last = segment.find_last_not_of(". ");
    return last == Text::npos ? segment : segment.substr(0, last + 1);
  });
}

/// WHATWG URL parsers, given a path that a proxy has decoded.
std::string drop_line_breaks(Text path) {
  std::string result(path);
  std::erase_if(result, [](char c) { return c == '\t' || c == '\r' || c == '\n'; });
  return result;
}

/// An application that parses the path as a URL takes `//name/rest` for a host and `/rest`.
std::string drop_authority(Text path) {
  if (!path.starts_with("//")) return std::string(path);
  const std::size_t rest = path.find('/', path.find_first_not_of('/'));
  return rest == Text::npos ? "/" : std::string(path.substr(rest));
}

template <char end>
std::string cut_at(Text path) {
  return std::string(path.substr(0, path.find(end)));
}

/// Servers apply any of these, in any order and more than once. Each keeps the leading slash.
constexpr std::array steps = {decode_all,       decode_harmless, resolve_dots,  merge_slashes,
                              turn_backslashes, drop_parameters, trim_segments, drop_line_breaks,
                              drop_authority,   cut_at<'?'>,     cut_at<'#'>,   cut_at<';'>,
                              cut_at<'\0'>};

}  // namespace

bool is_plain_path(Text path) {
  char previous = 0;
  for (const char c : path) {
    if (is_structural(c) || static_cast<unsigned char>(c) >= 0x80) return false;
    if (c == '/' && (previous == '/' || previous == '.')) return false;
    previous = c;
  }
  return path.starts_with('/') && previous != '.';
}

std::string spell_path(Text path, Stars stars) {
  std::string result;
  for (std::size_t at = 0; at < path.size(); ++at) {
    const auto escaped = escape_at(path, at);
    const char c = escaped.value_or(path[at]);
    const bool wildcard = c == '*' && !escaped && stars == Stars::wildcards;
    if ((is_structural(c) && !wildcard) || (escaped && c == '/')) {
      result += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    } else {
      result += c;
    }
    if (escaped) at += 2;
  }
  return result;
}

std::optional<std::vector<std::string>> path_readings(Text path, Stars stars) {
  if (!path.starts_with('/')) return std::nullopt;
  // Long paths get fewer readings, which bounds the work for one request.
  const std::size_t most = std::min(limits::path_readings, 4 * limits::head_bytes / path.size());
  std::vector<std::string> readings{std::string(path)};
  for (std::size_t done = 0; done < readings.size(); ++done) {
    if (is_plain_path(readings[done])) continue;
    if (has_odd_encoding(readings[done])) return std::nullopt;
    for (const auto step : steps) {
      std::string reading = step(readings[done]);
      if (std::ranges::find(readings, reading) != readings.end()) continue;
      if (readings.size() >= most) return std::nullopt;
      readings.push_back(std::move(reading));
    }
  }
  std::vector<std::string> spelled;
  for (const std::string& reading : readings) {
    std::string text = spell_path(reading, stars);
    if (std::ranges::find(spelled, text) == spelled.end()) spelled.push_back(std::move(text));
  }
  return spelled;
}

}  // namespace devbox::config
