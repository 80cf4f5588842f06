#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "workspace/rules/place.hpp"

namespace devbox::workspace {

/// One line of a file of settings, or several if a value goes on. All are views into the file.
struct SettingLine {
  std::string_view text;
  std::string_view ending;
  std::string_view key;    ///< Empty if it sets nothing. In a list or a map, the last one seen.
  std::string_view value;  ///< Without its quotes.
  bool quoted = false;
  bool in_block = false;  ///< Within a here-document or a block comment.
};

/// Splits a dotenv, INI, flat YAML or tfvars file. A line that may be part of a value is never
/// taken for a setting. A byte order mark is left out.
std::vector<SettingLine> setting_lines(Secret format, std::string_view content);

/// The values that `text` sets, by their keys. Empty unless it is in dotenv form. It may be cut
/// off.
std::map<std::string_view, std::string_view> dotenv_settings(std::string_view text);

/// Where the quote that `text` starts with closes, if it does.
std::size_t closing_quote(std::string_view text);

}  // namespace devbox::workspace
