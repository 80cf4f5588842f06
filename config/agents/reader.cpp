#include "config/agents/reader.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "config/agents/entries.hpp"
#include "config/agents/syntax.hpp"
#include "config/glob.hpp"
#include "config/limits.hpp"
#include "config/tokens.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/wiping.hpp"

namespace devbox::config {
namespace {

using Kind = Json::Kind;
using Reference = AgentSetup::Reference;
using Role = EntryReader::Role;
using sys::Path;

/// An agent's state file grows with every project.
constexpr std::size_t settings_bytes = 256 << 20;
constexpr std::size_t most_project_references = 256;

/// What the pieces of one agent's settings are read with.
struct Context {
  const std::string& agent;
  std::span<const Path> writable;
  const Locations& locations;
  UserSetup& report;
  AgentGrants& grants;
  AgentSetup& setup;
};

/// Takes the credentials out of one file's settings, and follows what they name. `rules` is the
/// file's entry in the profile, which docs/internals/profiles.md describes.
class FileReader {
 public:
  FileReader(const Context& context, const Json& rules, SettingsFile file)
      : context_(context),
        rules_(rules),
        file_(std::move(file)),
        entries_(file_, context.locations, context.grants, context.setup) {}

  void read(Json& root) {
    // A mark of the file's own could ask whether a secret has a certain end.
    for_each_string(root, [](std::string& text) {
      std::erase_if(text, [](char c) { return c == stand_in_mark || c == key_end_mark; });
    });
    read_items(root);
  }

 private:
  KeySet keys(std::string_view kind) const { return {text_of(rules_, kind), context_.locations}; }

  /// The value in the table `kind` for the setting at hand.
  const Json* listed(std::string_view kind) const {
    const Json* table = rules_.find(kind);
    if (table == nullptr || keys_.size() > 2) return nullptr;
    return table->find(keys_.size() == 1 ? keys_[0] : keys_[0] + '/' + keys_[1]);
  }

  /// The setting at hand, for people.
  std::string describe(std::string_view noun = {}) const {
    std::string path;
    for (const std::string& key : keys_) {
      if (!key.empty() && key != "hooks") path += (path.empty() ? "" : ".") + key;
    }
    if (noun == "hook" && keys_.front() == "hooks")
      return fmt::format("a {} hook in {}", path, file_.name);
    if (noun.empty() || noun == "hook") return fmt::format("{} in {}", path, file_.name);
    return fmt::format("the {} {} in {}", noun, keys_.back(), file_.name);
  }

  bool settle(const std::string& what, const EntryReader::Outcome& outcome) {
    if (!outcome.obstacle) {
      if (!outcome.how.empty()) context_.report.carried(what, outcome.how);
    } else {
      const bool guards = guards_.covers(keys_) && (!outcome.keep || listed("gateways") == nullptr);
      context_.report.lost(guards, what, outcome.obstacle->why, outcome.obstacle->fix);
    }
    return outcome.keep;
  }

  /// Whether the user has given a source to the secret that `fix` names.
  bool is_followed(const std::string& fix) const {
    return std::ranges::any_of(context_.grants.settings().secrets, [&](const Secret& secret) {
      return !secret.from_command.empty() && fix.find(secret.name) != fix.npos;
    });
  }

  bool read_entry(Json& value, Role role, std::string_view noun) {
    const std::string what = describe(noun);
    return settle(what, entries_.read(value, role, what, guards_.covers(keys_)));
  }

  void refer(Reference::Kind kind, std::string path) {
    const Path base = kind == Reference::Kind::path ? file_.base : context_.locations.directory;
    context_.setup.references.push_back(
        {kind, describe(), {std::move(path)}, base, guards_.covers(keys_), file_.exposed});
  }

  void read_items(Json& container) {
    std::vector<Json> kept;
    for (Json& item : container.items) {
      keys_.push_back(item.name);
      if (read_value(item)) kept.push_back(std::move(item));
      keys_.pop_back();
    }
    container.items = std::move(kept);
  }

