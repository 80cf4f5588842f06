#include "config/json.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "config/limits.hpp"
#include "sys/error.hpp"

namespace devbox::config {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

struct Span {
  std::size_t begin;
  std::size_t end;
  std::size_t inner = 0;  ///< For an opening bracket: the names and values directly inside.
};

/// Plain JSON with the offsets of the source, and where each name, scalar and bracket stands.
struct Scanned {
  std::string plain;
  std::vector<Span> tokens;
};

std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

std::size_t end_of_comment(const Document& document, std::size_t at) {
  const std::string& text = document.source();
  if (text[at + 1] == '/') return std::min(text.find_first_of("\r\n", at), text.size());
  const std::size_t close = text.find("*/", at + 2);
  if (close == text.npos) document.fail(at, "this comment never ends", "close it with */");
  return close + 2;
}

/// The parser reports no positions and takes no trailing commas, so this pass supplies both.
Scanned scan(const Document& document) {
  Scanned result{document.source(), {}};
  std::string& text = result.plain;
  std::size_t comma = text.npos;
  char previous = 0;
  std::vector<std::size_t> open;
  for (std::size_t at = text.starts_with(byte_order_mark) ? 3 : 0, end = 0; at < text.size();
       at = end) {
    const char c = text[at];
    end = at + 1;
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') continue;
    if (c == '/' && (text[end] == '/' || text[end] == '*')) {
      end = end_of_comment(document, at);
      text.replace(at, end - at, end - at, ' ');
      continue;
    }
    if ((c == ']' || c == '}') && comma != text.npos) text[comma] = ' ';
    comma = c == ',' && previous != '[' && previous != '{' ? at : text.npos;
    previous = c;
    if (c == ',' || c == ':') continue;
    if (!open.empty() && (c == ']' || c == '}')) {
      open.pop_back();
    } else if (!open.empty()) {
      ++result.tokens[open.back()].inner;
    }
    if (c == '[' || c == '{') open.push_back(result.tokens.size());
    if (c == '"') {
      end = end_of_string(text, at);
    } else if (std::string_view("[]{}").find(c) == text.npos) {
      end = std::min(text.find_first_of(" \t\r\n,:[]{}\"/", end), text.size());
    }
    result.tokens.push_back({at, end});
    // The parser stops here at the latest. What follows, as in 'a/**', may only look like a
    // comment.
    if (std::string_view("\"[]{}-0123456789tfn").find(c) == text.npos) break;
  }
  return result;
}

/// Builds the tree from the parser's events, each of which uses up one token.
class Builder : public nlohmann::json_sax<nlohmann::json> {
 public:
  Builder(const Document& document, const Scanned& scanned, Json& root)
      : document_(document), scanned_(scanned), root_(root) {}

