#include "proxy/operations/graphql.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/operations/content.hpp"
#include "proxy/operations/github.hpp"
#include "sys/digest.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {
namespace {

using Kind = Outline::Kind;
using Text = std::string_view;

constexpr Text form_type = "application/x-www-form-urlencoded";
constexpr std::array<Text, 4> members{"query", "variables", "operationName", "extensions"};
/// Folded: the parameters that say what to run, those for a stored document among them.
constexpr auto deciding_parameters = std::to_array<Text>(
    {"query", "variables", "extensions", "operationname", "operations", "id", "docid", "documentid",
     "queryid", "operationid", "hash", "queryhash", "sha256hash"});

Unreadable stored_document() {
  return Unreadable("it may run a document that the server has stored");
}

/// ASP.NET reads "%u000A" as a line feed, which ends a comment. Others leave it as it is.
void refuse_wide_escapes(Text written) {
  if (written.find("%u") != Text::npos || written.find("%U") != Text::npos)
    throw Unreadable("a parameter has a %u escape");
}

/// The parameters that say what to run, as if they had come as JSON.
Outline parameters_of(Text form) {
  Outline request{Kind::object};
  const bool has_semicolon = form.find(';') != Text::npos;
  while (!form.empty()) {
    const Text pair = form.substr(0, form.find_first_of("&;"));
    form.remove_prefix(std::min(pair.size() + 1, form.size()));
    const Text written = pair.substr(0, pair.find('='));
    if (written.size() < pair.size()) refuse_wide_escapes(written);
    std::string name = form_decoded(written);
    if (std::ranges::count(deciding_parameters, folded(name)) == 0) continue;
    if (has_semicolon) throw Unreadable("some servers would split its parameters at a semicolon");
    refuse_wide_escapes(pair);
    if (request.items.size() == members.size()) throw Unreadable("a parameter is repeated");
    std::string value = form_decoded(pair.substr(std::min(written.size() + 1, pair.size())));
    const bool is_json = name == "variables" || name == "extensions";
    Outline member{is_json ? Kind::null : Kind::string};
    if (is_json && !value.empty()) member = Outline::of(value, 2);
    if (!is_json) member.text = std::move(value);
    member.name = std::move(name);
    request.items.push_back(std::move(member));
  }
  return request;
}

class Reader {
 public:
  explicit Reader(Findings& found) : found_(found) {}

  void read_request(const Outline& request) {
    if (request.kind != Kind::object) throw Unreadable("its body is not a GraphQL request");
    for (const Outline& member : request.items) {
      if (member.kind != Kind::null && std::ranges::count(members, member.name) == 0)
        throw Unreadable("it has more than query, variables, operationName and extensions");
    }
    const std::string* document = request.find_text("query");
    if (const Outline* extensions = request.find("extensions")) check(*extensions, document);
    if (document == nullptr) throw stored_document();
    const Outline* variables = request.find("variables");
    read_document(*document,
                  variables != nullptr && variables->kind == Kind::object ? variables : nullptr);
  }

  void read_document(Text document, const Outline* variables) {
    ++found_.documents;
    for (const RootField& field : root_fields(document, steps_)) {
      const std::string subject = github_subject(field, variables);
      found_.words.add("graphql", fmt::format("{}.{}{}{}", field.type, field.name,
                                              subject.empty() ? "" : "/", subject));
    }
  }

 private:
  /// A server that knows a persisted query's hash need not look at the document beside it.
  void check(const Outline& extensions, const std::string* document) {
    if (extensions.kind != Kind::object && extensions.kind != Kind::null) throw stored_document();
    for (const Outline& extension : extensions.items) {
      if (extension.name != "persistedQuery" && extension.name != "clientLibrary")
        throw stored_document();
    }
    const Outline* persisted = extensions.find("persistedQuery");
    if (persisted == nullptr) return;
    if (document == nullptr) {
      found_.lacks_document = true;
      return;
    }
    const std::string* hash = persisted->find_text("sha256Hash");
    if (hash == nullptr || *hash != sys::sha256_hex(*document)) throw stored_document();
  }

  Findings& found_;
  std::size_t steps_ = config::limits::graphql_steps;
};

void read_body(const Head& head, Text body, Findings& found) {
  const std::string type = media_type(head);
  const bool is_json = type == "application/json" || type == "application/graphql+json";
  const bool is_document = type == "application/graphql";
  if (!is_json && !is_document && type != form_type && type != "text/plain" && !type.empty())
    throw Unreadable("its Content-Type is none of GraphQL's");
  Reader reader(found);
  // GitHub reads JSON whatever the type is, and curl calls it a form. What starts with a letter
  // is no object to any parser of JSON, not even to one that skips comments.
  const char first = sys::to_lower(body[0]);
  const bool is_form = type == form_type && first >= 'a' && first <= 'z';
  if (!is_json) {
    const Outline form = parameters_of(body);
    if (is_form) return reader.read_request(form);
    if (!form.items.empty()) throw Unreadable("its body also reads as a form");
    if (is_document) return reader.read_document(body, nullptr);
  }
  const Outline root = Outline::of(body, 3);
  found.is_batch = root.kind == Kind::array;
  if (!found.is_batch) return reader.read_request(root);
  for (const Outline& request : root.items) reader.read_request(request);
}

}  // namespace

void read_graphql(const Head& head, Text body, Findings& found) {
  const Outline in_url = parameters_of(query_of(head.target));
  if (body.empty()) {
    if (!in_url.items.empty()) Reader(found).read_request(in_url);
    return;
  }
  // Clients repeat the operation's name there, for people who read logs.
  for (const Outline& parameter : in_url.items) {
    if (parameter.name != "operationName")
      throw Unreadable("both its URL and its body say what to run");
  }
  read_body(head, body, found);
}

}  // namespace devbox::proxy::operations