  /// False if it has to go.
  bool read_value(Json& value) {
    if (dropped_.names(keys_)) return false;
    if (plain_.names(keys_)) return true;
    if (key_ends_.names(keys_)) {
      for_each_string(value, [](std::string& end) { end.insert(0, 1, key_end_mark); });
      return true;
    }
    if (const Json* fix = listed("host_only")) {
      if (is_followed(fix->text)) return false;
      return settle(describe(), {Obstacle{"it works only on the host", fix->text}, false});
    }
    if (const Json* usual = listed("gateways"))
      return settle(describe(), entries_.read_gateway(value.text, usual->text));
    if (hooks_.names(keys_)) return read_entry(value, Role::hook, "hook");
    if (servers_.names(keys_)) return read_entry(value, Role::server, "MCP server");
    if (providers_.names(keys_)) return read_entry(value, Role::provider, "model provider");
    if (value.kind != Kind::string) {
      read_items(value);
      return true;
    }
    if (variables_.names(keys_)) return settle(describe(), entries_.read_variable(value));
    return read_text(value.text);
  }

  bool read_text(const std::string& text) {
    const std::string_view table = keys_.size() > 1 ? keys_[keys_.size() - 2] : std::string_view();
    // A rule may be named after what it protects.
    const bool by_name = !guards_.covers(keys_) && !paths_.covers(keys_);
    if (table == "headers" || (table == "env" && stays_outside(keys_.back())) ||
        is_secret_setting(by_name ? keys_.back() : std::string_view(), text)) {
      const char* fix = guards_.covers(keys_) ? "write * in its place" : "take it out";
      return settle(describe(), {Obstacle{"it holds a token", fix}, false});
    }
    if (paths_.covers(keys_)) refer(Reference::Kind::path, text);
    if (directories_.covers(keys_)) refer(Reference::Kind::directory, text);
    // opencode puts the content of a file in the place of this.
    for (auto at = text.find("{file:"); at != text.npos; at = text.find("{file:", at + 1))
      refer(Reference::Kind::path, text.substr(at + 6, text.find('}', at) - at - 6));
    return true;
  }

  const Context& context_;
  const Json& rules_;
  const SettingsFile file_;
  EntryReader entries_;
  Keys keys_;
  const KeySet dropped_ = keys("dropped");
  const KeySet plain_ = keys("plain");
  const KeySet key_ends_ = keys("key_ends");
  const KeySet guards_ = keys("guards");
  const KeySet hooks_ = keys("hooks");
  const KeySet servers_ = keys("servers");
  const KeySet providers_ = keys("providers");
  const KeySet variables_ = keys("variables");
  const KeySet paths_ = keys("paths");
  const KeySet directories_ = keys("directories");
};

/// Codex knows a hook that the user trusts by the path of its file.
void rename_moved_paths(Json& value, const std::string& host, const std::string& inside) {
  if (value.name.starts_with(host + '/')) value.name.replace(0, host.size(), inside);
  for (Json& item : value.items) rename_moved_paths(item, host, inside);
}

/// Switches off, as the agent does, the servers that a list of the project's names.
void drop_disabled_servers(Json& root, const Json& rules, const Locations& locations) {
  const Json* projects = root.find("projects");
  Json* own =
      projects ? find_member(*find_member(root, "projects"), locations.project.native()) : nullptr;
  const Json* list = own != nullptr ? own->find(text_of(rules, "disabled_servers")) : nullptr;
  if (list == nullptr) return;
  for (const Json& name : std::vector(list->items)) {
    for (Json* scope : {own, &root}) {
      if (Json* servers = find_member(*scope, "mcpServers")) remove_member(*servers, name.text);
    }
  }
}

class SetupReader {
 public:
  SetupReader(const Context& context, const std::function<void(const Document&)>& merge)
      : context_(context), merge_(merge) {}

