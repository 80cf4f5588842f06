#include "config/schema/key.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

std::optional<Rule> read_limited_hosts(const Value& value) {
  if (sys::trim(value.name) == "*") return std::nullopt;
  const Json name{
      .kind = Json::Kind::string, .text = std::string(value.name), .begin = value.json.name_begin};
  const Value key{name, value.layer, value.key, value.name};
  Rule rule = types::read_rule(key);
  if (rule.scheme != Rule::Scheme::any || !rule.methods.empty() ||
      (!rule.path.empty() && rule.path != "/" && rule.path != "/**") ||
      sys::trim(value.name).find(' ') != std::string::npos) {
    key.fail("a budget is for whole hosts", "write HOST, *.HOST, HOST:PORT or *");
  }
  return rule;
}

void add_sent_limit(Draft& draft, const Value& value) {
  std::optional<Rule> hosts = read_limited_hosts(value);
  // For the other limits zero means none.
  if (value.size() == 0)
    value.fail("a budget of 0 allows nothing", R"(remove it, or use "network.deny")");
  draft.sent_limits.push_back(
      {std::move(hosts), value.size(), std::string(sys::trim(value.name)), value.source()});
}

}  // namespace

std::vector<Key> traffic_keys() {
  return {
      {"limits.sent.*",
       Who::anyone,
       {.schema = types::size.schema, .apply = add_sent_limit, .strictest = true},
       "The most that a run may send to these hosts together, such as \"10M\"."},
  };
}

}  // namespace devbox::config
