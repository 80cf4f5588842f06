#include "config/agents/shell_words.hpp"

#include <utility>

namespace devbox::config {

std::vector<std::string> shell_words(std::string_view command) {
  std::vector<std::string> words;
  std::string word;
  bool is_output = false;
  const auto end_word = [&] {
    if (!word.empty() && !std::exchange(is_output, false)) words.push_back(word);
    word.clear();
  };
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    if (c == '\\' && quote != '\'' && at + 1 < command.size()) {
      word += command[++at];
    } else if ((c == '"' || c == '\'') && (quote == 0 || quote == c)) {
      quote = quote == 0 ? c : '\0';
    } else if (quote != 0 || std::string_view(" \t\r\n;|&()<>`").find(c) == command.npos) {
      word += c;
    } else {
      end_word();
      is_output |= c == '>';
    }
  }
  end_word();
  return words;
}

}  // namespace devbox::config
