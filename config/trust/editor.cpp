#include "config/trust/editor.hpp"

#include <algorithm>

namespace devbox::config {
namespace {

constexpr std::string_view space = " \t\r\n";

std::size_t start_of(const Json& item, const Json& container) {
  return container.kind == Json::Kind::object ? item.name_begin : item.begin;
}

class Editor {
 public:
  explicit Editor(const Document& document) : source_(document.source()) {
    if (source_.find("\r\n") != source_.npos) newline_ = "\r\n";
    const Json& root = document.root();
    if (!root.items.empty() && !indent_at(root.items[0].name_begin).empty()) {
      step_ = indent_at(root.items[0].name_begin);
    }
  }

  std::string append_root(std::span<const std::string_view> path, std::string_view item) const {
    const std::string gap = source_.empty() || source_.ends_with('\n') ? "" : newline_;
    return source_ + gap + "{" + newline_ + step_ + nested(path, item, &step_) + newline_ + "}" +
           newline_;
  }

  std::string append(const Json& container, std::span<const std::string_view> path,
                     std::string_view item) {
    const std::size_t close = container.end - 1;
    const std::size_t content_end = source_.find_last_not_of(space, close - 1) + 1;
    if (container.items.empty()) {
      const std::string outer = indent_at(container.begin);
      const std::string inner = outer + step_;
      const bool closes_own_line = source_.find('\n', content_end) < close;
      return source_.insert(content_end, newline_ + inner + nested(path, item, &inner) +
                                             (closes_own_line ? "" : newline_ + outer));
    }
    const Json& last = container.items.back();
    if (source_.find('\n', container.begin) > start_of(last, container)) {
      return source_.insert(last.end, ", " + nested(path, item, nullptr));
    }
    // A comment after the last item stays on that item's line.
    const std::string indent = indent_at(start_of(last, container));
    const bool trailing = has_comma(last.end, close);
    source_.insert(content_end,
                   newline_ + indent + nested(path, item, &indent) + (trailing ? "," : ""));
    return source_.insert(last.end, trailing ? "" : ",");
  }

  std::string remove(const Json& list, std::size_t index) {
    const Json& item = list.items[index];
    const std::size_t after = skip_blanks(item.end, list.end);
    const bool has_own_comma = source_[after] == ',';
    if (has_own_comma) source_.erase(after, 1);
    std::size_t start = item.begin;
    std::size_t end = source_.find_first_not_of(" \t", item.end);
    const std::size_t before = source_.find_last_not_of(" \t", start - 1);
    if (source_[end] == '\r' || source_[end] == '\n' || source_[end] == ']') start = before + 1;
    if (source_[before] == '\n' && source_.compare(end, newline_.size(), newline_) == 0) {
      end += newline_.size();
    }
    source_.erase(start, end - start);
    if (!has_own_comma && index > 0)
      source_.erase(skip_blanks(list.items[index - 1].end, start), 1);
    return source_;
  }

 private:
  std::string indent_at(std::size_t offset) const {
    const std::size_t line = source_.rfind('\n', offset) + 1;
    return source_.substr(line, source_.find_first_not_of(" \t", line) - line);
  }

  /// Between the last item and its bracket there is only space, comments and perhaps a comma.
  bool has_comma(std::size_t at, std::size_t close) const { return skip_blanks(at, close) < close; }

  /// Passes over space and comments.
  std::size_t skip_blanks(std::size_t at, std::size_t close) const {
    while ((at = source_.find_first_not_of(space, at)) < close && source_[at] == '/') {
      const bool block = source_[at + 1] == '*';
      at = block ? source_.find("*/", at + 2) + 2 : source_.find_first_of("\r\n", at);
    }
    return at;
  }

  /// The members along `path` around `item`. Without an indent, all on one line.
  std::string nested(std::span<const std::string_view> path, std::string_view item,
                     const std::string* indent) const {
    if (path.empty()) return json_string(item);
    std::string inside;
    if (indent == nullptr) {
      inside = nested(path.subspan(1), item, nullptr);
    } else {
      const std::string deeper = *indent + step_;
      inside = newline_ + deeper + nested(path.subspan(1), item, &deeper) + newline_ + *indent;
    }
    return json_string(path[0]) + (path.size() == 1 ? ": [" + inside + "]" : ": {" + inside + "}");
  }

  std::string source_;
  std::string newline_ = "\n";
  std::string step_ = "  ";
};

}  // namespace

std::string with_list_item(const Document& document, std::span<const std::string_view> path,
                           std::string_view item) {
  const Json* container = &document.root();
  if (container->end <= container->begin) return Editor(document).append_root(path, item);
  for (; !path.empty() && container->find(path[0]) != nullptr; path = path.subspan(1)) {
    container = container->find(path[0]);
  }
  return Editor(document).append(*container, path, item);
}

std::string without_list_item(const Document& document, const Json& list, std::size_t index) {
  return Editor(document).remove(list, index);
}

}  // namespace devbox::config
