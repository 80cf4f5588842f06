#include "proxy/operations/findings.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"

namespace devbox::proxy::operations {

namespace limits = config::limits;

void Words::add(std::string_view kind, std::string_view name) {
  if (name.empty() || name.size() > limits::operation_name_bytes)
    throw Unreadable(
        fmt::format("a name is empty, or over {} bytes", limits::operation_name_bytes));
  append(config::operation_word(kind, name));
}

void Words::add_all(const Words& other) {
  for (std::string_view rest = other.text_; !rest.empty();)
    append(std::string(config::take_word(rest)));
}

void Words::append(std::string word) {
  if (text_.empty()) {
    text_ = std::move(word);
    return;
  }
  if (std::string_view(text_).substr(0, text_.find(' ')) == word || !later_.insert(word).second)
    return;
  (text_ += ' ') += word;
  if (later_.size() >= limits::operations || text_.size() > limits::operation_list_bytes) {
    throw Unreadable(fmt::format("it has over {} operations, or their names are over {} bytes",
                                 limits::operations, limits::operation_list_bytes));
  }
}

}  // namespace devbox::proxy::operations