  /// The last name of `rules` may have a `*`.
  void read_home_files(const Json& rules) {
    const Path relative = rules.name;
    if (rules.name.find('*') == std::string::npos) return read_home_file(relative, rules);
    const Glob glob(relative.filename().native());
    for (const Path& file : sys::children_of(host_path(relative.parent_path()))) {
      if (glob.matches(file.filename().native()))
        read_home_file(relative.parent_path() / file.filename(), rules);
    }
  }

  /// `meaning` is a kind of reference, or the file whose rules the value goes by. A flag that
  /// is `joined` to its value opens nothing: one word may be a prompt, as in `-p "$(cat TASK.md)"`,
  /// and so a sandbox's.
  void read_flag(const std::string& flag, const std::string& value, const std::string& meaning,
                 bool joined) {
    const Path& directory = context_.locations.directory;
    const Json* rules = context_.setup.profile.find("files")->find(meaning);
    if (rules == nullptr) {
      const auto kind = meaning == "path" ? Reference::Kind::path : Reference::Kind::directory;
      context_.setup.references.push_back(
          {kind, flag + (joined ? '=' : ' ') + value, {value}, directory, false, joined});
    } else if (sys::trim(value).starts_with('{')) {
      try {
        follow({.name = flag, .base = directory, .exposed = joined, .as_typed = true}, value,
               *rules);
      } catch (const sys::Error& error) {
        context_.report.missing(flag, error.what(), "correct it");
      }
    } else {
      const Path path = expand_path(value, context_.locations.home, directory);
      // The agent reads a pipe, or a file of the project, for itself.
      std::error_code error;
      if (!is_regular_file(path, error) || sys::is_within(path, "/dev") ||
          sys::is_within(path, "/proc") || is_exposed(sys::ResolvedPath::of(path))) {
        return;
      }
      if (joined) {
        return fail(display_path(path, context_.locations), *rules,
                    "a flag with = may be the text of a prompt", "put a space after " + flag);
      }
      if (auto content = read_file(path, path.parent_path(), *rules))
        context_.setup.files.push_back({path, std::move(*content), no_keys(), no_keys()});
    }
  }

  /// The agent reads such a file for itself, and it opens nothing. But the user should hear of a
  /// hook there that needs a file of theirs.
  void check_project_file(const Path& relative, const Json& rules) try {
    const Path path = context_.locations.project / relative;
    auto text = sys::read_file(path, limits::config_bytes, sys::Links::refuse);
    if (!text) return;
    const KeySet only(text_of(rules, "only"), context_.locations);
    Json root = parse_settings(relative, std::move(*text), &only);
    UserSetup unheard;
    AgentGrants ungranted(context_.grants.settings());
    AgentSetup named{context_.agent, context_.setup.profile};
    const Context context{context_.agent, context_.writable, context_.locations,
                          unheard,        ungranted,         named};
    FileReader(context, rules,
               {"the project's " + relative.native(), context_.agent, path.parent_path(), true})
        .read(root);
    named.references.resize(std::min(named.references.size(), most_project_references));
    std::ranges::move(named.references, std::back_inserter(context_.setup.references));
  } catch (const sys::Error&) {  // NOLINT(bugprone-empty-catch)
    // The agent tells of a file that it cannot read.
  }

 private:
  Path host_path(const Path& relative) const {
    return context_.setup.host_path(relative, context_.locations);
  }
  KeySet no_keys() const { return {"", context_.locations}; }

  bool is_exposed(const sys::ResolvedPath& route) const {
    return sys::is_within_any(route.end, context_.writable) || route.has_link_in(context_.writable);
  }

  void read_home_file(const Path& relative, const Json& named_rules) {
    const Json* like = context_.setup.profile.find("files")->find(text_of(named_rules, "like"));
    const Json& rules = like != nullptr ? *like : named_rules;
    const Locations& locations = context_.locations;
    const Path source = host_path(relative);
    const Path base = (locations.home / relative).parent_path();
    Json content = read_file(source, base, rules).value_or(Json{Kind::object});
    if (source != locations.real_home / relative && rules.find("plain") != nullptr)
      rename_moved_paths(content, source.parent_path(), base);
    if (const Json* added = named_rules.find("added")) {
      for (const Json& member : added->items)
        ensure_member(content, member.name, member.kind) = member;
    }
    if (const std::string key = text_of(named_rules, "briefing"); !key.empty()) {
      std::string& text = ensure_member(content, key, Kind::string).text;
      text.append(text.empty() ? "" : "\n\n").append(briefing);
    }
    context_.setup.files.push_back(
        {relative,
         std::move(content),
         {text_of(rules, "only"), locations},
         {text_of(rules, "guards") + ' ' + text_of(rules, "renewed"), locations}});
  }

