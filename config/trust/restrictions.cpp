#include "config/trust/restrictions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <set>
#include <span>

#include "config/limits.hpp"
#include "config/policy/operation.hpp"
#include "config/schema/merge.hpp"
#include "config/schema/untrusted.hpp"
#include "config/trust/saved_rules.hpp"
#include "sys/shortage.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Policies = std::vector<Json>;
using Text = std::string_view;

Json nested(Json value, const std::vector<Text>& names) {
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    value.name = *name;
    value = Json{Json::Kind::object, {}, {std::move(value)}};
  }
  return value;
}

/// A rule that devbox adds by itself gives way to some allows with operations, and would come back
/// without them. So such an allow restricts too, and counts as this deny. Empty for another.
std::string implied_deny(Text allow) try {
  constexpr const char* github_writes = "POST,PUT,PATCH,DELETE api.github.com";
  if (sys::lowercase(sys::trim(allow)).starts_with("@github-pr:")) return github_writes;
  if (sys::trim(allow).starts_with('@') || allow.find(':') == Text::npos) return {};
  Rule rule = Rule::parse(allow);
  const auto api = rule.operations.empty() ? std::nullopt : api_of(rule.operations[0]);
  if (api == Api::graphql && rule.covers(*Host::parse("api.github.com"))) return github_writes;
  if (api != Api::mcp) return {};
  rule.methods.clear();
  rule.operations = {"tool:*", "mcp:*"};
  return rule.canonical();
} catch (const sys::Error&) {
  return {};
}

/// `names` lead from the root to `value`, and `rest` from there to the key.
void collect_key(const Key& key, std::span<const Text> rest, const Json& value,
                 const std::vector<Text>& names, Policies& found) {
  if (rest.empty() && value.kind != Json::Kind::array && key.restricts(value))
    found.push_back(nested(value, names));
  for (const Json& item : value.items) {
    if (rest.empty()) {
      if (key.restricts(item)) found.push_back(nested({Json::Kind::array, {}, {item}}, names));
    } else if (rest[0] == "*" || rest[0] == item.name) {
      std::vector<Text> longer = names;
      longer.emplace_back(item.name);
      collect_key(key, rest.subspan(1), item, longer, found);
    }
  }
}

/// `place` leads from the root to `section`.
void collect(const Json& section, const std::vector<Text>& place, Policies& found) {
  for (const Key& key : all_keys())
    collect_key(key, sys::split(key.path, '.'), section, place, found);
  // Beside its grants, a list keeps the mode `loopback` from publishing every port.
  const Json* network = section.find("network");
  const Json* ports = network != nullptr ? network->find("publish") : nullptr;
  if (ports != nullptr && ports->kind == Json::Kind::array)
    found.push_back(nested(nested({Json::Kind::array}, {"network", "publish"}), place));
  const Json* allows = network != nullptr ? network->find("allow") : nullptr;
  if (allows == nullptr) return;
  for (const Json& allow : allows->items) {
    const Json deny{Json::Kind::string, implied_deny(allow.text)};
    if (!deny.text.empty())
      found.push_back(nested(nested({Json::Kind::array, {}, {deny}}, {"network", "deny"}), place));
  }
}

Policies restrictions_of(const Json& root) {
  Policies found;
  collect(root, {}, found);
  if (const Json* tools = root.find("tools")) {
    for (const Json& tool : tools->items) collect(tool, {"tools", tool.name}, found);
  }
  return found;
}

Policies without(Policies policies, const Policies& others) {
  std::set<std::string> seen;
  for (const Json& other : others) seen.insert(other.dump());
  std::erase_if(policies, [&](const Json& policy) { return !seen.insert(policy.dump()).second; });
  return policies;
}

sys::Path record_of(const Locations& locations, const sys::Path& file) {
  return trust_record(locations, file).replace_extension("restrictions");
}

std::optional<Policies> read_record(const Locations& locations, const sys::Path& file) {
  const sys::Path path = record_of(locations, file);
  auto text = sys::read_file(path, 64 * limits::config_bytes, sys::Links::follow);
  if (!text) return std::nullopt;
  const std::string remedy =
      "see that " + file.native() + " restricts all it should, then remove " + path.native();
  try {
    const Document record(path, std::move(*text));
    const Json* version = record.root().find("version");
    const Json* policies = record.root().find("restrictions");
    if (version != nullptr && version->text == "1" && policies != nullptr) return policies->items;
  } catch (const sys::Error& error) {
    throw sys::Error(error.what(), remedy);
  }
  throw sys::Error(path.native() + " is damaged, or from a later devbox", remedy);
}