  bool null() override { return scalar(Json::Kind::null); }
  bool boolean(bool /*value*/) override { return scalar(Json::Kind::boolean); }
  bool number_integer(number_integer_t /*value*/) override { return scalar(Json::Kind::number); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return scalar(Json::Kind::number); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return scalar(Json::Kind::number);
  }
  bool binary(binary_t& /*value*/) override { return false; }
  bool string(string_t& value) override {
    Json& json = add(Json::Kind::string);
    json.text = without_nul(std::move(value), json.begin);
    return true;
  }
  bool key(string_t& name) override {
    name_begin_ = next_token().begin;
    name_ = without_nul(name, name_begin_);
    if (!open_.back().names.insert(name).second) {
      document_.fail(name_begin_, fmt::format("the key \"{}\" is given twice", name),
                     "merge the two, or remove one");
    }
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return open(Json::Kind::object); }
  bool start_array(std::size_t /*size*/) override { return open(Json::Kind::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.erase(0, dash != cause.npos ? dash + 3 : cause.find("] ") + 2);
    // What was last read can be long, or part of a credential.
    cause.resize(std::min(cause.size(), cause.find("; last read")));
    std::size_t at = std::min(position - 1, scanned_.plain.size());
    if (next_ < scanned_.tokens.size()) at = std::min(at, scanned_.tokens[next_].begin);
    document_.fail(at, "not valid JSON: " + cause,
                   "use straight double quotes, commas between items, and // for comments");
  }

 private:
  struct Open {
    Json* json;
    std::unordered_set<std::string> names;
  };

  Span next_token() { return scanned_.tokens.at(next_++); }

  std::string without_nul(std::string text, std::size_t at) const {
    if (text.find('\0') != text.npos) document_.fail(at, "a string holds \\u0000", "remove it");
    return text;
  }

  Json& add(Json::Kind kind) {
    Json& json = open_.empty() ? root_ : open_.back().json->items.emplace_back();
    const Span span = next_token();
    json = {kind, {}, {}, std::exchange(name_, {}), name_begin_, span.begin, span.end};
    return json;
  }
  bool scalar(Json::Kind kind) {
    Json& json = add(kind);
    json.text = scanned_.plain.substr(json.begin, json.end - json.begin);
    return true;
  }
  bool open(Json::Kind kind) {
    Json& json = add(kind);
    if (open_.size() == limits::config_depth) {
      document_.fail(json.begin, fmt::format("nested deeper than {} levels", limits::config_depth));
    }
    json.items.reserve(scanned_.tokens[next_ - 1].inner / (kind == Json::Kind::object ? 2 : 1));
    open_.push_back({&json, {}});
    return true;
  }
  bool close() {
    open_.back().json->end = next_token().end;
    open_.pop_back();
    return true;
  }

  const Document& document_;
  const Scanned& scanned_;
  Json& root_;
  std::size_t next_ = 0;
  std::vector<Open> open_;
  std::string name_;
  std::size_t name_begin_ = 0;
};

}  // namespace

const Json* Json::find(std::string_view member) const {
  const auto found = std::ranges::find(items, member, &Json::name);
  return kind == Kind::object && found != items.end() ? &*found : nullptr;
}

std::string Json::dump() const {
  if (kind == Kind::string) return json_string(text);
  if (kind != Kind::array && kind != Kind::object) return text;
  std::string inner;
  for (const Json& item : items) {
    if (!inner.empty()) inner += ", ";
    if (kind == Kind::object) inner += json_string(item.name) + ": ";
    inner += item.dump();
  }
  return kind == Kind::array ? "[" + inner + "]" : "{" + inner + "}";
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Document::Document(std::string name, std::string source)
    : name_(std::move(name)), source_(std::move(source)) {
  line_starts_.push_back(0);
  for (const char* at = source_.c_str(); (at = std::strpbrk(at, "\r\n")) != nullptr; ++at) {
    if (at[0] == '\n' || at[1] != '\n')
      line_starts_.push_back(static_cast<std::size_t>(at + 1 - source_.c_str()));
  }
  // The parser would take a NUL for the end of the file, and ignore the rest.
  if (const std::size_t nul = source_.find('\0'); nul != source_.npos) {
    fail(nul, "the file is not UTF-8 text", "save it as UTF-8");
  }
  const Scanned scanned = scan(*this);
  root_.kind = Json::Kind::object;
  if (scanned.tokens.empty() && scanned.plain.find_first_of(",:") == std::string::npos) return;
  Builder builder(*this, scanned, root_);
  nlohmann::json::sax_parse(scanned.plain, &builder);
}

std::size_t Document::line_of(std::size_t offset) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(line_starts_, offset) -
                                  line_starts_.begin());
}

std::string Document::place(std::size_t offset) const {
  return line_starts_.empty() ? name_ : fmt::format("{}:{}", name_, line_of(offset));
}

void Document::fail(std::size_t offset, std::string_view cause, std::string remedy) const {
  std::string where = place(offset);
  if (!line_starts_.empty()) {
    const std::size_t start = line_starts_[line_of(offset) - 1];
    std::string_view before = std::string_view(source_).substr(start, offset - start);
    if (before.starts_with(byte_order_mark)) before.remove_prefix(byte_order_mark.size());
    where += fmt::format(
        ":{}", 1 + std::ranges::count_if(before, [](char c) { return (c & 0xc0) != 0x80; }));
  }
  throw sys::Error(fmt::format("{}: {}", where, cause), std::move(remedy));
}

}  // namespace devbox::config