  std::optional<Json> read_file(const Path& path, const Path& base, const Json& rules) {
    if (!sys::is_present(path)) return std::nullopt;
    const sys::ResolvedPath route = sys::ResolvedPath::of(path);
    const std::string name = display_path(path, context_.locations);
    if (route.has_link_in(context_.writable)) {
      fail(name, rules, "a sandbox can change a link on the way to it", "link to the file itself");
      return std::nullopt;
    }
    try {
      auto text = sys::read_file(route.end, settings_bytes, sys::Links::refuse);
      return follow({.name = name, .base = base, .exposed = is_exposed(route)},
                    std::move(text).value_or(""), rules);
    } catch (const sys::Error& error) {
      fail(name, rules, error.what(), "correct the file");
      return std::nullopt;
    }
  }

  std::optional<Json> follow(SettingsFile file, std::string text, const Json& rules) {
    const KeySet only(text_of(rules, "only"), context_.locations);
    const std::string name = file.name;
    Json root = parse_settings(name, std::move(text), &only);
    file.agent = context_.agent;
    context_.report.carried(name);
    drop_disabled_servers(root, rules, context_.locations);
    FileReader(context_, rules, std::move(file)).read(root);
    merge_(context_.grants.take_layer(name));
    return root;
  }

  /// A file that cannot be read may hold any of its safety settings.
  void fail(const std::string& name, const Json& rules, std::string why, std::string fix) {
    const bool guards = rules.find("guards") != nullptr;
    context_.report.lost(guards, (guards ? "any hook or rule in " : "") + name, std::move(why),
                         std::move(fix));
  }

  const Context& context_;
  const std::function<void(const Document&)>& merge_;
};

/// A flag that is listed with a final "..." takes every word up to the next flag.
void read_flags(const Json& flags, std::span<const std::string> arguments, SetupReader& reader) {
  for (std::size_t at = 0; at < arguments.size() && arguments[at] != "--"; ++at) {
    const std::size_t sign = arguments[at].find('=');
    const std::string flag = arguments[at].substr(0, sign);
    const Json* many = flags.find(flag + "...");
    const Json* meaning = many != nullptr ? many : flags.find(flag);
    if (meaning == nullptr) continue;
    if (sign != flag.npos) {
      reader.read_flag(flag, arguments[at].substr(sign + 1), meaning->text, true);
      continue;
    }
    while (at + 1 < arguments.size() && !arguments[at + 1].starts_with('-')) {
      reader.read_flag(flag, arguments[++at], meaning->text, false);
      if (many == nullptr) break;
    }
  }
}

}  // namespace

AgentSetup read_agent_setup(const AgentSetup& agent, std::span<const std::string> arguments,
                            std::span<const Path> writable, const Locations& locations,
                            Settings& settings, const std::function<void(const Document&)>& merge) {
  sys::wipes_freed_memory = true;
  AgentSetup result = agent;
  const Json& setup = agent.profile;
  AgentGrants grants(settings);
  const Context context{agent.name, writable, locations, settings.user_setup, grants, result};
  SetupReader reader(context, merge);
  for (const Json& rules : setup.find("files")->items) reader.read_home_files(rules);
  if (const Json* files = setup.find("project_files")) {
    for (const Json& file : files->items)
      reader.check_project_file(file.name, *setup.find("files")->find(file.text));
  }
  if (const Json* flags = setup.find("flags")) read_flags(*flags, arguments, reader);
  grants.add_sources(settings.secrets);
  return result;
}

}  // namespace devbox::config