void write_record(const Locations& locations, const sys::Path& file, Policies policies) {
  const Json list{Json::Kind::array, {}, std::move(policies)};
  sys::replace_file(record_of(locations, file),
                    fmt::format("{{\"version\": 1, \"restrictions\": {}}}\n", list.dump()), 0600,
                    sys::Links::follow);
}

/// Zero is no limit.
bool is_raised(std::uint64_t before, std::uint64_t now) {
  return before != 0 && (now == 0 || now > before);
}

}  // namespace

std::vector<std::string> Loss::names() const {
  std::vector<std::string> result;
  for (const Json& policy : restrictions) {
    std::string key;
    const Json* at = &policy;
    for (; !at->items.empty(); at = &at->items.front()) {
      const std::string& name = at->items.front().name;
      if (!name.empty()) key += (key.empty() ? "" : ".") + name;
    }
    result.push_back(key + ' ' + (at->kind == Json::Kind::array ? "[]" : at->text));
  }
  return result;
}

std::string Loss::cause(const Locations& locations) const {
  return fmt::format("{} was {}, perhaps by a sandbox", display_path(file, locations),
                     gone ? "removed" : "changed");
}

std::string Loss::notice(const Locations& locations) const {
  constexpr std::size_t most = 4;
  std::vector<std::string> shown = names();
  if (const std::size_t count = shown.size(); count > most) {
    shown.resize(most);
    shown.back() = fmt::format("and {} more", count - most + 1);
  }
  return fmt::format("{}. Still in force until you run devbox trust{}: {}", cause(locations),
                     sys::is_within(locations.directory, file.parent_path()) ? "" : " there",
                     fmt::join(shown, ", "));
}

bool loses_restrictions(std::string before, std::string after) try {
  return !without(restrictions_of(Document("", std::move(before)).root()),
                  restrictions_of(Document("", std::move(after)).root()))
              .empty();
} catch (const sys::Error&) {
  return true;
}

std::vector<Loss> find_losses(const Locations& locations, const std::vector<ProjectFile>& files) {
  std::vector<Loss> losses;
  for (const sys::Path& path : project_file_places(locations)) {
    auto record = read_record(locations, path);
    if (!record) continue;
    const auto file = std::ranges::find(files, path, &ProjectFile::path);
    const bool gone = file == files.end();
    Policies lost =
        without(std::move(*record), gone ? Policies() : restrictions_of(file->document().root()));
    if (gone || !lost.empty()) losses.push_back({path, gone, std::move(lost)});
  }
  return losses;
}

void accept_loss(const Locations& locations, const Loss& loss) {
  const sys::Descriptor lock = lock_edits(locations);
  Policies rest =
      without(read_record(locations, loss.file).value_or(Policies()), loss.restrictions);
  if (rest.empty()) {
    std::filesystem::remove(record_of(locations, loss.file));
  } else {
    write_record(locations, loss.file, std::move(rest));
  }
}

void merge_loss(Draft& draft, const Loss& loss, const Locations& locations,
                const Selection& selection, std::vector<Entry>* entries) {
  if (loss.restrictions.empty()) return;
  const std::string name = display_path(loss.file, locations);
  draft.notes.push_back(loss.notice(locations));
  for (const Json& policy : loss.restrictions) {
    const Document document("an earlier " + name + ", until devbox trust", policy);
    const ResourceLimits before = draft.limits;
    try {
      merge_layer(draft, {Origin::project, document, locations, loss.file.parent_path(), false},
                  selection, entries);
    } catch (const Untrusted&) {
      continue;  // The mode is lower already.
    }
    if (is_raised(before.memory_bytes, draft.limits.memory_bytes) ||
        is_raised(before.processes, draft.limits.processes)) {
      draft.limits = before;
      if (entries != nullptr) entries->pop_back();
    }
  }
}

}  // namespace devbox::config
