#include "config/policy/operation.hpp"

#include <doctest/doctest.h>

#include "config/policy/hints.hpp"
#include "config/policy/network_policy.hpp"
#include "config/policy/operation_rules.hpp"
#include "sys/error.hpp"

namespace devbox::config {
namespace {

using Texts = std::vector<std::string>;

std::vector<Rule> rules(const Texts& texts) {
  std::vector<Rule> parsed;
  for (const std::string& text : texts) parsed.push_back(Rule::parse(text));
  return parsed;
}

struct Row {
  std::string method;
  std::string target;
  std::string words;
  const char* reason;
};

void check(const NetworkSettings& settings, std::initializer_list<Row> rows) {
  const NetworkPolicy policy(settings);
  const Host host = Host::parse("api.a.test").value();
  for (const Row& row : rows) {
    INFO(row.method, " ", row.target, " ", row.words);
    const Access access{Protocol::https, host,       443,
                        row.method,      row.target, Operations::named(row.words, row.method)};
    CHECK(std::string(name(policy.evaluate(access).reason)) == row.reason);
  }
}

TEST_CASE("a rule with operations has one spelling") {
  for (const auto& [written, canonical] :
       std::initializer_list<std::pair<const char*, std::string>>{
           {"a.test/mcp tool:list_*", "a.test/mcp tool:list_*"},
           {" post\thttps://A.test/mcp?key=1  Tool:a**\tMCP:prompts/get ",
            "POST https://a.test/mcp tool:a* mcp:prompts/get"},
           {"a.test graphql:Mutation.createIssue", "a.test graphql:mutation.createIssue"},
           {"a.test graphql:query.repository/A/B", "a.test graphql:query.repository/a/b"},
           {"a.test/r.git push:refs/heads/main delete:refs/tags/*",
            "a.test/r.git push:main delete:refs/tags/*"},
           {"a.test push:refs/heads/refs/x", "a.test push:refs/heads/refs/x"},
           {"a.test tool:%61%20\xc3\xa9%2a%", "a.test tool:a%20%C3%A9%2A%25"},
           {"tool:8080", "tool:8080"},
           {"GET, POST push:80", "GET,POST push:80"},
           {"intranet tool:a", "intranet tool:a"}}) {
    CHECK(Rule::parse(written).canonical() == canonical);
    CHECK(Rule::parse(canonical).canonical() == canonical);
  }
  CHECK(Rule::parse("a.test/mcp?key=1 tool:a").text == "a.test/mcp tool:a");
}

TEST_CASE("an operation that would not do what it says is refused") {
  for (const std::string text :
       {"tool:a", "a.test tool:", "a.test tool: a", "a.test tools:a", "a.test tool:a b",
        "a.test tool:a,b", "a.test tool:{a}", "a.test tool:a push:b", "a.test graphql:createIssue",
        "a.test graphql:query.", "a.test graphql:query.a.b", "a.test graphql:query/a",
        "a.test mcp:tools/call", "tcp://a.test:22 push:main", "GET a.test/r push:main"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(Rule::parse(text), sys::Error);
  }
  CHECK_THROWS_AS(Rule::parse("a.test tool:" + std::string(2000, 'x')), sys::Error);
}

TEST_CASE("a deny's pattern is read more broadly than an allow's") {
  struct Match {
    std::string pattern;
    std::string word;
    bool allows;
    bool denies;
  };
  for (const Match& row : std::initializer_list<Match>{
           {"tool:list_*", "tool:list_a/b", true, true},
           {"tool:list_*", "tool:LIST_a", false, true},
           {"tool:*", "mcp:resources/read", false, false},
           {"push:agent/*", "push:agent/a/b", true, true},
           {"push:agent/*", "push:agent", false, false},
           {"push:main", "delete:main", false, true},
           {"delete:main", "push:main", false, false},
           {"push:*", "push:refs/tags/v1", false, true},
           {"push:*", "push:(refs)", false, false},
           {"push:refs/*", "push:main", true, true},
           {"push:refs/tags/*", "push:refs/heads/refs/tags/v1", false, false},
           {"graphql:query", "graphql:query.a", true, true},
           {"graphql:query", "graphql:mutation.query", false, false},
           {"graphql:*", "graphql:mutation.a", true, true},
           {"graphql:mutation.add", "graphql:mutation.addStar", false, false},
           {"graphql:query.repository", "graphql:query.repository/a/b", true, true},
           {"graphql:query.repository/a/*", "graphql:query.repository/a/b", true, true},
           {"graphql:query.repository/a/b", "graphql:query.repository/a/c", false, false},
           {"graphql:query.repository/a/b", "graphql:query.repository", false, true}}) {
    INFO(row.pattern, " ", row.word);
    CHECK(OperationPattern(row.pattern, false).matches(row.word) == row.allows);
    CHECK(OperationPattern(row.pattern, true).matches(row.word) == row.denies);
  }
}

TEST_CASE("every operation needs an allow, and the handshake comes with any") {
  check({.mode = Mode::allow,
         .allow = rules({"api.a.test/v1 tool:a", "*.a.test/v* tool:b", "api.a.test graphql:query",
                         "api.a.test/r push:x"})},
        {{"POST", "/v1", "tool:a tool:b mcp:initialize", "allow_rule"},
         {"POST", "/v2", "tool:a", "no_rule"},
         {"POST", "/v1/", "tool:a", "allow_rule"},
         {"POST", "/v1", "tool:a tool:c", "no_rule"},
         {"POST", "/v1", "mcp:resources/read", "no_rule"},
         {"GET", "/v1", "mcp:(stream)", "allow_rule"},
         {"GET", "/v1", "", "no_rule"},
         {"PUT", "/v1", "tool:a", "no_rule"},
         {"POST", "/v1", "", "unreadable_operation"},
         {"POST", "/v1", "tool:a tool:a…", "unreadable_operation"},
         {"POST", "/v1", "graphql:query.a", "unreadable_operation"},
         {"POST", "/v1%2f..%2fadmin", "tool:b", "ambiguous_path"},
         {"POST", "/graphql", "graphql:query.a", "allow_rule"},
         {"POST", "/", "graphql:query.a", "allow_rule"},
         {"POST", "/repos/a/forks", "graphql:query.a", "no_rule"},
         {"GET", "/r.git/info/refs", "push:(refs)", "allow_rule"},
         {"POST", "/r/git-receive-pack", "push:x", "allow_rule"},
         {"POST", "/r/git-receive-pack", "push:x delete:x", "no_rule"},
         {"POST", "/r/git-upload-pack", "push:x", "no_rule"}});
}

TEST_CASE("one denied operation beats every allow, at each spelling of the endpoint") {
  check({.mode = Mode::all,
         .allow = rules({"api.a.test", "api.a.test/mcp tool:drop"}),
         .deny = rules({"api.a.test/mcp tool:drop", "api.a.test/r.git push:main"})},
        {{"POST", "/mcp", "tool:a", "allow_rule"},
         {"POST", "/mcp", "tool:a tool:drop", "deny_rule"},
         {"PUT", "//MCP/x", "tool:drop", "deny_rule"},
         {"POST", "/mcp.json", "tool:drop", "deny_rule"},
         {"POST", "/mcp", "", "unreadable_operation"},
         {"POST", "/mcp2", "", "allow_rule"},
         {"POST", "/r/git-receive-pack", "push:main", "deny_rule"},
         {"POST", "/r/.git/git-receive-pack", "push:main", "deny_rule"},
         {"POST", "/R.git/git-receive-pack/", "delete:main", "deny_rule"},
         {"POST", "/r.git/git-upload-pack", "", "allow_rule"}});

  const NetworkPolicy policy({.mode = Mode::all, .deny = rules({"a.test push:main"})});
  CHECK(policy.evaluate({Protocol::tcp, Host::parse("a.test").value(), 22}).reason ==
        Reason::not_inspectable);
}

TEST_CASE("a deny of pushes holds however it spells the repository") {
  for (const std::string path : {"/r", "/r/", "/r/*", "/r.git/", "/r.git/*", "/r.git/**", "/*"}) {
    CAPTURE(path);
    check({.mode = Mode::all, .deny = rules({"api.a.test" + path + " push:main"})},
          {{"POST", "/r/git-receive-pack", "push:main", "deny_rule"},
           {"POST", "/r.git/git-receive-pack", "push:main", "deny_rule"},
           {"POST", "/r.git/git-receive-pack", "push:x", "mode_all"}});
  }
}

TEST_CASE("a deny of all branches leaves tags") {
  check({.mode = Mode::all, .deny = rules({"api.a.test push:refs/heads/*"})},
        {{"POST", "/r/git-receive-pack", "push:a/b", "deny_rule"},
         {"POST", "/r/git-receive-pack", "push:refs/tags/v1", "mode_all"}});
}

TEST_CASE("a wider allow is noted at any place that a rule is for") {
  const auto notes = [](const Texts& allow) { return notes_on_wider_rules(rules(allow)).size(); };
  CHECK(notes({"a.test tool:a", "a.test/mcp"}) == 1);
  CHECK(notes({"a.test graphql:query", "POST a.test/graphql"}) == 1);
  CHECK(notes({"a.test/r push:x", "GET,POST a.test/r.git/**"}) == 1);
  CHECK(notes({"a.test/r push:x", "GET a.test", "a.test/r/info/refs", "a.test/s.git/**"}) == 0);
}

TEST_CASE("a ceiling with operations holds under a wider allow") {
  check({.mode = Mode::all, .ceiling = rules({"api.a.test/mcp tool:a"})},
        {{"POST", "/mcp", "tool:a", "mode_all"},
         {"POST", "/mcp", "tool:b", "max_allow"},
         {"POST", "/mcp", "", "unreadable_operation"}});
}

TEST_CASE("a hint allows the operations of its request and no others") {
  const Host host = Host::parse("a.test").value();
  for (const std::string& name : Texts{"a b", "*", "(x)", "a,b?", "['|\"]", "100%", "\xff"}) {
    const std::string word = operation_word("tool", name);
    Access access{Protocol::https, host,         443,
                  "POST",          "/mcp?key=1", Operations::named(word, "POST")};
    const NetworkPolicy policy({.mode = Mode::allow, .allow = rules({hint_for(access, true)})});
    CHECK(policy.evaluate(access).allowed);
    access.operations.words = "tool:other";
    CHECK(!policy.evaluate(access).allowed);
  }
}

}  // namespace
}  // namespace devbox::config
