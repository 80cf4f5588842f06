#include "proxy/operations/graphql_document.hpp"

#include <fmt/core.h>

#include <map>
#include <set>
#include <utility>

#include "config/limits.hpp"
#include "proxy/operations/findings.hpp"
#include "proxy/operations/graphql_lexer.hpp"

namespace devbox::proxy::operations {
namespace {

namespace limits = config::limits;
using Kind = Token::Kind;
using Text = std::string_view;

/// The top of an operation or a fragment.
struct Selections {
  std::vector<RootField> fields;
  std::vector<Text> spreads;
};

/// Follows the grammar of executable documents (sections 2.2 to 2.12 of the specification).
class Parser {
 public:
  Parser(Text document, std::size_t& steps) : rest_(document), steps_(steps) {}

  std::vector<RootField> run() {
    while (next_.kind != Kind::end) definition();
    if (operations_.empty()) throw Unreadable("its document has no operation");
    std::vector<RootField> fields;
    for (const auto& [type, selections] : operations_) collect(type, selections, fields);
    return fields;
  }

 private:
  /// Counts one level of brackets for as long as it lives.
  struct Level {
    explicit Level(std::size_t& levels) : depth(++levels) {
      if (depth > limits::graphql_depth)
        throw Unreadable(fmt::format("its document is over {} levels deep", limits::graphql_depth));
    }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth; }

    std::size_t& depth;
  };

  [[noreturn]] static void fail() { throw Unreadable("its document is not valid GraphQL"); }

  void spend(std::size_t steps = 1) {
    if (steps > steps_) {
      throw Unreadable(fmt::format("it has over {} root fields, arguments and fragments",
                                   limits::graphql_steps));
    }
    steps_ -= steps;
  }

  Token advance() { return std::exchange(next_, take_token(rest_)); }
  bool sees(Text mark) const { return next_.kind == Kind::mark && next_.text == mark; }
  bool skips(Text mark) {
    if (!sees(mark)) return false;
    advance();
    return true;
  }
  void expect(Text mark) {
    if (!skips(mark)) fail();
  }
  Text name() {
    if (next_.kind != Kind::name) fail();
    return advance().text;
  }
  void skip_description() {
    if (next_.kind == Kind::string || next_.kind == Kind::block_string) advance();
  }

  void definition() {
    spend();
    skip_description();
    const Text keyword = sees("{") ? "query" : name();
    Selections* top = nullptr;
    if (keyword == "fragment") {
      const auto [entry, is_new] = fragments_.try_emplace(name());
      if (!is_new) throw Unreadable("its document has two fragments of one name");
      if (entry->first == "on" || name() != "on") fail();
      name();
      top = &entry->second;
    } else if (keyword == "query" || keyword == "mutation" || keyword == "subscription") {
      if (next_.kind == Kind::name) advance();
      if (skips("(")) variables();
      top = &operations_.emplace_back(keyword, Selections()).second;
    } else {
      fail();
    }
    directives();
    selection_set(top);
  }

  void variables() {
    while (!skips(")")) {
      skip_description();
      expect("$");
      name();
      expect(":");
      type();
      if (skips("=")) value();
      directives();
    }
  }

  void type() {
    const Level level(depth_);
    if (skips("[")) {
      type();
      expect("]");
    } else {
      name();
    }
    skips("!");
  }

  Argument value(bool in_list = false) {
    const Level level(depth_);
    if (skips("$")) return {.variable = name()};
    if (skips("[")) {
      while (!skips("]")) value(true);
    } else if (skips("{")) {
      while (!skips("}")) argument();
    } else if (const Token token = advance(); token.kind == Kind::end || token.kind == Kind::mark) {
      fail();
    } else if (token.kind == Kind::block_string && in_list && token.text.find('"') != Text::npos) {
      // To a server from before block strings, this is several items and whatever follows them.
      throw Unreadable("a block string in a list has a quote");
    } else if (token.kind == Kind::string && token.text.find('\\') == Text::npos) {
      return {.text = token.text};
    }
    return {};
  }

  Argument argument() {
    const Text called = name();
    expect(":");
    Argument given = value();
    given.name = called;
    return given;
  }

  void arguments(std::vector<Argument>* kept) {
    if (!skips("(")) return;
    while (!skips(")")) {
      const Argument given = argument();
      if (kept == nullptr) continue;
      spend();
      kept->push_back(given);
    }
  }

  void directives() {
    while (skips("@")) {
      name();
      arguments(nullptr);
    }
  }

  /// Returns whether it has only fields without selections. `top` is null below the root.
  bool selection_set(Selections* top) {
    const Level level(depth_);
    expect("{");
    if (sees("}")) fail();
    bool is_flat = true;
    while (!skips("}")) {
      if (top != nullptr) spend();
      if (skips("...")) {
        fragment(top);
        is_flat = false;
      } else if (field(top)) {
        is_flat = false;
      }
    }
    return is_flat;
  }

  /// Returns whether it has selections.
  bool field(Selections* top) {
    RootField found{.name = name()};
    if (skips(":")) found.name = name();
    arguments(top != nullptr ? &found.arguments : nullptr);
    directives();
    const bool selects = sees("{");
    if (selects) found.is_flat = selection_set(nullptr);
    if (top != nullptr) top->fields.push_back(std::move(found));
    return selects;
  }

  void fragment(Selections* top) {
    const Text word = next_.kind == Kind::name ? name() : "";
    if (word == "on") name();
    directives();
    if (word.empty() || word == "on") {
      selection_set(top);
    } else if (top != nullptr) {
      top->spreads.push_back(word);
    }
  }

  void collect(Text type, const Selections& operation, std::vector<RootField>& fields) {
    std::set<Text> followed;
    for (std::vector<const Selections*> open{&operation}; !open.empty();) {
      const Selections& selections = *open.back();
      open.pop_back();
      for (const RootField& field : selections.fields) {
        spend(1 + field.arguments.size());
        fields.emplace_back(field).type = type;
      }
      for (const Text spread : selections.spreads) {
        spend();
        const auto fragment = fragments_.find(spread);
        if (fragment == fragments_.end()) throw Unreadable("its document lacks a fragment");
        if (followed.insert(spread).second) open.push_back(&fragment->second);
      }
    }
  }

  Text rest_;
  std::size_t& steps_;
  Token next_ = take_token(rest_);
  std::size_t depth_ = 0;
  std::vector<std::pair<Text, Selections>> operations_;
  std::map<Text, Selections> fragments_;
};

}  // namespace

std::vector<RootField> root_fields(Text document, std::size_t& steps) {
  return Parser(document, steps).run();
}

}  // namespace devbox::proxy::operations
