#include "proxy/operations/request.hpp"

#include <doctest/doctest.h>

#include "config/limits.hpp"
#include "proxy/operations/git_push.hpp"

namespace devbox::proxy::operations {
namespace {

using config::Api;
using Table = std::initializer_list<std::pair<std::string, std::string>>;

constexpr const char* unreadable = "unreadable";

std::string words(Api api, const std::string& body, const char* type = "application/json",
                  const char* target = "/") {
  Head head{.method = "POST", .target = target, .length = body.size()};
  head.fields.add("Content-Type", type);
  config::ApiSet apis;
  apis.add(api);
  const Findings found = read_request(apis, head, body);
  CHECK(found.problem.empty() == found.read.has(api));
  return found.read.has(api) ? found.words.text() : unreadable;
}

void check(Api api, Table table, const char* type = "application/json") {
  for (const auto& row : table) {
    INFO(row.first.substr(0, 200));
    CHECK(words(api, row.first, type) == row.second);
  }
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_CASE("an MCP message is named by its method or tool, unless servers could differ on it") {
  const std::string call = R"({"method":"tools/call","params":)";
  check(Api::mcp, {{call + R"({"name":"a b","arguments":{"name":1,"name":2}}})", "tool:a%20b"},
                   {R"([{"method":"ping"},{"id":1,"result":{}},{"method":"ping"}])",
                    "mcp:ping mcp:(response)"},
                   {R"j({"method":"(stream)"})j", "mcp:%28stream%29"},
                   {call + R"({"name":"a","NAME":"b"}})", unreadable},
                   {call + R"({"name":"a","name\u0000x":"b"}})", unreadable},
                   {call + R"({"name":"a\u0000b"}})", unreadable},
                   {call + R"({"name":["a"]}})", unreadable},
                   {call + R"(["a"]})", unreadable},
                   {call + R"({"name":"a"},"param\u017f":{"name":"b"}})", unreadable},
                   {call + R"({"name":")" + std::string(301, 'a') + "\"}}", unreadable},
                   {R"({"method":"Tools/Call"})", unreadable},
                   {R"({"method":"ping","query":"mutation{a}"})", unreadable},
                   {R"([[{"method":"ping"}]])", unreadable},
                   {R"({"method":"ping"}//)", unreadable},
                   {"[" + repeated("0,", config::limits::operation_json_values) + "0]", unreadable},
                   {call + R"({"name":"a","x":)" + repeated("[", 1000) + repeated("]", 1000) + "}}",
                    "tool:a"}});
  CHECK(words(Api::mcp, R"({"method":"ping"})", "text/plain") == unreadable);
}

TEST_CASE("a GraphQL document is named by the root fields of all its operations") {
  check(Api::graphql,
        {{"{a:b{c} ...{d}}", "graphql:query.b graphql:query.d"},
         {"query mutation{query} subscription S{...F} fragment F on S{a ...F}",
          "graphql:query.query graphql:subscription.a"},
         {"{a{...F}} fragment F on A{b}", "graphql:query.a"},
         {"{...F}", unreadable},
         {"{a", unreadable},
         {"{}", unreadable},
         {"type A{a:Int}", unreadable},
         {"{a #\u2028b\n}", unreadable},
         {R"({a(x:"""a\\""")b(x:" """)})", unreadable},
         {R"({a(x:["""a"])b(x:["c"""])})", unreadable},
         {"{a(x:\"\n\")}", unreadable},
         {"{a} #&query=mutation{b}", unreadable},
         {repeated("{a", 100) + repeated("}", 100), "graphql:query.a"},
         {repeated("{a", 100'000), unreadable},
         {"{a(x:" + repeated("[", 100'000), unreadable},
         {repeated("{...F}", 200) + "fragment F on Q{" + repeated("a ", 200) + "}", unreadable}},
        "application/graphql");
}

TEST_CASE("GraphQL's parameters have one reading") {
  constexpr const char* form = "application/x-www-form-urlencoded";
  CHECK(words(Api::graphql, R"({"query":"{a}"})", form) == "graphql:query.a");
  CHECK(words(Api::graphql, R"(/*=&query={a}&*/{"query":"{b}"})", form) == unreadable);
  CHECK(words(Api::graphql, "", "", "/?page=2").empty());
  for (const char* target :
       {"/?query={a}&Query={b}", "/?query={a}&query[]={b}", "/?doc_id=1", "/?x=1;query={a}",
        "/?operationName=A", "/?%u0071uery={a}", "/?query={a%23%u000Ab%0A}"}) {
    CHECK(words(Api::graphql, "", "", target) == unreadable);
  }
  CHECK(words(Api::graphql, R"({"query":"{a}"})", "application/json", "/?variables={}") ==
        unreadable);
  CHECK(words(Api::graphql, R"({"query":"{a}"})", "multipart/form-data") == unreadable);
}

TEST_CASE("a field of GitHub's has a subject only where that is certain") {
  const auto search = [](const std::string& query) {
    return "{search(query:\"" + query + "\"){a}}";
  };
  check(Api::graphql,
        {{R"({repository(name:"B",owner:"A"){id}})", "graphql:query.repository/a/b"},
         {R"({repository(owner:"a",owner:"c",name:"b"){id}})", "graphql:query.repository"},
         {R"({repository(owner:"a/b",name:"c"){id}})", "graphql:query.repository"},
         {R"(query($o:String="a"){repository(owner:$o,name:"b"){id}})", "graphql:query.repository"},
         {"{viewer{login}}", "graphql:query.viewer/profile"},
         {"{viewer{gists{totalCount}}}", "graphql:query.viewer"},
         {"{viewer{...F}}", "graphql:query.viewer"},
         {search("( a OR b ) repo:a/b is:pr"), "graphql:query.search/a/b"},
         {search("repo:a/b OR c"), "graphql:query.search"},
         {search("NOT repo:a/b"), "graphql:query.search"},
         {search("-repo:a/b"), "graphql:query.search"},
         {search("( c OR repo:a/b )"), "graphql:query.search"},
         {search("repo:a/b repo:a/c"), "graphql:query.search"},
         {search("repo:a/b org:c"), "graphql:query.search"}},
        "application/graphql");
}

std::string packet(const std::string& line) {
  constexpr std::string_view digits = "0123456789abcdef";
  const std::size_t size = line.size() + 4;
  return std::string{'0', '0', digits[size / 16], digits[size % 16]} + line;
}

TEST_CASE("a push is named by its refs and options") {
  const std::string zero(64, '0');
  const std::string update = zero + " " + std::string(64, 'a') + " ";
  const std::string with_options = packet(update + "refs/heads/a" + '\0' + " push-options") +
                                   "0000" + packet("ci.skip") + packet("a=b") + "0000";
  check(Api::git, {{packet(update + "refs/heads/a") + packet(zero + " " + zero + " refs/tags/b\n") +
                        "0000PACK",
                    "push:a delete:refs/tags/b"},
                   {with_options, "push:a push-option:ci.skip push-option:a"},
                   {"0000", "push:(probe)"},
                   {"0000" + packet(update + "refs/heads/a") + "0000", unreadable},
                   {packet(update + "refs/heads/a"), unreadable},
                   {packet(update + "refs/heads/a") + "0001", unreadable},
                   {packet(update + "refs/heads/a b") + "0000", unreadable},
                   {packet(update + "refs/heads/a\r") + "0000", unreadable}});

  PushStart start;
  for (std::size_t size = 0; size <= with_options.size(); ++size)
    CHECK(start.is_in(with_options.substr(0, size)) == (size == with_options.size()));
}

}  // namespace
}  // namespace devbox::proxy::operations
