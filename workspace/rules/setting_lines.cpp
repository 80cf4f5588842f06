#include "workspace/rules/setting_lines.hpp"

#include <algorithm>

#include "sys/text.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_variable_name(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](char c) {
    const char lower = sys::to_lower(c);
    return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '.' ||
           c == '-';
  });
}

std::size_t end_of_line(std::string_view text, std::size_t from) {
  const std::size_t end = std::min(text.find('\n', from), text.size());
  return end > from && text[end - 1] == '\r' ? end - 1 : end;
}

/// Where the key of `line` ends, or `npos` if it sets nothing.
std::size_t find_sign(Secret format, std::string_view line) {
  if (sys::trim(line).find_first_of("#;") == 0) return npos;
  const std::size_t equals = line.find('=');
  if (format == Secret::dotenv) return equals;
  const std::size_t colon = line.find(": ");
  return colon != npos || equals != npos ? std::min(equals, colon) : line.find(':');
}

/// Takes the value that starts at `start` of `rest`. Returns where its last line ends.
std::size_t read_value(SettingLine& line, std::string_view rest, std::size_t start) {
  std::size_t end = end_of_line(rest, start);
  if (start < end && std::string_view("\"'`").find(rest[start]) != npos) {
    // A quote that never closes takes the rest of the file, and so does one with more after it.
    const std::size_t close = closing_quote(rest.substr(start));
    end = close == npos ? rest.size() : end_of_line(rest, start + close);
    const std::string_view after =
        close == npos ? "" : sys::trim(rest.substr(start + close + 1, end - start - close - 1));
    line.quoted = close != npos && (after.empty() || after.starts_with('#'));
    line.value = line.quoted ? rest.substr(start + 1, close - 1) : rest.substr(start, end - start);
    return end;
  }
  const auto goes_on = [&] {
    const std::string_view so_far = rest.substr(start, end - start);
    return so_far.ends_with('\\') ||
           (so_far.starts_with("-----BEGIN") && so_far.find("-----END") == npos);
  };
  for (std::size_t lines = 0; end < rest.size() && goes_on(); ++lines) {
    // The search for the block's end starts over for each line.
    constexpr std::size_t most_lines = 1000;
    const std::size_t next = std::min(rest.find('\n', end), rest.size() - 1) + 1;
    end = lines == most_lines ? rest.size() : end_of_line(rest, next);
  }
  line.value = rest.substr(start, end - start);
  line.value = line.value.substr(0, line.value.find(" #"));
  line.value = line.value.substr(0, line.value.find_last_not_of(" \t") + 1);
  return end;
}

/// Returns where the setting at the start of `rest` ends, or else its first line.
std::size_t read_setting(Secret format, SettingLine& line, std::string_view rest) {
  const std::string_view first = rest.substr(0, end_of_line(rest, 0));
  const std::size_t sign = find_sign(format, first);
  if (sign == npos) return first.size();
  std::string_view key = sys::trim(first.substr(0, sign));
  if (key.starts_with("export ")) key = sys::trim(key.substr(7));
  const std::size_t start = std::min(first.find_first_not_of(" \t", sign + 1), first.size());
  // A stray line of base64 ends in "=" too, but is not in one case as a key is.
  const bool mixed = key != sys::lowercase(key) && key.find('_') == npos &&
                     std::ranges::any_of(key, [](char c) { return c >= 'a'; });
  const bool padding =
      first.find_first_not_of('=', start) == npos && (mixed || start < first.size());
  if (key.empty() || (format == Secret::dotenv && (!is_variable_name(key) || padding)))
    return first.size();
  // A key is shown as it is.
  if (holds_token(key) || first.substr(sign).starts_with("://")) return first.size();
  line.key = key;
  return read_value(line, rest, start);
}

SettingLine take_line(Secret format, std::string_view& content) {
  SettingLine line;
  const std::size_t end =
      format == Secret::strings ? end_of_line(content, 0) : read_setting(format, line, content);
  const std::size_t next = std::min(content.find('\n', end), content.size() - 1) + 1;
  line.text = content.substr(0, end);
  line.ending = content.substr(end, next - end);
  content.remove_prefix(next);
  return line;
}

/// Follows the here-documents and block comments of a tfvars file.
class Blocks {
 public:
  void read(SettingLine& line) {
    const std::string_view text = sys::trim(line.text);
    if (!end_.empty()) {
      const bool ends = end_ == "*/" ? text == end_ || text.ends_with(end_) : text == end_;
      line.in_block = text != end_;
      line.key = key_;
      if (ends) end_ = {};
      return;
    }
    std::string_view key = sys::trim(text.substr(0, text.find_first_of("=:")));
    if (key.size() > 2 && key.starts_with('"')) key = key.substr(1, key.size() - 2);
    if (text.find_first_of("=:") != npos && is_variable_name(key)) key_ = key;
    line.key = key_;
    if (const std::size_t at = text.rfind("<<"); at != npos) {
      const std::string_view word = text.substr(at + (text.substr(at).starts_with("<<-") ? 3 : 2));
      if (is_variable_name(word)) end_ = word;
    }
    if (text.starts_with("/*") && text.find("*/") == npos) end_ = "*/";
  }

 private:
  std::string_view key_;
  std::string_view end_;
};

}  // namespace

std::size_t closing_quote(std::string_view text) {
  for (std::size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == text[0]) return i;
  }
  return npos;
}

std::vector<SettingLine> setting_lines(Secret format, std::string_view content) {
  if (content.starts_with(byte_order_mark)) content.remove_prefix(byte_order_mark.size());
  std::vector<SettingLine> lines;
  Blocks blocks;
  while (!content.empty()) {
    lines.push_back(take_line(format, content));
    if (format == Secret::strings) blocks.read(lines.back());
  }
  return lines;
}

std::map<std::string_view, std::string_view> dotenv_settings(std::string_view text) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::map<std::string_view, std::string_view> settings;
  // Most files are something else, and are known so by their first line.
  while (!text.empty()) {
    const SettingLine line = take_line(Secret::dotenv, text);
    const std::string_view trimmed = sys::trim(line.text);
    if (line.key.empty() && !trimmed.empty() && !trimmed.starts_with('#') && !line.ending.empty())
      return {};
    if (!line.value.empty()) settings[line.key] = line.value;
  }
  return settings;
}

}  // namespace devbox::workspace
